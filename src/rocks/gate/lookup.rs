//! The gate's answers about keys. They take no lock.

use smallvec::SmallVec;

use super::index::Part;
use super::passage::Passage;
use super::probe::{FamilyMirror, Probe, USUAL_PROBES};
use super::publisher::{View, Views};
use super::state::Gate;
use super::tally::Tally;
use crate::filter::hash::KeyHash;
use crate::filter::kernel::{Lanes, Work};
use crate::filter::layout::{BATCH, Spot};
use crate::rocks::sys::{Answered, ColumnFamilyData, ReadKind};
use crate::stats::counters::Stripe;

type Read<T, E> = Result<Option<T>, E>;

#[derive(Clone, Copy)]
struct Judged {
    hash: KeyHash,
    tally: Tally,
}

impl Gate {
    #[inline]
    fn judge_one(
        &self,
        views: &Views,
        (family, key): (&ColumnFamilyData, &[u8]),
        kind: ReadKind,
        audit_one_in: u64,
    ) -> Tally {
        let (stripe, view) = (Stripe::current(), views.of(family));
        let tally = match self.live_mirror(view, family) {
            Ok(mirror) => self.kernel.run(JudgeOne { mirror, key, stripe }),
            Err(reason) => reason,
        };
        let tally = self.tallies(view).record(stripe, kind, tally, audit_one_in);
        if let Some(view) = view.filter(|view| view.has_statistics && tally == Tally::Rejected) {
            view.count_in_statistics(family, key, Answered::Key);
        }
        tally
    }

    /// Calls `guess` unless the key is surely absent. A guess proves nothing, so there is no audit.
    pub(crate) fn guess<T>(
        &self,
        family: &ColumnFamilyData,
        key: &[u8],
        guess: impl FnOnce() -> T,
    ) -> Option<T> {
        let tally =
            self.judge_one(&self.publisher.views.load(), (family, key), ReadKind::MayExist, 0);
        (tally != Tally::Rejected).then(|| self.passage().carry(guess))
    }

    /// Calls `read` unless the key is surely absent.
    #[inline]
    pub(crate) fn get<T, E>(
        &self,
        kind: ReadKind,
        family: &ColumnFamilyData,
        key: &[u8],
        read: impl FnOnce() -> Read<T, E>,
    ) -> Read<T, E> {
        let views = self.publisher.views.load();
        match self.judge_one(&views, (family, key), kind, self.audit_one_in) {
            Tally::Rejected => Ok(None),
            Tally::Audited => {
                let result = Passage::Audit.carry(read);
                if matches!(result, Ok(Some(_)))
                    && still_ruled_out(&views, family, [KeyHash::of(key)])
                {
                    self.report_mismatch();
                }
                result
            }
            _ => {
                drop(views);
                self.passage().carry(read)
            }
        }
    }

    fn judge_each<'f, K: AsRef<[u8]>>(
        &self,
        views: &Views,
        (family_of, keys): (&impl Fn(usize) -> &'f ColumnFamilyData, &[K]),
        kind: ReadKind,
        audit_one_in: u64,
    ) -> Vec<Judged> {
        let stripe = Stripe::current();
        let mut judged =
            vec![Judged { hash: KeyHash::default(), tally: Tally::Passed }; keys.len()];
        let mut start = 0;
        while start < keys.len() {
            let family = family_of(start);
            let differs = |&index: &usize| !std::ptr::eq(family_of(index), family);
            let end = (start..keys.len()).find(differs).unwrap_or(keys.len());
            let (keys, judged) = (&keys[start..end], &mut judged[start..end]);
            let view = views.of(family);
            match self.live_mirror(view, family) {
                Ok(mirror) => self.kernel.run(JudgeEach { mirror, keys, judged, stripe }),
                Err(reason) => judged.iter_mut().for_each(|key| key.tally = reason),
            }
            let tallies = self.tallies(view);
            for key in judged {
                key.tally = tallies.record(stripe, kind, key.tally, audit_one_in);
            }
            start = end;
        }
        judged
    }

