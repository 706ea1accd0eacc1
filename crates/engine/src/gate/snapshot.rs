//! A snapshot of the filters of one SuperVersion, and the rules for when it may be used. The gate
//! is right because it uses a snapshot only while that SuperVersion is current. `docs/gate.md`
//! gives the argument, and `tests/gate_model.rs` checks this file under every interleaving and
//! memory ordering.

use std::sync::Arc;

use crate::host::Version;
use crate::memtable::MemtableFilter;

/// The filters of one [`Version`].
pub struct FilterSnapshot<T> {
    pub number: u64,
    pub memtables: Vec<Arc<MemtableFilter>>,
    pub tables: T,
}

impl<T> FilterSnapshot<T> {
    /// The number, the memtables and the tables must all come from the same version. Taken at
    /// different times, they could miss the keys of a flush in between.
    pub fn capture<V: Version + ?Sized>(
        version: &V,
        tables: impl FnOnce(&V) -> Option<T>,
    ) -> Option<Self> {
        Some(Self {
            number: version.number(),
            memtables: version.memtables()?,
            tables: tables(version)?,
        })
    }

    /// Whether the snapshot's SuperVersion is the current one, whose number is `live_number`. The
    /// caller must read that number after obtaining the snapshot.
    #[inline(always)]
    pub fn is_live(&self, live_number: u64) -> bool {
        self.number == live_number
    }

    /// Whether a [live](Self::is_live) snapshot may answer for an iterator. An older iterator still
    /// sees keys that compaction has since removed, so it must have been made from the same
    /// SuperVersion. `made_after` is the number of the current SuperVersion, read just before the
    /// iterator was made.
    pub fn covers_iterator(&self, made_after: u64) -> bool {
        self.number == made_after
    }

    /// Returns a mask whose bit `i` says whether some memtable may hold the key with `hashes[i]`.
    /// There may be at most 64 hashes.
    #[inline(always)]
    pub fn memtables_may_hold_each(&self, hashes: &[u64]) -> u64 {
        let mut held = 0;
        for filter in &self.memtables {
            held |= filter.may_hold_each(hashes);
        }
        held
    }

    #[inline(always)]
    pub fn memtables_may_hold(&self, hash: u64) -> bool {
        self.memtables_may_hold_each(&[hash]) != 0
    }

    /// Whether keys that this snapshot ruled out are still absent, and so have been absent ever
    /// since. A batch checks this after RocksDB has read its other keys, so that it never shows
    /// half of an atomic write.
    pub fn still_rules_out(&self, live_number: u64, mut hashes: impl Iterator<Item = u64>) -> bool {
        self.is_live(live_number) && !hashes.any(|hash| self.memtables_may_hold(hash))
    }
}
