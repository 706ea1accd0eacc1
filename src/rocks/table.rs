//! One open table: the filter that the shim and the gate share, and its counts.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use arc_swap::ArcSwapOption;

use super::cache_charge::{Allowance, CacheCharge};
use super::ffi::lock;
use super::table_file::TableFile;
use super::table_filter::TableFilter;
use crate::stats::counters::{Counters, Stripe};
use crate::stats::{Counts, TableStats, Unusable};

/// Where a table's filter is. Mirrors `Placement` in shim.cc.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Placement {
    Nowhere,
    Resident,
    /// RocksDB loads and evicts it, as it would its own.
    BlockCache,
}

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Skipped,
    FalsePositive,
    /// The filter said maybe, and the key was or may have been there.
    Passed,
    Unfiltered,
    SeekSkipped,
    SeekPassed,
}

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Label {
    pub(crate) family: String,
    pub(crate) level: Option<u32>,
}

/// What was learnt when the file was last read.
#[derive(Default)]
struct Condition {
    filter_bytes: u64,
    known_keyless: bool,
    unusable: Option<Unusable>,
    /// Set while the filter is left to this cache.
    waiting_for: Option<Allowance>,
}

pub(crate) struct Table {
    pub(crate) path: PathBuf,
    pub(crate) label: Mutex<Label>,
    pub(crate) filter: ArcSwapOption<TableFilter>,
    condition: Mutex<Condition>,
    contradicted: AtomicBool,
    counters: Counters,
}

impl Table {
    /// A table that answers "maybe" until it is [loaded](Self::load).
    pub(crate) fn new(path: PathBuf, label: Label) -> Self {
        Self {
            path,
            label: Mutex::new(label),
            filter: ArcSwapOption::empty(),
            condition: Mutex::default(),
            contradicted: AtomicBool::new(false),
            counters: Counters::new(),
        }
    }

    /// Reads the filter into memory. One that belongs in the block cache is read only if `may_pin`,
    /// and if the cache can be charged for it.
    pub(crate) fn load(&self, file: Result<&TableFile, Unusable>, may_pin: bool) {
        let mut condition = Condition::default();
        let outcome = file.and_then(|file| self.read_filter(file, may_pin, &mut condition));
        *lock(&self.condition) = condition;
        if let Err(reason) = outcome {
            self.report(reason);
        }
    }

    fn read_filter(
        &self,
        file: &TableFile,
        may_pin: bool,
        condition: &mut Condition,
    ) -> Result<(), Unusable> {
        let facts = file.facts();
        condition.filter_bytes = facts.filter_bytes;
        condition.known_keyless = !facts.has_keys();
        if condition.known_keyless {
            return Ok(());
        }
        facts.check_filter_form()?;
        let mut charge = None;
        if let Some(cache) = facts.filter_cache {
            charge =
                may_pin.then(|| CacheCharge::new(cache, facts.filter_bytes as usize)).flatten();
            if charge.is_none() {
                condition.waiting_for = Some(Allowance::of(cache));
                return Ok(());
            }
        }
        let filter = TableFilter::read(file, charge)?;
        let flaw = filter.flaw().cloned();
        self.filter.store(Some(Arc::new(filter)));
        flaw.map_or(Ok(()), Err)
    }

    /// Whether loading the table again might now give it a filter in memory.
    pub(crate) fn is_worth_reloading(&self) -> bool {
        let condition = lock(&self.condition);
        match &condition.unusable {
            Some(reason) => matches!(reason, Unusable::Unreadable(_)),
            None => condition
                .waiting_for
                .is_some_and(|cache| cache.has_room_for(condition.filter_bytes as usize)),
        }
    }

    /// Whether the table is known to hold only range tombstones.
    pub(crate) fn is_keyless(&self) -> bool {
        lock(&self.condition).known_keyless
    }

    pub(crate) fn placement(&self) -> Placement {
        if self.filter.load().is_some() {
            Placement::Resident
        } else if lock(&self.condition).waiting_for.is_some() {
            Placement::BlockCache
        } else {
            Placement::Nowhere
        }
    }

    /// Records the first reason why the filter, or part of it, cannot be used.
    pub(crate) fn report(&self, reason: Unusable) {
        let mut condition = lock(&self.condition);
        if condition.unusable.is_some() && reason != Unusable::Contradicted {
            return;
        }
        condition.unusable = Some(reason.clone());
        drop(condition);
        if reason != Unusable::Missing {
            tracing::warn!(table = ?self.path, %reason, "a table's filter answers \"maybe\" to everything");
        }
    }

    /// Stops using a filter that ruled out a key which the table holds.
    pub(crate) fn distrust(&self) {
        self.contradicted.store(true, Ordering::Relaxed);
        self.filter.store(None);
        self.report(Unusable::Contradicted);
    }

    pub(crate) fn is_distrusted(&self) -> bool {
        self.contradicted.load(Ordering::Relaxed)
    }

    #[inline]
    pub(crate) fn count(&self, stripe: Stripe, event: Event, times: u64) {
        self.counters.add(stripe, event as usize, times);
    }

    /// The counts of lookups alone, which outlast the table.
    pub(crate) fn lookups(&self) -> Counts {
        let sum = |event: Event| self.counters.sum(event as usize);
        let (reads_skipped, false_positives) = (sum(Event::Skipped), sum(Event::FalsePositive));
        let prefix_seeks_skipped = sum(Event::SeekSkipped);
        Counts {
            probes: reads_skipped + false_positives + sum(Event::Passed),
            reads_skipped,
            false_positives,
            unfiltered_reads: sum(Event::Unfiltered),
            prefix_seeks: prefix_seeks_skipped + sum(Event::SeekPassed),
            prefix_seeks_skipped,
            ..Counts::default()
        }
    }

    pub(crate) fn stats(&self) -> TableStats {
        let filter = self.filter.load_full();
        let condition = lock(&self.condition);
        TableStats {
            file: self.path.clone(),
            counts: Counts {
                tables: 1,
                unusable_tables: condition.unusable.is_some().into(),
                filter_bytes: condition.filter_bytes,
                memory_bytes: filter.as_ref().map_or(0, |filter| filter.memory_bytes() as u64),
                ..self.lookups()
            },
            kind: filter.and_then(|filter| filter.kind()),
            left_to_block_cache: condition.waiting_for.is_some(),
            unusable: condition.unusable.clone(),
        }
    }

    /// The memory that the table takes apart from its filter.
    pub(crate) fn overhead_bytes(&self) -> usize {
        size_of::<Self>() + self.counters.memory_bytes() + self.path.as_os_str().len()
    }
}
