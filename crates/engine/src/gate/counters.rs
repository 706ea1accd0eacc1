//! The gate's counters: the lookups that it checked, by column family, kind of read and outcome.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use skipstone_core::stats::GateStats;
use skipstone_core::stats::counters::{Counters, Stripe};

use crate::host::{Answer, ReadKind};
use crate::sync::lock;

/// The reads that bypass the gate without being counted, as the statistics describe them.
const UNGATED_CALLS: &[&str] = &[
    "lookups with a timestamp, a value size limit or a deadline that has passed",
    "in C and C++, NewIterators, attribute groups, reads with metadata, lazy batches, batches in an indexed write batch, and MultiGetEntity in a transaction",
];

const KINDS: usize = ReadKind::RangeSeek as usize + 1;

/// After this many reads in a row have found all their keys, the gate stops checking. A check adds about
/// a tenth to the cheapest hit, and saves a miss several times that.
const HITS_BEFORE_BYPASS: u64 = 32;

/// A kind of read has a counter for each outcome but `Audited`, and then this one for its [`HitStreak`].
const STREAK: usize = Outcome::Audited as usize;

/// The counters of the last row, which are for all kinds of read.
const UNGATED_SCANS: usize = 0;
const AUDITS: usize = 1;
const UNCHECKED_MISSES: usize = 2;

/// What the gate did with one key or seek. Except for `Rejected`, the read goes on to RocksDB.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    /// The filters show that the key is absent.
    Rejected,
    /// Some filter says that the key may be present, or a [`HitStreak`] says that it is likely to be.
    Passed,
    /// The gate is disabled.
    SwitchedOff,
    /// RocksDB has installed a SuperVersion for which the gate has no snapshot yet.
    CatchingUp,
    /// The column family, or another in the same batch, is not gated.
    Ungated,
    /// A table whose key range covers the key has no usable filter in memory.
    Unfiltered,
    /// The iterator was made from an older SuperVersion than the gate's snapshot.
    OlderIterator,
    /// The filters show that the key is absent, and it was picked to be checked against RocksDB. It
    /// is counted as `Rejected` too.
    Audited,
}

impl From<Answer> for Outcome {
    #[inline(always)]
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Absent => Self::Rejected,
            Answer::Unknown => Self::Unfiltered,
            Answer::Maybe | Answer::Audit | Answer::ExpectHit => Self::Passed,
        }
    }
}

/// How many of one thread's last reads, of one kind and in one column family, found all their keys. Threads
/// that share a stripe share it too, and may overwrite each other's counts, which costs only speed.
#[derive(Clone, Copy)]
pub(super) struct HitStreak<'a>(&'a AtomicU64);

impl HitStreak<'_> {
    #[inline(always)]
    pub(super) fn is_long(self) -> bool {
        self.0.load(Ordering::Relaxed) >= HITS_BEFORE_BYPASS
    }

    #[inline(always)]
    pub(super) fn record(self, found: bool) {
        let next = if found { self.0.load(Ordering::Relaxed) + 1 } else { 0 };
        self.0.store(next, Ordering::Relaxed);
    }
}

/// A row of counts for each kind of read, and a last row for all kinds.
type Sums = [[u64; 8]; KINDS + 1];

/// One column family's counters. Each row is allocated when it is first used.
#[derive(Default)]
pub(super) struct GateCounters([OnceLock<Counters>; KINDS + 1]);

impl GateCounters {
    #[inline(always)]
    fn row(&self, row: usize) -> &Counters {
        self.0[row].get_or_init(Counters::default)
    }

    /// Counts an outcome and returns it, except that one `Rejected` in every `audit_one_in` is
    /// returned as `Audited`. Zero turns audits off.
    #[inline(always)]
    pub(super) fn record(
        &self,
        stripe: Stripe,
        kind: ReadKind,
        outcome: Outcome,
        audit_one_in: u64,
    ) -> Outcome {
        let counters = self.row(kind as usize);
        let before = counters.add(stripe, outcome as usize, 1);
        if audit_one_in != 0 && outcome == Outcome::Rejected && before.is_multiple_of(audit_one_in)
        {
            self.row(KINDS).add(stripe, AUDITS, 1);
            return Outcome::Audited;
        }
        outcome
    }

