//! Counting what became of each key at the gate.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use crate::rocks::sys::{Answer, ReadKind, lock};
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

/// A row for each kind of read, and one for ungated scans.
type Sums = [[u64; 8]; KINDS + 1];

/// One column family's counts. A row takes memory once it is used.
#[derive(Default)]
pub(super) struct Tallies([OnceLock<Counters>; KINDS + 1]);

impl Tallies {
    #[inline(always)]
    fn row(&self, row: usize) -> &Counters {
        self.0[row].get_or_init(Counters::new)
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
        let counters = self.row(kind as usize);
        let before = counters.add(stripe, tally as usize, 1);
        if audit_one_in != 0 && tally == Tally::Rejected && before.is_multiple_of(audit_one_in) {
            counters.add(stripe, Tally::Audited as usize, 1);
            return Tally::Audited;
        }
        tally
    }

    pub(super) fn record_ungated_scan(&self) {
        self.row(KINDS).add(Stripe::current(), 0, 1);
    }

    fn sums(&self) -> Sums {
        let sums = |row: &Counters| std::array::from_fn(|tally| row.sum(tally));
        self.0.each_ref().map(|row| row.get().map(sums).unwrap_or_default())
    }
}

/// The counts of a whole database.
#[derive(Default)]
pub(super) struct Ledger {
    by_name: Mutex<BTreeMap<String, Arc<Tallies>>>,
    /// Of column families that have been dropped, or that the gate has not heard of.
    pub(super) nameless: Tallies,
}

impl Ledger {
    /// A dropped column family of the same name may still have a handle.
    pub(super) fn open(&self, name: String) -> Arc<Tallies> {
        let (mut by_name, new) = (lock(&self.by_name), Arc::<Tallies>::default());
        by_name.insert(name, new.clone()).inspect(|old| self.absorb(old));
        new
    }

    pub(super) fn close(&self, tallies: &Arc<Tallies>) {
        let mut by_name = lock(&self.by_name);
        let before = by_name.len();
        by_name.retain(|_, open| !Arc::ptr_eq(open, tallies));
        if by_name.len() < before {
            self.absorb(tallies);
        }
    }

    /// The totals must never fall.
    fn absorb(&self, tallies: &Tallies) {
        for (row, sums) in tallies.sums().into_iter().enumerate() {
            for (tally, sum) in sums.into_iter().enumerate() {
                self.nameless.row(row).add(Stripe::current(), tally, sum);
            }
        }
    }

    /// The total, and each column family's share.
    pub(super) fn stats(&self) -> (GateStats, BTreeMap<String, GateStats>) {
        let by_name = lock(&self.by_name);
        let mut total = self.nameless.sums();
        let nameless = (total != Sums::default()).then(|| (String::new(), stats_of(&total)));
        let mut shares = BTreeMap::from_iter(nameless);
        for (name, tallies) in &*by_name {
            let sums = tallies.sums();
            std::iter::zip(total.as_flattened_mut(), sums.as_flattened())
                .for_each(|(total, sum)| *total += sum);
            shares.insert(name.clone(), stats_of(&sums));
        }
        (stats_of(&total), shares)
    }
}

fn stats_of(sums: &Sums) -> GateStats {
    let total = |tally: Tally| sums[..KINDS].iter().map(|sums| sums[tally as usize]).sum();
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
        ungated_scans: sums[KINDS][0],
        ungated_calls: UNGATED_CALLS,
        ..GateStats::default()
    }
}
