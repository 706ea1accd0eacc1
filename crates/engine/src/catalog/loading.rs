//! Reading a table's filter into memory, at a size that there is room for.
//!
//! A load has three steps: it takes a number under the table's lock, reads with no lock held, and stores its
//! result under the lock again. So two threads may load one table at once. Both results are true of the
//! table, and the one with the higher number is kept.

use std::cell::Cell;
use std::path::PathBuf;
use std::sync::Arc;

use skipstone_core::budget::fit::Size;
use skipstone_core::filter::aligned::AlignedBytes;
use skipstone_core::format::ranges::RangeFilter;
use skipstone_core::format::sidecar::RECORD_LEN;
use skipstone_core::stats::Unusable;

use super::cached_copy::WithCachedCopy;
use super::filter_state::{Contents, FilterState, Notice, Origin, StoredFilters, TableState};
use super::reservation::{MemoryReservation, cache_may_load, is_kept_in_cache};
use super::table::Table;
use crate::host::{FilterForm, TableFile};
use crate::sync::lock;
use crate::table::extra_blocks;
use crate::table::filter::TableFilter;
use crate::table::sidecar::Sidecar;

/// One load of one table, while it holds no lock.
struct Load<'a> {
    table: &'a Table,
    file: &'a dyn TableFile,
    number: u64,
    stored: StoredFilters,
    /// The bytes that the block cache had no room for.
    waiting_for: Option<usize>,
    /// Whether the table is to stay cold, so that the load only finds out what filters it has.
    stays_cold: bool,
    cached_copy: Option<AlignedBytes>,
}

impl Table {
    /// Opens the table's file, and loads its filter.
    pub(super) fn reload(&self, first_step: usize) {
        self.reload_after(first_step, |_| ());
    }

    /// The same, with a call of `prepare` just before the load.
    pub(super) fn reload_after(&self, first_step: usize, prepare: impl FnOnce(&dyn TableFile)) {
        let load = |file: &dyn TableFile| {
            // If RocksDB would refuse the table, a lookup must reach it and get RocksDB's error.
            if lock(&self.state).contents.is_none() {
                file.keys()?;
            }
            prepare(file);
            self.load(file, first_step);
            Ok(())
        };
        if let Some(Err(reason)) = self.with_file(load).map(Result::flatten) {
            self.fail(reason);
        }
    }

    /// Records why a load could not begin. A filter that is already in memory is still true of the table.
    pub(super) fn fail(&self, reason: Unusable) {
        let mut state = lock(&self.state);
        state.cached_copy = None;
        // Further misses ask for a cold filter again.
        state.set_wanted(false);
        if reason == Unusable::Comparator {
            // No later load and no sidecar can change that.
            state.source = None;
        }
        if self.filter.load().is_none() {
            state.note_problem(reason);
        }
    }

    /// Reads the filter from the first place that has a valid one, and takes the first size from
    /// `first_step` on that there is room for. RocksDB's reader must have accepted the file.
    pub(super) fn load(&self, file: &dyn TableFile, first_step: usize) {
        let Some(mut load) = Load::begin(self, file) else { return };
        match load.read() {
            Ok(filter) => load.make_resident(filter, first_step),
            Err(state) => load.finish_without_filter(state),
        }
    }

    /// Whether the table has a sidecar that is new, or has been replaced, since it was last loaded.
    pub fn has_new_sidecar(&self) -> bool {
        let sidecars = lock(&self.state).stored.sidecars.clone();
        sidecars.into_iter().any(|(path, seen)| {
            let stamp = self.with_source(|source| source.files().stamp(&path).ok()?).flatten();
            stamp.is_some() && stamp != seen
        })
    }

    /// `None` until the table has been read.
    pub fn table_id(&self) -> Option<[u8; 16]> {
        lock(&self.state).contents.map(|contents| contents.table_id)
    }