    #[inline(always)]
    pub(super) fn hit_streak(&self, stripe: Stripe, kind: ReadKind) -> HitStreak<'_> {
        HitStreak(self.row(kind as usize).part(stripe, STREAK))
    }

    /// Counts keys that go to RocksDB unchecked because of a long streak.
    #[inline(always)]
    pub(super) fn record_unchecked(&self, stripe: Stripe, kind: ReadKind, keys: usize) {
        self.row(kind as usize).add(stripe, Outcome::Passed as usize, keys as u64);
    }

    /// Counts those of them that were not found. Any ends the streak.
    #[inline(always)]
    pub(super) fn record_unchecked_misses(&self, stripe: Stripe, kind: ReadKind, misses: usize) {
        if misses > 0 {
            self.hit_streak(stripe, kind).record(false);
            self.row(KINDS).add(stripe, UNCHECKED_MISSES, misses as u64);
        }
    }

    pub(super) fn record_ungated_scan(&self) {
        self.row(KINDS).add(Stripe::current(), UNGATED_SCANS, 1);
    }

    fn sums(&self) -> Sums {
        let sums = |row: &Counters| {
            std::array::from_fn(|counter| if counter == STREAK { 0 } else { row.sum(counter) })
        };
        self.0.each_ref().map(|row| row.get().map(sums).unwrap_or_default())
    }
}

/// The counts of a whole database.
#[derive(Default)]
pub(super) struct GateMetrics {
    by_name: Mutex<BTreeMap<String, Arc<GateCounters>>>,
    /// The counts of column families that have been dropped, or that the gate does not track.
    pub(super) unattributed: GateCounters,
}

impl GateMetrics {
    /// Makes the counters of a column family. If a dropped one of the same name still has a handle,
    /// its counts move to `unattributed`.
    pub(super) fn open(&self, name: String) -> Arc<GateCounters> {
        let (mut by_name, new) = (lock(&self.by_name), Arc::<GateCounters>::default());
        by_name.insert(name, new.clone()).inspect(|old| self.absorb(old));
        new
    }

    /// Moves the counts of a dropped column family to `unattributed`.
    pub(super) fn close(&self, counters: &Arc<GateCounters>) {
        let mut by_name = lock(&self.by_name);
        let before = by_name.len();
        by_name.retain(|_, open| !Arc::ptr_eq(open, counters));
        if by_name.len() < before {
            self.absorb(counters);
        }
    }

    /// Adds `counters` to `unattributed`, so that the database's totals never fall.
    fn absorb(&self, counters: &GateCounters) {
        for (row, sums) in counters.sums().into_iter().enumerate() {
            for (outcome, sum) in sums.into_iter().enumerate() {
                self.unattributed.row(row).add(Stripe::current(), outcome, sum);
            }
        }
    }

    /// The counts of the whole database, and of each column family by name.
    pub(super) fn stats(&self) -> (GateStats, BTreeMap<String, GateStats>) {
        let by_name = lock(&self.by_name);
        let mut total = self.unattributed.sums();
        let unattributed = (total != Sums::default()).then(|| (String::new(), stats_of(&total)));
        let mut shares = BTreeMap::from_iter(unattributed);
        for (name, counters) in &*by_name {
            let sums = counters.sums();
            std::iter::zip(total.as_flattened_mut(), sums.as_flattened())
                .for_each(|(total, sum)| *total += sum);
            shares.insert(name.clone(), stats_of(&sums));
        }
        (stats_of(&total), shares)
    }
}

fn stats_of(sums: &Sums) -> GateStats {
    let total = |outcome: Outcome| sums[..KINDS].iter().map(|sums| sums[outcome as usize]).sum();
    let mut stats = GateStats::default();
    stats.rejected = total(Outcome::Rejected);
    stats.passed = total(Outcome::Passed);
    (stats.audited, stats.unchecked_misses) = (sums[KINDS][AUDITS], sums[KINDS][UNCHECKED_MISSES]);
    stats.stood_aside.switched_off = total(Outcome::SwitchedOff);
    stats.stood_aside.catching_up = total(Outcome::CatchingUp);
    stats.stood_aside.ungated_column_family = total(Outcome::Ungated);
    stats.stood_aside.unfiltered_table = total(Outcome::Unfiltered);
    stats.stood_aside.older_iterator = total(Outcome::OlderIterator);
    let reads = &mut stats.reads;
    for (kind, counts) in [
        (ReadKind::Get, &mut reads.get),
        (ReadKind::MultiGet, &mut reads.multi_get),
        (ReadKind::Entity, &mut reads.entity),
        (ReadKind::MergeOperands, &mut reads.merge_operands),
        (ReadKind::MayExist, &mut reads.may_exist),
        (ReadKind::Transaction, &mut reads.transaction),
        (ReadKind::PrefixSeek, &mut reads.prefix_seek),
        (ReadKind::RangeSeek, &mut reads.range_seek),
    ] {
        let [rejected, passed, stood_aside @ .., _streak] = sums[kind as usize];
        (counts.rejected, counts.passed, counts.stood_aside) =
            (rejected, passed, stood_aside.iter().sum());
    }
    (stats.ungated_scans, stats.ungated_calls) = (sums[KINDS][UNGATED_SCANS], UNGATED_CALLS);
    stats
}
