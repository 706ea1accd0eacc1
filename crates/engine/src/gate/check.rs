//! Checking keys against one snapshot's filters, singly and in batches.
//!
//! The memtables are checked first, and then the tables from the newest to the oldest, so that a key
//! which was written recently costs few probes. A check ends at the first filter that passes the key.

use skipstone_core::filter::hash::KeyHash;
use skipstone_core::filter::kernel::{Lanes, Work};
use skipstone_core::filter::layout::{BATCH, ProbeLocation};
use skipstone_core::stats::counters::Stripe;
use smallvec::SmallVec;

use super::answers::KeyAnswers;
use super::counters::Outcome;
use super::index::Part;
use super::probe::{FamilySnapshot, Probe, USUAL_PROBES};
use crate::catalog::table::Event;
use crate::host::Answer;

/// The check of one key, compiled once for each set of vector instructions.
pub(super) struct CheckOne<'a, 'k> {
    pub(super) snapshot: &'a FamilySnapshot,
    pub(super) answers: &'a mut KeyAnswers<'k>,
    pub(super) stripe: Stripe,
}

impl Work for CheckOne<'_, '_> {
    type Output = Outcome;

    #[inline(always)]
    unsafe fn run<L: Lanes>(self) -> Outcome {
        let Self { snapshot, answers, stripe } = self;
        let (key, hash) = (answers.key, answers.hash);
        if snapshot.memtables_may_hold(hash.0) {
            answers.in_sole_memtable = snapshot.memtables.len() == 1;
            return Outcome::Passed;
        }
        // Locating a key in a filter prefetches its bits, so a group of tables is located before any is
        // tested. Where many tables overlap, the groups start with one table and grow.
        let mut group_end = if snapshot.tables.index.is_shallow { usize::MAX } else { 1 };
        let (mut probes, mut tested) = (SmallVec::<[_; USUAL_PROBES]>::new(), 0);
        for part in &snapshot.tables.index.parts {
            for &table in snapshot.covering(part, key) {
                let entry = part.entry(table);
                let Some(table) = &entry.table else { continue };
                probes.push(Probe { location: entry.locate(hash), entry, table });
                if probes.len() == group_end {
                    // SAFETY: `Work::run` requires a CPU that supports `L`.
                    if let Some(outcome) = unsafe { test::<L>(snapshot, &probes, tested, answers) }
                    {
                        return outcome;
                    }
                    (tested, group_end) =
                        (group_end, group_end + (2 * group_end).min(USUAL_PROBES));
                }
            }
        }
        // SAFETY: `Work::run` requires a CPU that supports `L`.
        unsafe { test::<L>(snapshot, &probes, tested, answers) }
            .unwrap_or_else(|| reject(&probes, stripe))
    }
}

