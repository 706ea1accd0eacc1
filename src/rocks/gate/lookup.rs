//! The gate's read path. It takes no lock, and allocates nothing for a single key.

use std::sync::atomic::Ordering;

use super::Gate;
use super::family::FamilyMirror;
use super::publisher::Views;
use super::version::FamilyKey;
use crate::filter::hash::KeyHash;
use crate::filter::kernel::{Lanes, Work, prefetch};
use crate::filter::layout::BATCH;
use crate::rocks::hooks::shim;
use crate::rocks::sst::block::Answer;
use crate::stats::counters::Stripe;

pub(crate) type Read<T> = Result<Option<T>, rocksdb::Error>;

/// What became of a key at the gate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tally {
    Rejected,
    Passed,
    SwitchedOff,
    CatchingUp,
    Ungated,
    UnfilteredTable,
    /// Rejected, and picked to be checked against RocksDB. Counted as both.
    Audited,
}

impl Gate {
    /// The column family's mirror, if it may answer now.
    #[inline(always)]
    fn live_mirror<'v>(
        &self,
        views: &'v Views,
        family: FamilyKey<'_>,
    ) -> Result<&'v FamilyMirror, Tally> {
        if !self.enabled.load(Ordering::Relaxed) {
            return Err(Tally::SwitchedOff);
        }
        let view = views.get(family).ok_or(Tally::Ungated)?;
        // SAFETY: a view is withdrawn before its handle is freed, and `views` was loaded while the
        // caller had borrowed the handle. The default one lives as long as the database.
        if view.mirror.is_live(unsafe { view.handle.live_version_number() }) {
            Ok(&view.mirror)
        } else {
            self.summon_keeper();
            Err(Tally::CatchingUp)
        }
    }

    /// Counts a key, and picks the rejected ones that are due for an audit if `may_audit`.
    #[inline(always)]
    fn record(&self, stripe: Stripe, tally: Tally, may_audit: bool) -> Tally {
        let before = self.counters.add(stripe, tally as usize, 1);
        if self.audit_one_in != 0
            && may_audit
            && tally == Tally::Rejected
            && before.is_multiple_of(self.audit_one_in)
        {
            self.counters.add(stripe, Tally::Audited as usize, 1);
            return Tally::Audited;
        }
        tally
    }

    #[inline]
    fn screen_one(
        &self,
        views: &Views,
        family: FamilyKey<'_>,
        key: &[u8],
        may_audit: bool,
    ) -> Tally {
        let stripe = Stripe::current();
        let tally = match self.live_mirror(views, family) {
            Ok(mirror) => self.kernel.run(ScreenOne { mirror, key, stripe }),
            Err(reason) => reason,
        };
        self.record(stripe, tally, may_audit)
    }

    /// Whether the key is surely absent.
    pub(crate) fn rules_out(&self, family: FamilyKey<'_>, key: &[u8]) -> bool {
        self.screen_one(&self.views.load(), family, key, false) == Tally::Rejected
    }

    /// Calls `read` unless the key is surely absent.
    #[inline]
    pub(crate) fn get<T>(
        &self,
        family: FamilyKey<'_>,
        key: &[u8],
        read: impl FnOnce() -> Read<T>,
    ) -> Read<T> {
        let views = self.views.load();
        match self.screen_one(&views, family, key, true) {
            Tally::Rejected => Ok(None),
            Tally::Audited => {
                let result = shim::audit(read);
                if matches!(result, Ok(Some(_)))
                    && still_ruled_out(&views, family, [KeyHash::of(key)])
                {
                    self.report_mismatch();
                }
                result
            }
            _ => {
                drop(views);
                read()
            }
        }
    }

    fn screen_each<'f>(
        &self,
        views: &Views,
        family_of: &impl Fn(usize) -> FamilyKey<'f>,
        keys: &[&[u8]],
        may_audit: bool,
    ) -> Vec<Screened> {
        let stripe = Stripe::current();
        let mut screened =
            vec![Screened { hash: KeyHash::default(), tally: Tally::Passed }; keys.len()];
        let mut start = 0;
        while start < keys.len() {
            let family = family_of(start);
            let end =
                (start..keys.len()).find(|&index| family_of(index) != family).unwrap_or(keys.len());
            let (keys, screened) = (&keys[start..end], &mut screened[start..end]);
            match self.live_mirror(views, family) {
                Ok(mirror) => self.kernel.run(ScreenEach { mirror, keys, screened, stripe }),
                Err(reason) => screened.iter_mut().for_each(|key| key.tally = reason),
            }
            start = end;
        }
        screened.iter_mut().for_each(|key| key.tally = self.record(stripe, key.tally, may_audit));
        screened
    }

    /// For each key, false if it is surely absent.
    pub(crate) fn may_hold_each(&self, family: FamilyKey<'_>, keys: &[&[u8]]) -> Vec<bool> {
        self.screen_each(&self.views.load(), &|_| family, keys, false)
            .iter()
            .map(|key| key.tally != Tally::Rejected)
            .collect()
    }

    /// Calls `read` with the places of the keys that may be present, and fills in the rest. The
    /// result is the database at one instant, as RocksDB's own would be.
    pub(crate) fn get_each<'f, T>(
        &self,
        family_of: impl Fn(usize) -> FamilyKey<'f>,
        keys: &[&[u8]],
        read: impl Fn(&[usize]) -> Vec<Read<T>>,
    ) -> Vec<Read<T>> {
        let views = self.views.load();
        let screened = self.screen_each(&views, &family_of, keys, true);
        let places_where = |wanted: fn(Tally) -> bool| {
            let screened = &screened;
            (0..keys.len()).filter(move |&place| wanted(screened[place].tally))
        };
        let to_read: Vec<usize> = places_where(|tally| tally != Tally::Rejected).collect();
        let mut results: Vec<Read<T>> = keys.iter().map(|_| Ok(None)).collect();
        if to_read.is_empty() {
            return results;
        }
        let auditing = places_where(|tally| tally == Tally::Audited).next().is_some();
        let found = if auditing { shim::audit(|| read(&to_read)) } else { read(&to_read) };

        // A write may have brought a rejected key together with one that RocksDB has just read.
        let mut ruled_out =
            places_where(|tally| matches!(tally, Tally::Rejected | Tally::Audited)).peekable();
        while let Some(&first) = ruled_out.peek() {
            let family = family_of(first);
            let run = std::iter::from_fn(|| ruled_out.next_if(|&place| family_of(place) == family));
            if !still_ruled_out(&views, family, run.map(|place| screened[place].hash)) {
                return read(&(0..keys.len()).collect::<Vec<_>>());
            }
        }
        for (place, result) in to_read.into_iter().zip(found) {
            if screened[place].tally == Tally::Audited && matches!(result, Ok(Some(_))) {
                self.report_mismatch();
            }
            results[place] = result;
        }
        results
    }

    #[cold]
    fn report_mismatch(&self) {
        self.set_enabled(false);
        self.mismatches.fetch_add(1, Ordering::Relaxed);
        self.registry.warn(
            "an audit found a key that the gate had ruled out, so the gate switched itself off"
                .to_owned(),
        );
    }
}