    /// Whether the table lacks a filter in memory that a later load might bring.
    pub(super) fn is_waiting(&self) -> bool {
        let state = lock(&self.state);
        state.needs_reading() || state.waiting_for.is_some()
    }

    /// Whether loading the table now might give it a filter in memory.
    pub fn is_worth_loading(&self) -> bool {
        let state = lock(&self.state);
        state.needs_reading() || state.waiting_for.is_some_and(|bytes| state.has_room_for(bytes))
    }
}

impl<'a> Load<'a> {
    /// `None` if the file is another table's, or the table is to have no filter any more.
    fn begin(table: &'a Table, file: &'a dyn TableFile) -> Option<Self> {
        let properties = file.properties();
        let is_same = table.is_same_as(&properties.identity);
        let mut state = lock(&table.state);
        state.source.as_ref().filter(|_| is_same)?;
        state.reservation.get_or_insert_with(|| MemoryReservation::for_table(file, table.limit()));
        state.contents = Some(Contents::of(file));
        state.started_load += 1;
        let stored =
            StoredFilters { filter_bytes: properties.filter_bytes, ..StoredFilters::default() };
        Some(Self {
            table,
            file,
            number: state.started_load,
            stored,
            waiting_for: None,
            stays_cold: state.should_be_cold() && table.filter.load().is_none(),
            cached_copy: state.cached_copy.take().map(|copy| *copy),
        })
    }

    /// The filter at its full size, or else the state of a table that has none in memory.
    fn read(&mut self) -> Result<TableFilter, FilterState> {
        if !self.file.properties().has_keys() {
            return Err(FilterState::NoKeys);
        }
        let sidecar = Sidecar::of(&self.table.path(), self.file.properties());
        if self.stays_cold {
            return Err(self.survey(sidecar.as_ref()));
        }
        let keys = self.read_other_keys(sidecar.as_ref());
        let ranges = self.table.wants_ranges.then(|| self.read_ranges(sidecar.as_ref())).flatten();
        self.stored.range_bytes = ranges.as_ref().map_or(0, |it| it.as_bytes().len() as u64);
        let mut filter = match keys.map_or_else(|| self.read_filter_block(), Ok) {
            Err(state) if state.is_unusable(&Unusable::Missing) && ranges.is_some() => {
                TableFilter::missing()
            }
            outcome => outcome?,
        };
        // A range filter must not cost the filter of keys its place in a block cache.
        filter.ranges = ranges.filter(|it| self.fits(filter.memory_bytes() + it.as_bytes().len()));
        Ok(filter)
    }

    /// Records what filters the table has and their sizes, and reads none of them. Returns the table's state.
    fn survey(&mut self, sidecar: Option<&Sidecar>) -> FilterState {
        let properties = self.file.properties();
        let extra = self.check_extra(Some(extra_blocks::listed(properties))).unwrap_or_default();
        let in_sidecar = sidecar.and_then(|it| self.sidecar_bytes(it.path.clone()));
        let other_keys = (in_sidecar.map(|bytes| (Origin::Sidecar, bytes)))
            .or(extra.keys.map(|block| (Origin::ExtraBlock, block.len.into())));
        if let Some(found) = other_keys {
            (self.stored.origin, self.stored.filter_bytes) = found;
        }
        if self.table.wants_ranges {
            let in_sidecar = sidecar.and_then(|it| self.sidecar_bytes(it.ranges_path()));
            self.stored.range_bytes =
                in_sidecar.or(extra.ranges.map(|it| it.len.into())).unwrap_or(0);
        }
        match properties.check_filter_form().err().filter(|_| other_keys.is_none()) {
            Some(problem) if self.stored.range_bytes == 0 => FilterState::unusable(problem),
            problem => FilterState::cold(problem),
        }
    }

    /// Records what is at `path`, and returns the size of the filter in it if there is a file.
    fn sidecar_bytes(&mut self, path: PathBuf) -> Option<u64> {
        self.read_sidecar(path, || Some(Ok(())))?;
        let (_, stamp) = self.stored.sidecars.last()?;
        Some(stamp.as_ref()?.len.saturating_sub(RECORD_LEN as u64))
    }

