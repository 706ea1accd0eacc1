//! Reading a table's keys.

use std::ffi::c_void;
use std::ops::RangeInclusive;
use std::ptr::NonNull;

use super::file::{TableFile, attempt};
use crate::rocks::sys::{self, Bytes, shield};
use crate::stats::Unusable;

/// The key of every point entry in a table, without its timestamp. It reads through no cache, and
/// must not outlive the file system that the table was opened with.
pub(crate) struct KeyScan {
    scan: NonNull<sys::KeyScan>,
    seen: u64,
    /// How many keys the table's properties promise.
    promised: RangeInclusive<u64>,
}

// SAFETY: the scan is ours alone, and tied to no thread.
unsafe impl Send for KeyScan {}

impl KeyScan {
    /// Fails wherever RocksDB would refuse to open the table.
    pub(crate) fn of(file: &TableFile) -> Result<Self, Unusable> {
        // SAFETY: the adapter returns a new scan or an error.
        let scan = attempt(|error| NonNull::new(unsafe { sys::sk_scan_open(file, error) }))?;
        let facts = file.facts();
        let promised = facts.least_point_entries()..=facts.point_entries();
        Ok(Self { scan, seen: 0, promised })
    }

    /// Gives `visit` the next keys, for as long as it returns true. Returns whether the table has
    /// ended, and then succeeds only if it had as many keys as its properties promise.
    pub(crate) fn advance<F: FnMut(&[u8]) -> bool>(&mut self, visit: F) -> Result<bool, Unusable> {
        struct State<F> {
            visit: F,
            seen: u64,
            panicked: bool,
        }
        extern "C" fn step<F: FnMut(&[u8]) -> bool>(state: *mut c_void, key: Bytes<'_>) -> bool {
            // SAFETY: `state` is the one below, which nothing else touches during the call.
            let state = unsafe { &mut *state.cast::<State<F>>() };
            state.seen += 1;
            let wanted = shield(None, || Some((state.visit)(key.get())));
            state.panicked = wanted.is_none();
            wanted == Some(true)
        }
        let (mut state, mut ended) = (State { visit, seen: self.seen, panicked: false }, false);
        attempt(|error| {
            let state = (&raw mut state).cast();
            // SAFETY: `step` expects this state, and the scan is alive.
            unsafe { sys::sk_scan_advance(self.scan.as_ptr(), step::<F>, state, &mut ended, error) }
                .then_some(())
        })?;
        self.seen = state.seen;
        if state.panicked {
            return Err(Unusable::Unreadable("a panic stopped the scan".to_owned()));
        }
        if ended && !self.promised.contains(&self.seen) {
            let (seen, promised) = (self.seen, self.promised.end());
            let cause = format!("it has {seen} entries where its properties say {promised}");
            return Err(Unusable::Damaged(cause));
        }
        Ok(ended)
    }
}

impl Drop for KeyScan {
    fn drop(&mut self) {
        // SAFETY: the scan is ours alone.
        unsafe { sys::sk_scan_close(self.scan.as_ptr()) }
    }
}

#[cfg(feature = "cli")]
impl TableFile {
    /// A whole [`KeyScan`], which fails if `visit` stops it.
    pub(crate) fn scan(&self, visit: impl FnMut(&[u8]) -> bool) -> Result<(), Unusable> {
        let ended = KeyScan::of(self)?.advance(visit)?;
        ended.then_some(()).ok_or_else(|| Unusable::Unreadable("the scan was stopped".to_owned()))
    }
}
