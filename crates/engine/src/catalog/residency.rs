//! Which filters are in memory when the user has bounded RocksDB's memory for them, by keeping filters
//! in the block cache or by a finite `max_open_files`.
//!
//! A database's first few filters are permanent, as all are where memory is not bounded. The other
//! tables start cold, and cost what they would in stock RocksDB. A *miss* is a lookup of a key that the
//! table lacks, or a seek that asks for a filter. Misses bring a filter into memory, and it goes again
//! when they stop. Lookups that find their key do not count, as no filter can save their reads.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use skipstone_core::filter::aligned::AlignedBytes;

use super::Catalog;
use super::filter_state::{FilterState, Origin, Residency, TableState};
use super::reservation::has_cached_filter;
use super::state::CatalogState;
use super::table::Table;
use crate::host::TableFile;
use crate::sync::lock;
use crate::table::block::FilterBlock;
use crate::table::extra_blocks;
use crate::waker;

/// The bytes of permanent filters in one installation whose memory is bounded.
const ALLOWANCE: u64 = 256 << 10;

/// What each permanent filter takes of the allowance beyond its size, for the opening of its table.
const COST_OF_OPENING: u64 = 1 << 10;

/// A cold filter is loaded after one miss for each this many of its bytes. A miss may read a block of
/// 4 KiB, so the load adds a quarter to what those misses may have read.
const BYTES_PER_MISS: u64 = 1 << 10;

/// Asking for room takes shared locks, so a table that found none waits for this many misses.
const MISSES_AFTER_NO_ROOM: u32 = 1000;

/// Copies of cached blocks are not charged to anything while they wait for the loading thread. So none
/// is made while this many loads are queued.
const MOST_COPIES: usize = 32;

impl TableState {
    pub(super) fn is_on_demand(&self) -> bool {
        matches!(self.residency, Residency::OnDemand { .. })
    }

    /// Whether RocksDB has the table open, and would itself hold the filter for as long as it does.
    fn is_held_by_reader(&self) -> bool {
        self.readers > 0 && (self.reader_pins || self.contents.is_some_and(|it| !it.kept_in_cache))
    }

    pub(super) fn should_be_cold(&self) -> bool {
        self.residency == Residency::OnDemand { wanted: false } && !self.is_held_by_reader()
    }

    pub(super) fn set_wanted(&mut self, wanted: bool) {
        if self.is_on_demand() {
            self.residency = Residency::OnDemand { wanted };
        }
    }
}

impl Table {
    pub(super) fn is_on_demand(&self) -> bool {
        lock(&self.state).is_on_demand()
    }

    /// Whether the table is cold, and nothing is known of its filters.
    pub(super) fn is_cold_and_unopened(&self) -> bool {
        let state = lock(&self.state);
        matches!(state.filter, FilterState::Cold { .. }) && state.finished_load == 0
    }

    /// Starts the count of the misses that will load the filter if the table is cold, or else stops it.
    pub(super) fn restart_countdown(&self) {
        let state = lock(&self.state);
        let bytes = state.stored.filter_bytes + state.stored.range_bytes;
        let misses = match state.filter {
            FilterState::Cold { .. } => (bytes / BYTES_PER_MISS).clamp(1, u32::MAX.into()),
            _ => 0,
        };
        self.misses_until_load.store(misses as u32, Relaxed);
    }

    /// Frees an on-demand filter, unless an open reader depends on it. Returns whether it did.
    pub(super) fn make_cold(&self) -> bool {
        let state = &mut *lock(&self.state);
        let FilterState::Resident(resident) = &state.filter else { return false };
        if !state.is_on_demand() || state.is_held_by_reader() {
            return false;
        }
        (state.filter, state.waiting_for) = (FilterState::cold(resident.problem.clone()), None);
        state.set_wanted(false);
        self.replace_filter(state, None, false)
    }
}