    /// The filter of keys from a sidecar or an extra block, if there is one to use and there is room for it.
    fn read_other_keys(&mut self, sidecar: Option<&Sidecar>) -> Option<TableFilter> {
        let (file, properties) = (self.file, self.file.properties());
        let keeps_partitions =
            self.belongs_in_cache() && properties.filter_form == FilterForm::Partitioned;
        let read =
            |sidecar: &Sidecar| (!keeps_partitions).then(|| sidecar.read(file.source().files()))?;
        let (origin, filter) =
            match sidecar.and_then(|it| self.read_sidecar(it.path.clone(), || read(it))) {
                Some(filter) => {
                    (Origin::Sidecar, self.fits(filter.as_bytes().len()).then_some(filter)?)
                }
                None => {
                    // The size is known without a read, and that read would be wasted if there is no room.
                    let len = self.check_extra(Some(extra_blocks::listed(properties)))?.keys?.len;
                    let wanted = !keeps_partitions && self.fits(len as usize);
                    (
                        Origin::ExtraBlock,
                        self.check_extra(wanted.then(|| extra_blocks::read_keys(file))?)?,
                    )
                }
            };
        (self.stored.origin, self.stored.filter_bytes) = (origin, filter.as_bytes().len() as u64);
        Some(TableFilter::from(filter).of_table(properties))
    }