/// `views` must be the ones that ruled the keys out.
fn still_ruled_out(
    views: &Views,
    family: FamilyKey<'_>,
    hashes: impl IntoIterator<Item = KeyHash>,
) -> bool {
    views.get(family).is_some_and(|view| {
        // SAFETY: as in `live_mirror`; the caller's borrow of the handle has not ended.
        let live_number = unsafe { view.handle.live_version_number() };
        view.mirror.still_rules_out(live_number, hashes.into_iter().map(|hash| hash.0))
    })
}

#[derive(Clone, Copy)]
struct Screened {
    hash: KeyHash,
    tally: Tally,
}

/// # Safety
/// The CPU must support `L`.
#[inline(always)]
unsafe fn judge<L: Lanes>(
    mirror: &FamilyMirror,
    tables: &[u32],
    key: &[u8],
    hash: KeyHash,
    stripe: Stripe,
) -> Tally {
    if mirror.memtables_may_hold(hash.0) {
        return Tally::Passed;
    }
    // SAFETY: the caller vouches for `L`.
    match unsafe { mirror.tables.ask::<L>(tables, key, hash, stripe) } {
        Answer::Absent => Tally::Rejected,
        Answer::Unknown => Tally::UnfilteredTable,
        Answer::Maybe | Answer::Audit => Tally::Passed,
    }
}

/// Starts every load that judging the key will need, and returns the tables that cover it.
#[inline(always)]
fn prepare<'m>(mirror: &'m FamilyMirror, key: &[u8], hash: KeyHash) -> &'m [u32] {
    for filter in &mirror.memtables {
        if let Some(word) = filter.word_for(hash.0) {
            prefetch(word);
        }
    }
    let tables = mirror.tables.covering(key);
    mirror.tables.prefetch(tables, hash);
    tables
}

struct ScreenOne<'a> {
    mirror: &'a FamilyMirror,
    key: &'a [u8],
    stripe: Stripe,
}

impl Work for ScreenOne<'_> {
    type Output = Tally;

    #[inline(always)]
    unsafe fn run<L: Lanes>(self) -> Tally {
        let hash = KeyHash::of(self.key);
        let tables = prepare(self.mirror, self.key, hash);
        // SAFETY: the caller vouches for `L`.
        unsafe { judge::<L>(self.mirror, tables, self.key, hash, self.stripe) }
    }
}

struct ScreenEach<'a> {
    mirror: &'a FamilyMirror,
    keys: &'a [&'a [u8]],
    screened: &'a mut [Screened],
    stripe: Stripe,
}

impl Work for ScreenEach<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<L: Lanes>(self) {
        let mut covering: [&[u32]; BATCH] = [&[]; BATCH];
        for (keys, screened) in self.keys.chunks(BATCH).zip(self.screened.chunks_mut(BATCH)) {
            for ((key, screened), tables) in keys.iter().zip(&mut *screened).zip(&mut covering) {
                screened.hash = KeyHash::of(key);
                *tables = prepare(self.mirror, key, screened.hash);
            }
            for ((key, screened), tables) in keys.iter().zip(screened).zip(covering) {
                // SAFETY: the caller vouches for `L`.
                screened.tally =
                    unsafe { judge::<L>(self.mirror, tables, key, screened.hash, self.stripe) };
            }
        }
    }
}