/// Tests `probes[from..]`. If one does not rule the key out, this records the answers so far and returns
/// the outcome. It counts nothing: the lookup goes on to RocksDB, where the table shim counts it.
///
/// # Safety
/// The CPU must support `L`.
#[inline(always)]
unsafe fn test<L: Lanes>(
    snapshot: &FamilySnapshot,
    probes: &[Probe<'_>],
    from: usize,
    answers: &mut KeyAnswers<'_>,
) -> Option<Outcome> {
    for (index, probe) in probes.iter().enumerate().skip(from) {
        // SAFETY: the location points into the filter that `probe.entry` owns, and the probe borrows that
        // entry. This function requires a CPU that supports `L`.
        if unsafe { probe.location.passes::<L>() } {
            let answer = snapshot.ask_table_slowly(probe, answers.key, answers.hash);
            if answer != Answer::Absent {
                // Without a prober, the answer may be about the key's prefix, which the shim counts apart.
                let known = if probe.entry.prober.is_some() { answer } else { Answer::Unknown };
                let ruled_out = probes[..index].iter().filter(|it| it.entry.prober.is_some());
                answers.record(ruled_out.map(|it| it.table), probe.table, known);
                return Some(answer.into());
            }
        }
    }
    None
}

/// Counts a skipped read for each table, once all of them have ruled the key out.
#[inline(always)]
fn reject(probes: &[Probe<'_>], stripe: Stripe) -> Outcome {
    for probe in probes {
        probe.table.count(stripe, Event::Skipped, 1);
    }
    Outcome::Rejected
}

/// The check of a batch of keys in one column family, compiled once for each set of vector instructions.
pub(super) struct CheckEach<'a, 'k> {
    pub(super) snapshot: &'a FamilySnapshot,
    pub(super) answers: &'a mut [KeyAnswers<'k>],
    pub(super) outcomes: &'a mut [Outcome],
    pub(super) stripe: Stripe,
}

impl Work for CheckEach<'_, '_> {
    type Output = ();

    /// Searching the index, prefetching and probing are separate loops over the batch. The memory loads
    /// for one key depend on each other, and only in a short loop does the CPU run far enough ahead to
    /// overlap them with the next key's.
    #[inline(always)]
    unsafe fn run<L: Lanes>(self) {
        let Self { snapshot, stripe, .. } = self;
        if !snapshot.tables.index.is_shallow {
            // One key has enough loads to overlap, and most of them may be needless.
            for (answers, outcome) in self.answers.iter_mut().zip(self.outcomes) {
                // SAFETY: `Work::run` requires a CPU that supports `L`.
                *outcome = unsafe { CheckOne { snapshot, answers, stripe }.run::<L>() };
            }
            return;
        }
        let (first_part, other_parts) = snapshot.tables.index.parts.split_first().unzip();
        let mut probes = SmallVec::<[Probe<'_>; 8 * BATCH]>::new();
        let (mut hashes, mut covering, mut ends) = ([0; BATCH], [&[][..]; BATCH], [0; BATCH]);
        for (answers, outcomes) in
            self.answers.chunks_mut(BATCH).zip(self.outcomes.chunks_mut(BATCH))
        {
            let hashes = &mut hashes[..answers.len()];
            hashes.iter_mut().zip(&*answers).for_each(|(hash, key)| *hash = key.hash.0);
            let held = snapshot.memtables_may_hold_each(hashes);
            let in_memtable = |place: usize| held >> place & 1 != 0;
            if let Some(part) = first_part {
                for (place, key) in
                    answers.iter().enumerate().filter(|(place, _)| !in_memtable(*place))
                {
                    covering[place] = snapshot.covering(part, key.key);
                }
            }
            probes.clear();
            for (place, key) in answers.iter().enumerate() {
                if let Some(part) = first_part.filter(|_| !in_memtable(place)) {
                    list_probes(part, covering[place], key.hash, &mut probes);
                    for part in other_parts.unwrap_or_default() {
                        list_probes(part, snapshot.covering(part, key.key), key.hash, &mut probes);
                    }
                }
                ends[place] = probes.len();
            }
            let (probes, mut start) = (&mut probes[..], 0);
            for (&hash, end) in hashes.iter().zip(ends) {
                for probe in &mut probes[start..end] {
                    probe.location = probe.entry.locate(KeyHash(hash));
                }
                start = end;
            }
            start = 0;
            for (place, (answers, outcome)) in answers.iter_mut().zip(outcomes).enumerate() {
                let probes = &probes[std::mem::replace(&mut start, ends[place])..ends[place]];
                *outcome = if in_memtable(place) {
                    answers.in_sole_memtable = snapshot.memtables.len() == 1;
                    Outcome::Passed
                } else {
                    // SAFETY: `Work::run` requires a CPU that supports `L`.
                    unsafe { test::<L>(snapshot, probes, 0, answers) }
                        .unwrap_or_else(|| reject(probes, stripe))
                };
            }
        }
    }
}

/// Appends a probe for each of `tables`, and starts its first prefetch. The caller sets its
/// location.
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
            prober.prefetch(hash);
        }
        probes.push(Probe { location: ProbeLocation::PASSING, entry, table });
    }
}