    fn read_ranges(&mut self, sidecar: Option<&Sidecar>) -> Option<RangeFilter<'static>> {
        let file = self.file;
        (sidecar.and_then(|it| {
            self.read_sidecar(it.ranges_path(), || it.read_ranges(file.source().files()))
        }))
        .or_else(|| self.check_extra(extra_blocks::read_ranges(file)))
    }

    /// Records what is at `path`, calls `read` if there is a file, and records why that failed.
    fn read_sidecar<T>(
        &mut self,
        path: PathBuf,
        read: impl FnOnce() -> Option<Result<T, Unusable>>,
    ) -> Option<T> {
        let stamp = self.file.source().files().stamp(&path);
        self.stored.sidecars.push((path.clone(), stamp.as_ref().ok().copied().flatten()));
        let outcome = stamp
            .map_or_else(|error| Some(Err(error.into())), |stamp| stamp.and_then(|_| read()))?;
        self.stored.retry |= matches!(outcome, Err(Unusable::Unreadable(_)));
        outcome.map_err(|problem| _ = self.stored.ignored.get_or_insert((path, problem))).ok()
    }

    /// Records why an extra block cannot be used.
    fn check_extra<T>(&mut self, outcome: Option<Result<T, Unusable>>) -> Option<T> {
        self.stored.retry |= matches!(outcome, Some(Err(Unusable::Unreadable(_))));
        outcome?.map_err(|problem| _ = self.stored.extra_block_problem.get_or_insert(problem)).ok()
    }

    fn read_filter_block(&mut self) -> Result<TableFilter, FilterState> {
        let properties = self.file.properties();
        if let Err(reason) = properties.check_filter_form() {
            let other_did_not_fit = self.waiting_for.is_some();
            return Err(FilterState::unusable(if other_did_not_fit {
                Unusable::NoRoom
            } else {
                reason
            }));
        }
        if self.belongs_in_cache() || !self.fits(properties.filter_bytes as usize) {
            return Err(self.without_room());
        }
        let file = WithCachedCopy { file: self.file, copy: Cell::new(self.cached_copy.take()) };
        let filter = TableFilter::read(&file).map_err(FilterState::unusable)?;
        self.stored.stock_rate = (!filter.is_ours()).then(|| filter.expected_fp_rate());
        Ok(filter)
    }

    /// Without a limit, a filter is held whole or not at all. Records the size if it must wait.
    fn fits(&mut self, bytes: usize) -> bool {
        let fits = self.table.limit().is_some() || lock(&self.table.state).has_room_for(bytes);
        self.waiting_for = if fits { self.waiting_for } else { Some(bytes) };
        fits
    }

    /// With no gate to keep it, a resident filter would be read whole each time RocksDB reopens the
    /// table, where the block cache would have kept the parts in use.
    fn belongs_in_cache(&self) -> bool {
        self.table.reopens
            && self.table.limit().is_none()
            && is_kept_in_cache(self.file)
            && cache_may_load(self.file)
    }

    /// The state of a table whose filter the block cache cannot be charged for.
    fn without_room(&self) -> FilterState {
        if cache_may_load(self.file) && self.stored.origin == Origin::FilterBlock {
            FilterState::InBlockCache { problem: None }
        } else {
            FilterState::unusable(Unusable::NoRoom)
        }
    }

    /// Reserves memory for the filter, and shrinks it as far as that takes.
    fn make_resident(mut self, whole: TableFilter, first_step: usize) {
        let (table, bytes) = (self.table, whole.memory_bytes());
        let sizes =
            if table.limit().is_some() { whole.sizes() } else { vec![Size { bytes, rate: 0.0 }] };
        let (problem, whole) = (whole.problem().cloned(), Arc::new(whole));
        for (step, size) in sizes.iter().enumerate().skip(first_step) {
            if !lock(&table.state).has_room_for(size.bytes) {
                continue;
            }
            let filter = if step == 0 { whole.clone() } else { Arc::new(whole.shrunk(step as u8)) };
            // Another table may take the room while this filter is being shrunk.
            let state = &mut *lock(&table.state);
            if !self.is_current(state) {
                return;
            }
            if table.replace_filter(state, Some(filter), step > 0) {
                return self.finish(state, Some(FilterState::resident(sizes, step, problem)));
            }
        }
        if table.limit().is_none() {
            self.waiting_for = Some(bytes);
            let next = self.without_room();
            return self.finish_without_filter(next);
        }
        let state = &mut *lock(&table.state);
        if self.is_current(state) {
            table.replace_filter(state, None, true);
            self.finish(state, Some(FilterState::evicted(sizes)));
        }
    }

    /// A filter that is already in memory is still true of the table, and stays.
    fn finish_without_filter(mut self, next: FilterState) {
        let state = &mut *lock(&self.table.state);
        let has_filter = self.table.filter.load().is_some();
        if has_filter {
            (self.stored.filter_bytes, self.stored.origin) =
                (state.stored.filter_bytes, state.stored.origin);
        }
        if !self.is_current(state) {
            return;
        }
        let found_no_room =
            matches!(next, FilterState::InBlockCache { .. }) || next.is_unusable(&Unusable::NoRoom);
        // An on-demand filter does not wait for room. Further misses ask for it again.
        let next = if found_no_room && state.is_on_demand() {
            state.set_wanted(false);
            self.waiting_for = None;
            FilterState::cold(None)
        } else {
            next
        };
        self.finish(state, (!has_filter).then_some(next));
    }

    /// False if a later load has finished, or the table has closed or been distrusted, since this began.
    fn is_current(&self, state: &TableState) -> bool {
        state.finished_load < self.number && state.source.is_some()
    }

    fn finish(mut self, state: &mut TableState, next: Option<FilterState>) {
        if let Some((path, problem)) =
            self.stored.ignored.clone().filter(|it| Some(it) != state.stored.ignored.as_ref())
        {
            state.unlogged.push(Notice::SidecarIgnored(path, problem));
        }
        let problem = self
            .stored
            .extra_block_problem
            .clone()
            .filter(|it| Some(it) != state.stored.extra_block_problem.as_ref());
        state.unlogged.extend(problem.map(Notice::Unusable));
        self.stored.sidecars.shrink_to_fit();
        (state.stored, state.waiting_for, state.finished_load) =
            (self.stored, self.waiting_for, self.number);
        next.into_iter().for_each(|next| state.enter(next));
    }
}
