//! One live table: the filter that the shim and the gate share, and its counts.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use arc_swap::ArcSwapOption;

use super::access::FileAccess;
use super::directory::{Directory, FileName};
use super::false_positives::TableLookup;
use super::filter_state::{FilterState, Notice, Origin, Residency, TableState};
use super::reservation::{MemoryReservation, cache_may_load, has_cached_filter};
use crate::host::{Placement, TableFile, TableIdentity, TableSource};
use crate::sync::lock;
use crate::table::filter::TableFilter;
use skipstone_core::budget::limit::MemoryLimit;
use skipstone_core::budget::tree::Held;
use skipstone_core::filter::hash::KeyHash;
use skipstone_core::settings::Settings;
use skipstone_core::stats::counters::{Counters, Stripe};
use skipstone_core::stats::{Counts, TableStats, Unusable};

#[derive(Clone, Copy)]
pub enum Event {
    Skipped,
    FalsePositive,
    /// The filter said maybe, and the key was or may have been there.
    Passed,
    Unfiltered,
    SeekSkipped,
    SeekPassed,
    RangeSkipped,
    RangePassed,
}

/// A file number, and what tells apart the tables that have had it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TableKey {
    pub number: u64,
    pub(super) serial: u64,
}

/// A table's file, and the way to open it.
pub(super) struct TableLocation {
    pub(super) directory: Arc<Directory>,
    pub(super) name: FileName,
    pub(super) identity: TableIdentity,
    pub(super) source: Arc<dyn TableSource>,
}

pub struct Table {
    directory: Arc<Directory>,
    name: FileName,
    pub key: TableKey,
    pub filter: ArcSwapOption<TableFilter>,
    /// Never held across I/O.
    pub(super) state: Mutex<TableState>,
    /// Whether this goes each time that RocksDB closes the table to save a file handle.
    pub(super) reopens: bool,
    pub wants_ranges: bool,
    /// The process that entered the table in the catalog.
    pub(super) process: u32,
    closed: AtomicBool,
    contradicted: AtomicBool,
    /// For a cold table, the misses that will have its filter loaded. Otherwise zero.
    pub(super) misses_until_load: AtomicU32,
    /// The misses for which there was no filter to ask.
    pub(super) unanswered_misses: AtomicU64,
    /// Allocated by the first count, as most tables of a large database may never be read.
    counters: OnceLock<Counters>,
}

impl Table {
    /// A table that answers "maybe" until it is [loaded](Self::load).
    pub(super) fn new(
        key: TableKey,
        file: TableLocation,
        settings: &Settings,
        reopens: bool,
    ) -> Self {
        let state = TableState {
            identity: file.identity,
            source: Some(file.source),
            filter: FilterState::Unread,
            residency: Residency::Undecided,
            readers: 0,
            reader_pins: false,
            record: None,
        };
        Self {
            directory: file.directory,
            name: file.name,
            key,
            filter: ArcSwapOption::empty(),
            state: Mutex::new(state),
            reopens,
            wants_ranges: settings.each().any(|it| it.range_bits.is_some()),
            process: std::process::id(),
            closed: AtomicBool::new(false),
            contradicted: AtomicBool::new(false),
            misses_until_load: AtomicU32::new(0),
            unanswered_misses: AtomicU64::new(0),
            counters: OnceLock::new(),
        }
    }

    pub fn path(&self) -> PathBuf {
        self.name.path_in(&self.directory, self.key.number)
    }

    pub fn access(&self) -> &FileAccess {
        &self.directory.access
    }

    pub(super) fn limit(&self) -> Option<&MemoryLimit> {
        self.directory.limit.get()
    }

    /// Whether this may be the table that `other` describes. It then keeps the fuller description.
    pub(super) fn is_same_as(&self, other: &TableIdentity) -> bool {
        let known = &mut lock(&self.state).identity;
        if known.admits(other) {
            *known = *other;
        }
        other.admits(known)
    }

    /// Opens the table's file again. `None` if it has closed. `read` must be short, and must not log.
    pub fn with_file<T>(
        &self,
        read: impl FnOnce(&dyn TableFile) -> T,
    ) -> Option<Result<T, Unusable>> {
        let identity = lock(&self.state).identity;
        self.with_source(|source| {
            source.open_expecting(&self.path(), &identity).map(|file| read(&*file))
        })
    }

    /// The same, for other files beside the table's.
    pub fn with_source<T>(&self, work: impl FnOnce(&dyn TableSource) -> T) -> Option<T> {
        let source = || lock(&self.state).source.clone();
        self.access().run(|| Some(work(&*source()?))).flatten()
    }

