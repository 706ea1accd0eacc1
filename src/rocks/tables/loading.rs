//! Bringing a table's filter into memory, at the size that there is room for.
//!
//! Reading and shrinking happen under no lock, so two threads may do either at once. Whatever each
//! of them makes is true of the table, and the load that started last stands.

use std::path::PathBuf;
use std::sync::Arc;

use super::reservation::MemoryReservation;
use super::table::{FilterState, Notice, Table};
use crate::budget::fit::Size;
use crate::format::ranges::RangeFilter;
use crate::rocks::sst::file::{FilterForm, TableFile};
use crate::rocks::sst::filter::TableFilter;
use crate::rocks::sst::scan::KeyScan;
use crate::rocks::sst::sidecar::Sidecar;
use crate::rocks::sys::lock;
use crate::stats::Unusable;

/// What a table asks of a memory limit.
pub(crate) struct Claim {
    pub(crate) sizes: Vec<Size>,
    pub(crate) step: usize,
    pub(crate) allowance: Option<(usize, usize)>,
}

/// The filter that a table should use, or why it has none in memory.
enum Reading {
    Ready(TableFilter),
    LeftToCache,
    Failed(Unusable),
}

/// One reading of a table's filter.
#[derive(Clone, Copy)]
struct Load {
    number: u64,
    first_step: usize,
    in_sidecar: bool,
    bytes_on_disk: u64,
}

impl Table {
    /// Opens the table's file, and loads its filter.
    pub(super) fn reload(&self, step: usize) {
        let load = |file: &TableFile| {
            // If RocksDB would refuse the table, a lookup must get there and hear of it.
            if !lock(&self.state).accepted {
                KeyScan::of(file)?;
            }
            self.load(file, step);
            Ok(())
        };
        if let Some(Err(reason)) = self.with_file(load).map(Result::flatten) {
            self.fail(reason);
        }
    }

    /// Whatever went wrong, a filter that is already in memory is still true of the table.
    pub(super) fn fail(&self, reason: Unusable) {
        let mut state = lock(&self.state);
        if reason == Unusable::Comparator {
            // No sidecar can mend that.
            state.source = None;
        }
        if self.filter.load().is_none() {
            state.note_unusable(reason);
        }
    }

    /// Reads the filter, from a sidecar if there is a valid one, and takes the first size from
    /// `first_step` on that there is room for. RocksDB's reader must have accepted the file.
    pub(super) fn load(&self, file: &TableFile, first_step: usize) {
        let (facts, identity) = (file.facts(), file.identity());
        if !self.is_same_as(&identity) {
            return;
        }
        let mut state = lock(&self.state);
        if self.is_closed() || self.is_distrusted() {
            return;
        }
        let limit = self.limit.as_ref();
        state.reservation.get_or_insert_with(|| MemoryReservation::for_table(&facts, limit));
        (state.keys, state.known_keyless) = (facts.filter_entries(), !facts.has_keys());
        (state.ingested, state.filters_for_hits) = (facts.ingested, facts.filters_for_hits);
        (state.accepted, state.waiting_for, state.loads) = (true, None, state.loads + 1);
        if self.filter.load().is_none() {
            state.filter_bytes = facts.filter_bytes;
        }
        if !facts.has_keys() {
            (state.unusable, state.last_load) = (None, state.loads);
            return;
        }
        let number = state.loads;
        drop(state);

        let (from_sidecar, ranges) = self.read_sidecars(file);
        let load = Load {
            number,
            first_step,
            in_sidecar: from_sidecar.is_some(),
            bytes_on_disk: from_sidecar
                .as_ref()
                .map_or(facts.filter_bytes, |it| it.memory_bytes() as u64),
        };
        match from_sidecar.map_or_else(|| self.read_own(file), Reading::Ready) {
            Reading::Ready(filter) => self.hold(self.with_ranges(filter, ranges), load),
            Reading::Failed(Unusable::Missing) if ranges.is_some() => {
                self.hold(self.with_ranges(TableFilter::missing(), ranges), load);
            }
            Reading::LeftToCache => {
                let mut state = lock(&self.state);
                if self.filter.load().is_none() {
                    (state.left_to_cache, state.unusable) = (true, None);
                }
            }
            Reading::Failed(reason) => self.fail(reason),
        }
        let mut state = lock(&self.state);
        state.last_load = state.last_load.max(number);
    }