    /// For each key, false if it is surely absent.
    pub(crate) fn may_hold_each(
        &self,
        family: &ColumnFamilyData,
        keys: &[impl AsRef<[u8]>],
    ) -> Vec<bool> {
        let views = self.publisher.views.load();
        let judged = self.judge_each(&views, (&|_| family, keys), ReadKind::MayExist, 0);
        judged.iter().map(|key| key.tally != Tally::Rejected).collect()
    }

    /// Calls `read` with the places of the keys that may be present, and fills in the rest. The
    /// result is the database at one instant, as RocksDB's own would be.
    pub(crate) fn get_each<'f, T, E>(
        &self,
        kind: ReadKind,
        family_of: impl Fn(usize) -> &'f ColumnFamilyData,
        keys: &[impl AsRef<[u8]>],
        read: impl Fn(&[usize]) -> Vec<Read<T, E>>,
    ) -> Vec<Read<T, E>> {
        let views = self.publisher.views.load();
        let judged = self.judge_each(&views, (&family_of, keys), kind, self.audit_one_in);
        let places_where = |wanted: fn(Tally) -> bool| {
            let judged = &judged;
            (0..keys.len()).filter(move |&place| wanted(judged[place].tally))
        };
        let to_read: Vec<usize> = places_where(|tally| tally != Tally::Rejected).collect();
        let mut results: Vec<Read<T, E>> = keys.iter().map(|_| Ok(None)).collect();
        let count_in_statistics = || {
            // The statistics belong to the database, so any column family can say if there are any.
            if !views.0.first().is_some_and(|view| view.has_statistics) {
                return;
            }
            for place in places_where(|tally| tally == Tally::Rejected) {
                let (family, whole) = (family_of(place), place == 0 && to_read.is_empty());
                let answered = if whole { Answered::WholeBatch } else { Answered::KeyOfBatch };
                let key = keys[place].as_ref();
                views.of(family).inspect(|view| view.count_in_statistics(family, key, answered));
            }
        };
        if to_read.is_empty() {
            count_in_statistics();
            return results;
        }
        let auditing = places_where(|tally| tally == Tally::Audited).next().is_some();
        let found = if auditing { Passage::Audit } else { self.passage() }.carry(|| read(&to_read));

        // A write may have brought a rejected key together with one that RocksDB has just read.
        let mut ruled_out =
            places_where(|tally| matches!(tally, Tally::Rejected | Tally::Audited)).peekable();
        while let Some(&first) = ruled_out.peek() {
            let family = family_of(first);
            let run = std::iter::from_fn(|| {
                ruled_out.next_if(|&place| std::ptr::eq(family_of(place), family))
            });
            if !still_ruled_out(&views, family, run.map(|place| judged[place].hash)) {
                return self.passage().carry(|| read(&Vec::from_iter(0..keys.len())));
            }
        }
        count_in_statistics();
        for (place, result) in to_read.into_iter().zip(found) {
            if judged[place].tally == Tally::Audited && matches!(result, Ok(Some(_))) {
                self.report_mismatch();
            }
            results[place] = result;
        }
        results
    }
}

impl View {
    #[cold]
    fn count_in_statistics(&self, family: &ColumnFamilyData, key: &[u8], answered: Answered) {
        let tables = self.mirror.as_ref().map_or(0, |mirror| mirror.count_covering(key));
        family.count_answered(answered, tables as u64);
    }
}

/// `views` must be the ones that ruled the keys out.
fn still_ruled_out(
    views: &Views,
    family: &ColumnFamilyData,
    hashes: impl IntoIterator<Item = KeyHash>,
) -> bool {
    let hashes = hashes.into_iter().map(|hash| hash.0);
    views
        .mirror(family)
        .is_some_and(|mirror| mirror.still_rules_out(family.live_version_number(), hashes))
}