    /// Reserves memory for `filter`, and puts it in place of the present one. False, with nothing changed,
    /// if there is no room. `shrunk` says whether the filter would take more memory if it could.
    pub(super) fn replace_filter(
        &self,
        state: &mut TableState,
        filter: Option<Arc<TableFilter>>,
        shrunk: bool,
    ) -> bool {
        let bytes = filter.as_ref().map_or(0, |filter| filter.memory_bytes());
        let Some(reservation) = state.reservation.as_mut() else { return false };
        let reserved = reservation.resize(bytes);
        if reserved {
            reservation.set_shrunk(shrunk);
            self.filter.store(filter);
        }
        reserved
    }

    /// No other table in this process has the same one, and none has zero.
    #[inline(always)]
    pub fn serial(&self) -> u64 {
        self.key.serial
    }

    pub fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Acquire)
    }

    /// Lets go of everything that belongs to the database.
    pub(super) fn close(&self) {
        self.closed.store(true, Ordering::Release);
        self.give_up_filter(Unusable::Missing);
    }

    pub(super) fn distrust(&self) {
        self.contradicted.store(true, Ordering::Relaxed);
        self.give_up_filter(Unusable::Contradicted);
        self.log();
    }

    fn give_up_filter(&self, reason: Unusable) {
        let mut state = lock(&self.state);
        self.filter.store(None);
        (state.reservation, state.source, state.waiting_for) = (None, None, None);
        state.cached_copy = None;
        state.enter(FilterState::unusable(reason));
    }

    pub fn is_distrusted(&self) -> bool {
        self.contradicted.load(Ordering::Relaxed)
    }

    /// Its keys, and the bits that its filter has on disk.
    pub(super) fn held(&self) -> Held {
        let state = lock(&self.state);
        let keys = state.contents.map_or(0, |contents| contents.filter_entries);
        Held { keys: keys as f64, bits: state.stored.filter_bytes as f64 * 8.0 }
    }

    /// The filter memory that no block cache accounts for.
    pub fn uncharged_bytes(&self) -> usize {
        let state = lock(&self.state);
        let uncharged = state.reservation.as_ref().filter(|it| it.allowance().is_none());
        uncharged.map_or(0, MemoryReservation::bytes)
    }

    /// Whether the table is known to hold only range tombstones.
    pub fn is_keyless(&self) -> bool {
        matches!(lock(&self.state).filter, FilterState::NoKeys)
    }

    /// Whether it has been read, and has keys and no range filter.
    pub(super) fn lacks_ranges(&self) -> bool {
        let state = lock(&self.state);
        state.finished_load > 0
            && !matches!(state.filter, FilterState::NoKeys)
            && state.stored.range_bytes == 0
    }

    /// The share of absent keys that its filter passes, if that filter is RocksDB's own.
    pub(super) fn stock_rate(&self) -> Option<f64> {
        lock(&self.state).stored.stock_rate
    }

    pub(super) fn has_ignored_sidecar(&self) -> bool {
        lock(&self.state).stored.ignored.is_some()
    }

    pub(super) fn is_ingested(&self) -> bool {
        lock(&self.state).contents.is_some_and(|contents| contents.ingested)
    }

    /// For a reader that has just opened `file`, which is `None` if its filter could not be located.
    pub fn placement(&self, file: Option<&dyn TableFile>) -> Placement {
        let state = lock(&self.state);
        // An on-demand filter may leave memory at any time, so its reader can always turn to the cache.
        let is_cacheable = |file: &dyn TableFile| {
            has_cached_filter(file)
                && cache_may_load(file)
                && file.properties().check_filter_form().is_ok()
        };
        if state.is_on_demand() && state.source.is_some() && file.is_some_and(is_cacheable) {
            return Placement::BlockCache;
        }
        match state.stored.filter_bytes {
            0 => Placement::Nowhere,
            _ if matches!(state.filter, FilterState::InBlockCache { .. }) => Placement::BlockCache,
            _ => Placement::Resident,
        }
    }

    pub fn report(&self, reason: Unusable) {
        lock(&self.state).note_problem(reason);
        self.log();
    }

    pub fn report_sidecar_failure(&self, reason: &str) {
        lock(&self.state).backfill_failure = Some(reason.to_owned());
        tracing::warn!(table = ?self.path(), reason, "a table gets no sidecar");
    }

    pub fn log(&self) {
        let notices = std::mem::take(&mut lock(&self.state).unlogged);
        for notice in notices {
            match notice {
                Notice::Unusable(reason) => {
                    tracing::warn!(table = ?self.path(), %reason, "a table's filter answers \"maybe\" to everything");
                }
                Notice::SidecarIgnored(sidecar, problem) => {
                    tracing::warn!(?sidecar, cause = problem.cause(), "a sidecar is ignored");
                }
            }
        }
    }

    #[inline]
    pub fn lookup_of<'a>(&self, key: &'a [u8], hash: KeyHash) -> TableLookup<'a> {
        TableLookup { table: self.key.serial, key, hash: hash.0 }
    }

    #[inline]
    pub fn count(&self, stripe: Stripe, event: Event, times: u64) {
        self.counters.get_or_init(Counters::default).add(stripe, event as usize, times);
    }

    fn sum(&self, event: Event) -> u64 {
        self.counters.get().map_or(0, |counters| counters.sum(event as usize))
    }

    /// The lookups of keys that the table lacks, and the seeks that asked for a filter.
    pub(super) fn misses(&self) -> u64 {
        use Event::*;
        let answered = [Skipped, FalsePositive, SeekSkipped, SeekPassed, RangeSkipped, RangePassed];
        let answered: u64 = answered.into_iter().map(|event| self.sum(event)).sum();
        answered + self.unanswered_misses.load(Ordering::Relaxed)
    }

    /// The counts of lookups alone, which outlast the table.
    pub(super) fn lookups(&self) -> Counts {
        let sum = |event| self.sum(event);
        let mut counts = Counts::default();
        counts.reads_skipped = sum(Event::Skipped);
        counts.false_positives = sum(Event::FalsePositive);
        counts.probes = counts.reads_skipped + counts.false_positives + sum(Event::Passed);
        counts.unfiltered_reads = sum(Event::Unfiltered);
        counts.prefix_seeks_skipped = sum(Event::SeekSkipped);
        counts.prefix_seeks = counts.prefix_seeks_skipped + sum(Event::SeekPassed);
        counts.range_seeks_skipped = sum(Event::RangeSkipped);
        counts.range_seeks = counts.range_seeks_skipped + sum(Event::RangePassed);
        counts
    }

    /// Why a filter in the table cannot be used, and whether that is on purpose. `wants_filter` is what the
    /// setting says of the table's level.
    pub(super) fn problem(
        &self,
        level: Option<u32>,
        wants_filter: bool,
    ) -> Option<(Unusable, bool)> {
        let state = lock(&self.state);
        let for_hits = state.contents.is_some_and(|it| it.filters_for_hits) && level > Some(0);
        let problem = state.stored.extra_block_problem.as_ref().or(state.filter.problem())?;
        let by_choice = match problem {
            Unusable::Missing => !wants_filter || for_hits,
            Unusable::NoRoom => self.limit().is_some(),
            _ => false,
        };
        Some((problem.clone(), by_choice))
    }

    /// Whether the table is known to have keys and no filter of them.
    pub fn lacks_filter(&self) -> bool {
        lock(&self.state).filter.is_unusable(&Unusable::Missing)
    }

    pub(super) fn stats(&self, level: Option<u32>, wants_filter: bool) -> TableStats {
        let (problem, by_choice) = self.problem(level, wants_filter).unzip();
        let filter = self.filter.load_full();
        let state = lock(&self.state);
        let has_bad_sidecar = state.stored.ignored.as_ref().is_some_and(|(_, it)| it.is_damage());
        let (sizes, step) = state.filter.sizes();
        let bytes_at = |step: usize| sizes.get(step).map_or(0, |size| size.bytes as u64);
        let mut stats = TableStats::default();
        stats.file = self.path();
        stats.unusable = problem;
        stats.counts = self.lookups();
        stats.counts.tables = 1;
        stats.counts.unusable_tables = (stats.unusable.is_some() || has_bad_sidecar).into();
        stats.counts.unfiltered_by_choice = (by_choice == Some(true) && !has_bad_sidecar).into();
        stats.counts.shed_bytes = bytes_at(0) - bytes_at(step);
        stats.counts.filter_bytes = state.stored.filter_bytes;
        stats.counts.range_filter_bytes = state.stored.range_bytes;
        stats.counts.memory_bytes =
            filter.as_ref().map_or(0, |filter| filter.memory_bytes() as u64);
        stats.kind = filter.and_then(|filter| filter.kind());
        stats.left_to_block_cache = matches!(state.filter, FilterState::InBlockCache { .. });
        stats.cold = matches!(state.filter, FilterState::Cold { .. });
        stats.from_sidecar = state.stored.origin == Origin::Sidecar;
        stats.sidecar_problem = (state.stored.ignored.as_ref().map(|(_, problem)| problem.cause()))
            .or_else(|| state.backfill_failure.clone().filter(|_| !stats.from_sidecar));
        stats
    }

    /// The memory that the table takes apart from its filter.
    pub fn overhead_bytes(&self) -> usize {
        size_of::<Self>() + self.counters.get().map_or(0, Counters::memory_bytes)
    }
}
