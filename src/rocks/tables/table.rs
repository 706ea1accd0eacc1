//! One open table: the filter that the shim and the gate share, and its counts.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, RwLock};

use arc_swap::ArcSwapOption;

use crate::budget::fit::Size;
use crate::budget::tree::Held;
use crate::rocks::maintenance::sidecars::Stamp;
use crate::rocks::sst::file::TableSource;
use crate::rocks::sst::filter::TableFilter;
use crate::rocks::sys::lock;
use crate::rocks::tables::limit::MemoryLimit;
use crate::rocks::tables::reservation::MemoryReservation;
use crate::stats::counters::{Counters, Stripe};
use crate::stats::{Counts, TableStats, Unusable};

/// Where a table's filter is. Mirrors `Placement` in shim.cc.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Placement {
    Nowhere,
    /// In memory, or will be when there is room.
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
pub(super) struct FilterState {
    pub(super) keys: u64,
    pub(super) filter_bytes: u64,
    pub(super) known_keyless: bool,
    pub(super) unusable: Option<Unusable>,
    /// `None` before the first load, and after the filter is given up for good.
    pub(super) room: Option<MemoryReservation>,
    /// The sizes that the filter can have, and which it has. One past the last means none.
    pub(super) sizes: Vec<Size>,
    pub(super) step: usize,
    pub(super) left_to_cache: bool,
    /// The bytes that the block cache had no room to pin.
    pub(super) waiting_for: Option<usize>,
    /// Where the sidecar belongs, and what was there.
    pub(super) sidecar: Option<(PathBuf, Option<Stamp>)>,
    pub(super) sidecar_flaw: Option<Unusable>,
    pub(super) backfill_failure: Option<String>,
    pub(super) in_sidecar: bool,
}

pub(crate) struct Table {
    pub(crate) path: PathBuf,
    pub(crate) label: Mutex<Label>,
    pub(crate) filter: ArcSwapOption<TableFilter>,
    pub(super) condition: Mutex<FilterState>,
    /// Held while the filter is read, which `condition` must not be.
    pub(super) loading: Mutex<()>,
    pub(super) source: RwLock<Option<TableSource>>,
    pub(super) limit: Option<MemoryLimit>,
    /// Whether this goes each time that RocksDB closes the table to save a file handle.
    pub(super) reopens: bool,
    pub(super) closed: AtomicBool,
    pub(super) contradicted: AtomicBool,
    pub(super) counters: Counters,
}

impl Table {
    /// A table that answers "maybe" until it is [loaded](Self::load).
    pub(crate) fn new(
        path: PathBuf,
        label: Label,
        limit: Option<MemoryLimit>,
        reopens: bool,
    ) -> Self {
        Self {
            path,
            label: Mutex::new(label),
            filter: ArcSwapOption::empty(),
            condition: Mutex::default(),
            loading: Mutex::default(),
            source: RwLock::default(),
            limit,
            reopens,
            closed: AtomicBool::new(false),
            contradicted: AtomicBool::new(false),
            counters: Counters::new(),
        }
    }

    /// Its keys, and the bits that its filter has on disk.
    pub(crate) fn held(&self) -> Held {
        let condition = lock(&self.condition);
        Held { keys: condition.keys as f64, bits: condition.filter_bytes as f64 * 8.0 }
    }

    /// The filter memory that no block cache accounts for.
    pub(crate) fn uncharged_bytes(&self) -> usize {
        let condition = lock(&self.condition);
        condition
            .room
            .as_ref()
            .filter(|room| room.allowance().is_none())
            .map_or(0, MemoryReservation::bytes)
    }

    pub(crate) fn report_sidecar_failure(&self, reason: &str) {
        tracing::warn!(table = ?self.path, reason, "a table gets no sidecar");
        lock(&self.condition).backfill_failure = Some(reason.to_owned());
    }

    /// Whether the table is known to hold only range tombstones.
    pub(crate) fn is_keyless(&self) -> bool {
        lock(&self.condition).known_keyless
    }

    pub(crate) fn placement(&self) -> Placement {
        let condition = lock(&self.condition);
        match condition.filter_bytes {
            0 => Placement::Nowhere,
            _ if condition.left_to_cache => Placement::BlockCache,
            _ => Placement::Resident,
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
        if !matches!(reason, Unusable::Missing | Unusable::NoRoom) {
            tracing::warn!(table = ?self.path, %reason, "a table's filter answers \"maybe\" to everything");
        }
    }

    /// Stops using a filter that ruled out a key which the table holds.
    pub(crate) fn distrust(&self) {
        self.contradicted.store(true, Ordering::Relaxed);
        self.give_up_filter();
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
            left_to_block_cache: condition.left_to_cache,
            from_sidecar: condition.in_sidecar,
            sidecar_problem: (condition.sidecar_flaw.as_ref().map(Unusable::cause))
                .or_else(|| condition.backfill_failure.clone().filter(|_| !condition.in_sidecar)),
            unusable: condition.unusable.clone(),
        }
    }

    /// The memory that the table takes apart from its filter.
    pub(crate) fn overhead_bytes(&self) -> usize {
        size_of::<Self>() + self.counters.memory_bytes() + self.path.as_os_str().len()
    }
}
