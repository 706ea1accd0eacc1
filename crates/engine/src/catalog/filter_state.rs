//! The states that a live table's filter goes through.

use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use skipstone_core::budget::fit::Size;
use skipstone_core::filter::aligned::AlignedBytes;
use skipstone_core::stats::Unusable;

use super::reservation::{MemoryReservation, has_cached_filter};
use crate::host::files::Stamp;
use crate::host::{FilterForm, TableFile, TableIdentity, TableSource};

/// When a table's filter is to be in memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Residency {
    /// The table has not been opened, so the size of its filter is not known.
    Undecided,
    /// Whenever there is room. It has taken `allowance` bytes of the allowance in `residency.rs`.
    Permanent { allowance: u32 },
    /// While the table gets misses. `wanted` says whether it has had enough of them.
    OnDemand { wanted: bool },
}

/// `Table::filter` holds a filter exactly while this is `Resident`. The larger parts are boxed, as every
/// table has one of these.
pub(super) enum FilterState {
    /// No load has finished yet.
    Unread,
    /// The table holds only range tombstones, and needs no filter.
    NoKeys,
    /// The filter is in memory.
    Resident(Box<Loaded>),
    /// A memory limit had no room for the filter at any of its sizes.
    Evicted(Box<Loaded>),
    /// RocksDB loads and evicts the filter. `problem` is why that has failed, if it has.
    InBlockCache { problem: Option<Box<Unusable>> },
    /// The filter is left on disk, or to the block cache, until the table gets misses. `problem` is one that
    /// is known already.
    Cold { problem: Option<Box<Unusable>> },
    /// There is no filter to ask.
    Unusable(Box<Unusable>),
}

/// What a load has learnt of a filter.
pub(super) struct Loaded {
    /// The sizes that it can have, and the index of the present one. One past the last means none.
    pub(super) sizes: Vec<Size>,
    pub(super) step: usize,
    /// Why one of its partitions cannot be used.
    pub(super) problem: Option<Unusable>,
}

impl FilterState {
    pub(super) fn resident(sizes: Vec<Size>, step: usize, problem: Option<Unusable>) -> Self {
        Self::Resident(Box::new(Loaded { sizes, step, problem }))
    }

    pub(super) fn evicted(sizes: Vec<Size>) -> Self {
        Self::Evicted(Box::new(Loaded { step: sizes.len(), sizes, problem: None }))
    }

    pub(super) fn cold(problem: Option<Unusable>) -> Self {
        Self::Cold { problem: problem.map(Box::new) }
    }

    pub(super) fn unusable(reason: Unusable) -> Self {
        Self::Unusable(Box::new(reason))
    }

    pub(super) fn is_unusable(&self, reason: &Unusable) -> bool {
        matches!(self, Self::Unusable(problem) if **problem == *reason)
    }

    /// Why the filter, or a part of it, answers "maybe" to everything.
    pub(super) fn problem(&self) -> Option<&Unusable> {
        match self {
            Self::Unread | Self::NoKeys => None,
            Self::Resident(resident) => resident.problem.as_ref(),
            Self::InBlockCache { problem } | Self::Cold { problem } => problem.as_deref(),
            Self::Evicted(_) => Some(&Unusable::NoRoom),
            Self::Unusable(problem) => Some(problem),
        }
    }

    /// The sizes that a memory limit can choose from, and the present one. One past the last means none.
    pub(super) fn sizes(&self) -> (&[Size], usize) {
        match self {
            Self::Resident(loaded) | Self::Evicted(loaded) => (&loaded.sizes, loaded.step),
            _ => (&[], 0),
        }
    }
}

/// All that a table's lock guards. It derefs to the table's [`LoadRecord`], which is allocated when it is
/// first changed. So a table that is never opened stays small.
pub(super) struct TableState {
    pub(super) identity: TableIdentity,
    /// `None` once the table has closed or its filter has been given up, after which nothing is loaded.
    pub(super) source: Option<Arc<dyn TableSource>>,
    pub(super) filter: FilterState,
    pub(super) residency: Residency,
    /// How many of RocksDB's readers have the table open.
    pub(super) readers: u32,
    /// Whether the user's options would have the latest of them pin the filter in the block cache.
    pub(super) reader_pins: bool,
    pub(super) record: Option<Box<LoadRecord>>,
}

/// What loads have found out about a table, and what they hold for it.
#[derive(Default)]
pub(super) struct LoadRecord {
    /// Set once RocksDB's own reader has accepted the file.
    pub(super) contents: Option<Contents>,
    /// The table's whole filter block, copied from the block cache for the next load.
    pub(super) cached_copy: Option<Box<AlignedBytes>>,
    /// Set by the first load.
    pub(super) reservation: Option<MemoryReservation>,
    /// The bytes that the block cache had no room for. The table is loaded again once it has.
    pub(super) waiting_for: Option<usize>,
    pub(super) stored: StoredFilters,
    /// The number of the last load that started, and of the last that took effect.
    pub(super) started_load: u64,
    pub(super) finished_load: u64,
    pub(super) backfill_failure: Option<String>,
    /// What has not been logged yet. A `tracing` subscriber is the user's code, so it runs under no lock.
    pub(super) unlogged: Vec<Notice>,
}