    /// Without a limit, a filter is held whole or not at all. Notes the size if it must wait.
    fn has_room_for(&self, bytes: usize) -> bool {
        let mut state = lock(&self.state);
        let fits = self.limit.is_some() || state.could_be(bytes);
        if !fits {
            state.waiting_for = Some(bytes);
        }
        fits
    }

    /// With no gate to keep it, a pinned filter would be read whole each time RocksDB reopens the
    /// table, where the block cache would have kept the parts in use.
    fn belongs_in_cache(&self, file: &TableFile) -> bool {
        let facts = file.facts();
        self.reopens && self.limit.is_none() && facts.filter_in_cache && facts.block_cache.is_some()
    }

    /// A range filter must not cost the filter of keys its place in a block cache.
    fn with_ranges(
        &self,
        mut filter: TableFilter,
        ranges: Option<RangeFilter<'static>>,
    ) -> TableFilter {
        let fits = |ranges: &RangeFilter<'_>| {
            self.has_room_for(filter.memory_bytes() + ranges.as_bytes().len())
        };
        filter.ranges = ranges.filter(fits);
        filter
    }

    fn read_sidecars(
        &self,
        file: &TableFile,
    ) -> (Option<TableFilter>, Option<RangeFilter<'static>>) {
        let Some(sidecar) = Sidecar::of(&self.path, file) else { return (None, None) };
        let (facts, files) = (file.facts(), file.files());
        let paths = [sidecar.path.clone()]
            .into_iter()
            .chain(self.wants_ranges.then(|| sidecar.ranges_path()));
        let stamps =
            Vec::from_iter(paths.map(|path| (path.clone(), files.stamp(&path).ok().flatten())));
        let exists = |index: usize| stamps.get(index).is_some_and(|(_, stamp)| stamp.is_some());
        let wanted = !(self.belongs_in_cache(file) && facts.filter_form == FilterForm::Partitioned);
        let keys = (exists(0) && wanted).then(|| sidecar.read(files)).flatten().transpose();
        let ranges = exists(1).then(|| sidecar.read_ranges(files)).flatten().transpose();
        let flaw = [keys.as_ref().err(), ranges.as_ref().err()].into_iter().zip(&stamps);
        let flaw =
            flaw.into_iter().find_map(|(flaw, (path, _))| Some((flaw?.clone(), path.clone())));

        let mut state = lock(&self.state);
        if let Some((flaw, path)) =
            flaw.clone().filter(|it| Some(&it.0) != state.sidecar_flaw.as_ref())
        {
            state.unlogged.push(Notice::SidecarIgnored(path, flaw));
        }
        let ranges = ranges.ok().flatten();
        state.range_bytes = ranges.as_ref().map_or(0, |ranges| ranges.as_bytes().len() as u64);
        (state.sidecars, state.sidecar_flaw) = (stamps, flaw.map(|(flaw, _)| flaw));
        drop(state);
        let keys = keys.ok().flatten().map(|keys| TableFilter::from(keys).of_table(&facts));
        (keys.filter(|keys| self.has_room_for(keys.memory_bytes())), ranges)
    }

    fn read_own(&self, file: &TableFile) -> Reading {
        let facts = file.facts();
        if let Err(reason) = facts.check_filter_form() {
            let sidecar_waits = lock(&self.state).waiting_for.is_some();
            return Reading::Failed(if sidecar_waits { Unusable::NoRoom } else { reason });
        }
        if self.belongs_in_cache(file) || !self.has_room_for(facts.filter_bytes as usize) {
            return Reading::LeftToCache;
        }
        TableFilter::read(file).map_or_else(Reading::Failed, Reading::Ready)
    }

    fn hold(&self, whole: TableFilter, load: Load) {
        let only_size = Size { bytes: whole.memory_bytes(), rate: 0.0 };
        let sizes = if self.limit.is_some() { whole.sizes() } else { vec![only_size] };
        let (flaw, whole) = (whole.flaw().cloned(), Arc::new(whole));
        let mut step = load.first_step;
        let (mut state, filter) = loop {
            let state = lock(&self.state);
            step += sizes.iter().skip(step).take_while(|size| !state.could_be(size.bytes)).count();
            drop(state);
            let filter = match step {
                0 => Some(whole.clone()),
                _ => (step < sizes.len()).then(|| Arc::new(whole.shrunk(step as u8))),
            };
            let mut state = lock(&self.state);
            let outdated = state.last_load > load.number;
            // The reservation is gone if the table was closed or distrusted in the meantime.
            let Some(reservation) = state.reservation.as_mut().filter(|_| !outdated) else {
                return;
            };
            if filter.is_none() && self.limit.is_none() {
                // Another table took the room in the block cache first.
                let has_none = reservation.bytes() == 0;
                state.waiting_for = Some(only_size.bytes);
                state.left_to_cache |= has_none && !load.in_sidecar;
                if has_none && load.in_sidecar {
                    state.note_unusable(Unusable::NoRoom);
                }
                return;
            }
            if reservation.resize(filter.as_ref().map_or(0, |filter| filter.memory_bytes())) {
                reservation.set_shrunk(step > 0);
                break (state, filter);
            }
            step += 1;
        };
        let flaw = if filter.is_some() { flaw } else { Some(Unusable::NoRoom) };
        self.filter.store(filter);
        (state.step, state.sizes, state.last_load) = (step.min(sizes.len()), sizes, load.number);
        (state.filter_bytes, state.in_sidecar) = (load.bytes_on_disk, load.in_sidecar);
        state.left_to_cache = false;
        if state.unusable != flaw {
            state.unusable = None;
            flaw.into_iter().for_each(|flaw| state.note_unusable(flaw));
        }
    }

    pub(crate) fn claim(&self) -> Claim {
        let state = lock(&self.state);
        let allowance = state.reservation.as_ref().and_then(MemoryReservation::allowance);
        Claim { sizes: state.sizes.clone(), step: state.step, allowance }
    }

    /// Shrinks the filter in memory, or regrows it from disk, to one of its [`Claim::sizes`].
    pub(super) fn resize(&self, step: usize) {
        let state = lock(&self.state);
        let (now, size, old) =
            (state.step, state.sizes.get(step).copied(), self.filter.load_full());
        let has_room = size.is_some_and(|size| state.could_be(size.bytes));
        drop(state);
        if step < now && has_room {
            self.reload(step);
        } else if let Some(old) = old.filter(|_| step > now) {
            let smaller = size.map(|_| Arc::new(old.shrunk((step - now) as u8)));
            let state = &mut *lock(&self.state);
            let unchanged = self.filter.load().as_ref().is_some_and(|it| Arc::ptr_eq(it, &old));
            if let Some(reservation) = state.reservation.as_mut().filter(|_| unchanged) {
                reservation.resize(smaller.as_ref().map_or(0, |filter| filter.memory_bytes()));
                reservation.set_shrunk(true);
                state.step = step.min(state.sizes.len());
                if smaller.is_none() {
                    state.unusable.get_or_insert(Unusable::NoRoom);
                }
                self.filter.store(smaller);
            }
        }
    }

    /// Whether the table has a sidecar that is new, or has been replaced, since it was last loaded.
    pub(crate) fn has_new_sidecar(&self) -> bool {
        let sidecars = lock(&self.state).sidecars.clone();
        sidecars.into_iter().any(|(path, seen)| {
            let stamp = self.with_files(|files| files.stamp(&path).ok()?).flatten();
            stamp.is_some() && stamp != seen
        })
    }

    /// The sidecars that the table had when it was last loaded.
    pub(crate) fn sidecar_files(&self) -> Vec<PathBuf> {
        let sidecars = &lock(&self.state).sidecars;
        sidecars.iter().filter_map(|(path, stamp)| stamp.map(|_| path.clone())).collect()
    }

    /// Whether the table lacks a filter in memory that a later load might bring.
    pub(super) fn is_waiting(&self) -> bool {
        let state = lock(&self.state);
        state.is_unread() || state.waiting_for.is_some()
    }

    /// Whether loading the table might now give it a filter in memory.
    pub(crate) fn is_worth_loading(&self) -> bool {
        let state = lock(&self.state);
        state.is_unread() || state.waiting_for.is_some_and(|bytes| state.could_be(bytes))
    }
}

impl FilterState {
    fn could_be(&self, bytes: usize) -> bool {
        self.reservation.as_ref().is_some_and(|reservation| reservation.could_be(bytes))
    }

    fn is_unread(&self) -> bool {
        match self.unusable {
            None => self.last_load == 0,
            Some(Unusable::Unreadable(_)) => true,
            // The file may be another table's, and the right one may come back.
            Some(Unusable::Damaged(_)) => !self.accepted,
            Some(_) => false,
        }
    }
}