impl Catalog {
    /// Decides the residency of a table, unless that has been done.
    pub(super) fn decide_residency(&self, table: &Table, file: &dyn TableFile) {
        let properties = file.properties();
        let extra = extra_blocks::listed(properties).unwrap_or_default();
        let extra_blocks = [extra.keys, extra.ranges.filter(|_| table.wants_ranges)];
        let extra_bytes: u64 = extra_blocks.iter().flatten().map(|it| u64::from(it.len)).sum();
        let cost = properties.filter_bytes.saturating_add(extra_bytes + COST_OF_OPENING);
        let is_bounded = self.tables_reopen.load(Relaxed) || has_cached_filter(file);

        let catalog = &mut *lock(&self.state);
        let state = &mut *lock(&table.state);
        if state.residency != Residency::Undecided || !catalog.slots.contains_key(&table.key) {
            return;
        }
        // A memory limit takes the place of RocksDB's bounds, and a table that `reopens` loses its filter
        // whenever RocksDB closes it.
        state.residency = if !is_bounded || table.limit().is_some() || table.reopens {
            Residency::Permanent { allowance: 0 }
        } else if cost <= ALLOWANCE - catalog.allowance_used {
            catalog.allowance_used += cost;
            Residency::Permanent { allowance: cost as u32 }
        } else {
            catalog.on_demand_tables += 1;
            Residency::OnDemand { wanted: false }
        };
    }

    /// Makes a table that nobody has opened cold, if some other table has found no room in the allowance.
    /// Learning whether this one would fit takes reads. Returns whether it did.
    pub(super) fn leave_unopened(&self, catalog: &mut CatalogState, table: &Table) -> bool {
        let mut state = lock(&table.state);
        let is_new =
            state.residency == Residency::Undecided && matches!(state.filter, FilterState::Unread);
        if !is_new || catalog.on_demand_tables == 0 || !self.tables_reopen.load(Relaxed) {
            return false;
        }
        catalog.on_demand_tables += 1;
        state.residency = Residency::OnDemand { wanted: false };
        state.filter = FilterState::Cold { problem: None };
        drop(state);
        table.restart_countdown();
        true
    }

    /// Counts a miss that no filter in memory could answer. `cached` is the block in the block cache that
    /// did answer it, if one did.
    #[inline]
    pub fn note_miss(&self, table: &Table, cached: Option<&FilterBlock<'_>>) {
        if cached.is_none() {
            table.unanswered_misses.fetch_add(1, Relaxed);
        }
        if table.misses_until_load.fetch_update(Relaxed, Relaxed, |it| it.checked_sub(1)) == Ok(1) {
            self.request_load(table, cached);
        }
    }

    /// Has the loading thread bring a cold filter in, if there is room for it.
    #[cold]
    fn request_load(&self, table: &Table, cached: Option<&FilterBlock<'_>>) {
        // A thread that a forked child lacks may hold any of the locks.
        if table.process != std::process::id() {
            return;
        }
        // If there is no room, or the load fails, later misses ask again.
        table.restart_countdown();
        let state = lock(&table.state);
        let bytes = state.stored.filter_bytes as usize;
        if state.reservation.as_ref().is_some_and(|it| !it.has_room_for(bytes)) {
            table.misses_until_load.fetch_max(MISSES_AFTER_NO_ROOM, Relaxed);
            return;
        }
        drop(state);
        let may_copy = self.queued() < MOST_COPIES;
        let mut state = lock(&table.state);
        if !matches!(state.filter, FilterState::Cold { .. }) {
            return;
        }
        let is_whole_filter = state.stored.origin == Origin::FilterBlock
            && state.contents.is_some_and(|contents| !contents.partitioned);
        if may_copy && is_whole_filter && state.should_be_cold() {
            state.cached_copy = cached.map(|it| Box::new(AlignedBytes::copy_of(it.as_bytes())));
        }
        state.set_wanted(true);
        drop(state);
        self.queue(table);
        waker::FILTERS.wake();
    }

    /// Makes every present table's filter permanent, and loads it on this thread.
    pub fn load_all(&self) {
        let mut guard = lock(&self.state);
        let catalog = &mut *guard;
        for (&key, slot) in &catalog.slots {
            let mut state = lock(&slot.table.state);
            if !matches!(state.residency, Residency::Permanent { .. }) {
                state.residency = Residency::Permanent { allowance: 0 };
                catalog.queued.insert(key);
            }
        }
        catalog.on_demand_tables = 0;
        drop(guard);
        (0..self.queued()).for_each(|_| _ = self.load_next(BTreeSet::last));
    }
}