impl Deref for TableState {
    type Target = LoadRecord;

    fn deref(&self) -> &LoadRecord {
        static EMPTY: LazyLock<LoadRecord> = LazyLock::new(LoadRecord::default);
        self.record.as_deref().unwrap_or(&EMPTY)
    }
}

impl DerefMut for TableState {
    fn deref_mut(&mut self) -> &mut LoadRecord {
        self.record.get_or_insert_default()
    }
}

/// What the catalog keeps of a table's properties.
#[derive(Clone, Copy)]
pub(super) struct Contents {
    pub(super) table_id: [u8; 16],
    pub(super) filter_entries: u64,
    pub(super) ingested: bool,
    /// Whether its column family has `optimize_filters_for_hits`.
    pub(super) filters_for_hits: bool,
    pub(super) partitioned: bool,
    /// Whether RocksDB would keep its filter in the block cache, and not in the table's reader.
    pub(super) kept_in_cache: bool,
}

impl Contents {
    pub(super) fn of(file: &dyn TableFile) -> Self {
        let properties = file.properties();
        Self {
            table_id: properties.table_id,
            filter_entries: properties.filter_entries(),
            ingested: properties.ingested,
            filters_for_hits: file.source().options().filters_for_hits,
            partitioned: properties.filter_form == FilterForm::Partitioned,
            kept_in_cache: has_cached_filter(file),
        }
    }
}

/// What the last load found on disk.
#[derive(Default)]
pub(super) struct StoredFilters {
    /// The size of the filter of keys that is in use, and where it is.
    pub(super) filter_bytes: u64,
    pub(super) origin: Origin,
    /// The share of absent keys that the filter passes, if it is RocksDB's own and has been read.
    pub(super) stock_rate: Option<f64>,
    /// The size of the range filter, or zero.
    pub(super) range_bytes: u64,
    /// Where the table's sidecars belong, and what was there.
    pub(super) sidecars: Vec<(PathBuf, Option<Stamp>)>,
    /// The first sidecar that was ignored, and why.
    pub(super) ignored: Option<(PathBuf, Unusable)>,
    /// Why an extra block cannot be used.
    pub(super) extra_block_problem: Option<Unusable>,
    /// Whether reading a sidecar or an extra block failed in a way that may not happen again.
    pub(super) retry: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Origin {
    #[default]
    FilterBlock,
    ExtraBlock,
    Sidecar,
}

pub(super) enum Notice {
    Unusable(Unusable),
    SidecarIgnored(PathBuf, Unusable),
}

impl TableState {
    /// Moves to a new state, and queues a notice if that has a new problem which is worth a warning.
    pub(super) fn enter(&mut self, next: FilterState) {
        let is_news = |problem: &&Unusable| {
            !matches!(problem, Unusable::Missing | Unusable::NoRoom)
                && Some(*problem) != self.filter.problem()
        };
        let news = next.problem().filter(is_news).cloned();
        self.unlogged.extend(news.map(Notice::Unusable));
        self.filter = next;
    }

    /// Records why the filter cannot be used. The first reason stays, unless it was one that may pass.
    pub(super) fn note_problem(&mut self, reason: Unusable) {
        let may_pass = |reason: &Unusable| matches!(reason, Unusable::Unreadable(_));
        if self.filter.problem().is_some_and(|known| !may_pass(known) || may_pass(&reason)) {
            return;
        }
        let next = match &self.filter {
            FilterState::Resident(it) => {
                FilterState::resident(it.sizes.clone(), it.step, Some(reason))
            }
            FilterState::InBlockCache { .. } => {
                FilterState::InBlockCache { problem: Some(reason.into()) }
            }
            FilterState::Cold { .. } => FilterState::cold(Some(reason)),
            _ => FilterState::unusable(reason),
        };
        self.enter(next);
    }

    pub(super) fn has_room_for(&self, bytes: usize) -> bool {
        self.reservation.as_ref().is_some_and(|reservation| reservation.has_room_for(bytes))
    }

    /// Whether the filter has not been read, or reading it again might go better.
    pub(super) fn needs_reading(&self) -> bool {
        match self.filter.problem() {
            _ if self.source.is_none() => false,
            _ if matches!(self.filter, FilterState::Cold { .. }) => !self.should_be_cold(),
            _ if self.stored.retry => true,
            None => matches!(self.filter, FilterState::Unread),
            Some(Unusable::Unreadable(_)) => true,
            // The file may be another table's, and the right one may come back.
            Some(Unusable::Damaged(_)) => self.contents.is_none(),
            Some(_) => false,
        }
    }
}