struct JudgeOne<'a> {
    mirror: &'a FamilyMirror,
    key: &'a [u8],
    stripe: Stripe,
}

impl Work for JudgeOne<'_> {
    type Output = Tally;

    #[inline(always)]
    unsafe fn run<L: Lanes>(self) -> Tally {
        let (key, mut probes) =
            ((self.key, KeyHash::of(self.key)), SmallVec::<[_; USUAL_PROBES]>::new());
        self.mirror.prepare(key, &mut probes);
        if self.mirror.memtables_may_hold(key.1.0) {
            return Tally::Passed;
        }
        // SAFETY: the caller vouches for `L`.
        unsafe { self.mirror.ask_tables::<L>(key, &probes, self.stripe) }.into()
    }
}

struct JudgeEach<'a, K> {
    mirror: &'a FamilyMirror,
    keys: &'a [K],
    judged: &'a mut [Judged],
    stripe: Stripe,
}

impl<K: AsRef<[u8]>> Work for JudgeEach<'_, K> {
    type Output = ();

    /// Each step is a loop of its own. One key's loads all wait for each other, and only in a short loop
    /// does the CPU get far enough ahead to start on the next key's.
    #[inline(always)]
    unsafe fn run<L: Lanes>(self) {
        let Self { mirror, stripe, .. } = self;
        let (first_part, other_parts) = mirror.tables.index.0.split_first().unzip();
        let mut probes = SmallVec::<[Probe<'_>; 8 * BATCH]>::new();
        let (mut hashes, mut covering, mut ends) = ([0; BATCH], [&[][..]; BATCH], [0; BATCH]);
        for (keys, judged) in self.keys.chunks(BATCH).zip(self.judged.chunks_mut(BATCH)) {
            let hashes = &mut hashes[..keys.len()];
            for (key, hash) in keys.iter().zip(&mut *hashes) {
                *hash = KeyHash::of(key).0;
            }
            if let Some(part) = first_part {
                for (key, tables) in keys.iter().zip(&mut covering) {
                    *tables = mirror.covering(part, key.as_ref());
                }
            }
            probes.clear();
            for (place, key) in keys.iter().enumerate() {
                let mut list =
                    |part, tables| list_probes(part, tables, KeyHash(hashes[place]), &mut probes);
                if let Some(part) = first_part {
                    list(part, covering[place]);
                }
                for part in other_parts.unwrap_or_default() {
                    list(part, mirror.covering(part, key.as_ref()));
                }
                ends[place] = probes.len();
            }
            let (probes, mut start) = (&mut probes[..], 0);
            for (&hash, end) in hashes.iter().zip(ends) {
                for probe in &mut probes[start..end] {
                    probe.spot = probe.entry.locate(KeyHash(hash));
                }
                start = end;
            }
            let (held, mut start) = (mirror.memtables_may_hold_each(hashes), 0);
            for (place, (key, judged)) in keys.iter().zip(judged).enumerate() {
                judged.hash = KeyHash(hashes[place]);
                let (key, probes) = ((key.as_ref(), judged.hash), &probes[start..ends[place]]);
                if held >> place & 1 == 0 {
                    // SAFETY: the caller vouches for `L`.
                    judged.tally = unsafe { mirror.ask_tables::<L>(key, probes, stripe) }.into();
                }
                start = ends[place];
            }
        }
    }
}

#[inline(always)]
fn list_probes<'m>(
    part: &'m Part,
    tables: &[u32],
    hash: KeyHash,
    probes: &mut SmallVec<[Probe<'m>; 8 * BATCH]>,
) {
    for &table in tables {
        let entry = part.entry(table);
        let Some(table) = &entry.table else { continue };
        if let Some(prober) = &entry.prober {
            prober.foresee(hash);
        }
        probes.push(Probe { spot: Spot::PASSING, entry, table });
    }
}
