//! Counting what became of each key at the gate.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::rocks::sys::{Answer, ReadKind};
use crate::stats::counters::{Counters, Stripe};
use crate::stats::{GateReads, GateStats, ReadCounts, StoodAside};

const UNGATED_CALLS: &[&str] = &[
    "lookups with a timestamp, a value size limit or a deadline that has passed",
    "in C and C++, NewIterators, attribute groups, reads with metadata, lazy batches, and batched MultiGet in a transaction or indexed batch",
];

const KINDS: usize = ReadKind::RangeSeek as usize + 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tally {
    Rejected,
    Passed,
    SwitchedOff,
    CatchingUp,
    Ungated,
    Unfiltered,
    OlderIterator,
    /// Rejected, and picked to be checked against RocksDB. Counted as both.
    Audited,
}

impl From<Answer> for Tally {
    #[inline(always)]
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Absent => Self::Rejected,
            Answer::Unknown => Self::Unfiltered,
            Answer::Maybe | Answer::Audit => Self::Passed,
        }
    }
}

pub(super) struct Tallies {
    by_kind: [Counters; KINDS],
    ungated_scans: Counters,
    pub(super) mismatches: AtomicU64,
}

impl Tallies {
    pub(super) fn new() -> Self {
        let by_kind = std::array::from_fn(|_| Counters::new());
        Self { by_kind, ungated_scans: Counters::new(), mismatches: AtomicU64::new(0) }
    }

    /// Counts a key, and picks one rejected key in `audit_one_in` for an audit, unless that is zero.
    #[inline(always)]
    pub(super) fn record(
        &self,
        stripe: Stripe,
        kind: ReadKind,
        tally: Tally,
        audit_one_in: u64,
    ) -> Tally {
        let counters = &self.by_kind[kind as usize];
        let before = counters.add(stripe, tally as usize, 1);
        if audit_one_in != 0 && tally == Tally::Rejected && before.is_multiple_of(audit_one_in) {
            counters.add(stripe, Tally::Audited as usize, 1);
            return Tally::Audited;
        }
        tally
    }

    pub(super) fn record_ungated_scan(&self) {
        self.ungated_scans.add(Stripe::current(), 0, 1);
    }

    pub(super) fn stats(&self) -> GateStats {
        let sums: [[u64; 8]; KINDS] = (self.by_kind.each_ref())
            .map(|counters| std::array::from_fn(|tally| counters.sum(tally)));
        let total = |tally: Tally| sums.iter().map(|sums| sums[tally as usize]).sum();
        let reads = |kind: ReadKind| {
            let [rejected, passed, stood_aside @ .., _audited] = sums[kind as usize];
            ReadCounts { rejected, passed, stood_aside: stood_aside.iter().sum() }
        };
        GateStats {
            rejected: total(Tally::Rejected),
            passed: total(Tally::Passed),
            stood_aside: StoodAside {
                switched_off: total(Tally::SwitchedOff),
                catching_up: total(Tally::CatchingUp),
                ungated_column_family: total(Tally::Ungated),
                unfiltered_table: total(Tally::Unfiltered),
                older_iterator: total(Tally::OlderIterator),
            },
            audited: total(Tally::Audited),
            mismatches: self.mismatches.load(Ordering::Relaxed),
            reads: GateReads {
                get: reads(ReadKind::Get),
                multi_get: reads(ReadKind::MultiGet),
                entity: reads(ReadKind::Entity),
                merge_operands: reads(ReadKind::MergeOperands),
                may_exist: reads(ReadKind::MayExist),
                transaction: reads(ReadKind::Transaction),
                prefix_seek: reads(ReadKind::PrefixSeek),
                range_seek: reads(ReadKind::RangeSeek),
            },
            ungated_scans: self.ungated_scans.sum(0),
            ungated_calls: UNGATED_CALLS,
            ..GateStats::default()
        }
    }
}
