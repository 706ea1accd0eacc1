//! Bringing a table's filter into memory, at the size that there is room for.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, PoisonError};

use super::table::{FilterState, Table};
use crate::budget::fit::Size;
use crate::rocks::maintenance::sidecars::Stamp;
use crate::rocks::sst::file::{FilterForm, TableFile, TableSource};
use crate::rocks::sst::filter::TableFilter;
use crate::rocks::sst::sidecar::Sidecar;
use crate::rocks::sys::lock;
use crate::rocks::tables::limit::MemoryLimit;
use crate::rocks::tables::reservation::MemoryReservation;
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

impl Table {
    /// Reads the filter, from a sidecar if there is a valid one.
    pub(crate) fn load(&self, file: Result<&TableFile, Unusable>) {
        match file {
            Ok(file) => {
                if !self.is_closed() && self.source.read().is_ok_and(|source| source.is_none()) {
                    *self.source.write().unwrap_or_else(PoisonError::into_inner) =
                        Some(TableSource::of(file));
                }
                self.load_from(file, 0);
            }
            Err(reason) => self.report(reason),
        }
    }

    /// Opens the table's file again. The table cannot close until `work` returns, so long work must
    /// keep asking [`is_closed`](Self::is_closed). `None` if it has closed, or was never readable.
    pub(crate) fn with_file<T>(
        &self,
        work: impl FnOnce(&TableFile) -> T,
    ) -> Option<Result<T, Unusable>> {
        let source = self.source.read().unwrap_or_else(PoisonError::into_inner);
        Some(source.as_ref()?.open(&self.path).map(|file| work(&file)))
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Acquire)
    }

    /// Lets go of everything that belongs to the database.
    pub(crate) fn close(&self) {
        self.closed.store(true, Ordering::Release);
        *self.source.write().unwrap_or_else(PoisonError::into_inner) = None;
        self.give_up_filter();
    }

    pub(super) fn give_up_filter(&self) {
        let mut condition = lock(&self.condition);
        self.filter.store(None);
        (condition.room, condition.sizes) = (None, Vec::new());
        self.limit.as_ref().inspect(|limit| limit.disturb());
    }

    /// Takes the first size from `step` on that there is room for.
    fn load_from(&self, file: &TableFile, step: usize) {
        let _alone = lock(&self.loading);
        let facts = file.facts();
        let mut condition = lock(&self.condition);
        if self.is_closed() || self.is_distrusted() {
            return;
        }
        condition
            .room
            .get_or_insert_with(|| MemoryReservation::for_table(&facts, self.limit.as_ref()));
        (condition.keys, condition.known_keyless) = (facts.filter_entries(), !facts.has_keys());
        condition.waiting_for = None;
        if self.filter.load().is_none() {
            condition.filter_bytes = facts.filter_bytes;
        }
        drop(condition);
        if !facts.has_keys() {
            return;
        }
        let _turn = self.limit.as_ref().map(MemoryLimit::turn_to_read);
        let from_sidecar = self.read_sidecar(file);
        let in_sidecar = from_sidecar.is_some();
        let outcome = match from_sidecar.map_or_else(|| self.read_own(file), Reading::Ready) {
            Reading::Ready(filter) => {
                let bytes =
                    if in_sidecar { filter.memory_bytes() as u64 } else { facts.filter_bytes };
                self.hold(filter, step, in_sidecar, bytes)
            }
            // Whatever went wrong, a filter that is already in memory is still true of the table.
            _ if self.filter.load().is_some() => None,
            Reading::LeftToCache => {
                lock(&self.condition).left_to_cache = true;
                None
            }
            Reading::Failed(reason) => Some(reason),
        };
        if let Some(reason) = outcome {
            self.report(reason);
        }
    }

    /// Without a limit, a filter is held whole or not at all. Notes the size if it must wait.
    fn has_room_for(&self, bytes: usize) -> bool {
        let mut condition = lock(&self.condition);
        let fits = self.limit.is_some()
            || condition.room.as_ref().is_some_and(|room| room.could_be(bytes));
        if !fits {
            condition.waiting_for = Some(bytes);
        }
        fits
    }

    /// With no gate to keep it, a pinned filter would be read whole each time RocksDB reopens the
    /// table, where the block cache would have kept the parts in use.
    fn belongs_in_cache(&self, file: &TableFile) -> bool {
        let facts = file.facts();
        self.reopens && self.limit.is_none() && facts.filter_in_cache && facts.block_cache.is_some()
    }

    fn read_sidecar(&self, file: &TableFile) -> Option<TableFilter> {
        let sidecar = Sidecar::of(&self.path, file)?;
        let stamp = Stamp::of(&sidecar.path);
        let wanted =
            !(self.belongs_in_cache(file) && file.facts().filter_form == FilterForm::Partitioned);
        let read = (stamp.is_some() && wanted).then(|| sidecar.read()).flatten();
        let flaw = read.as_ref().and_then(|read| read.as_ref().err()).cloned();
        if let Some(flaw) = &flaw {
            tracing::warn!(sidecar = ?sidecar.path, cause = flaw.cause(), "a sidecar is ignored");
        }
        let mut condition = lock(&self.condition);
        (condition.sidecar, condition.sidecar_flaw) = (Some((sidecar.path, stamp)), flaw);
        drop(condition);
        let filter = TableFilter::from(read?.ok()?);
        self.has_room_for(filter.memory_bytes()).then_some(filter)
    }

    fn read_own(&self, file: &TableFile) -> Reading {
        let facts = file.facts();
        if let Err(reason) = facts.check_filter_form() {
            let sidecar_waits = lock(&self.condition).waiting_for.is_some();
            return Reading::Failed(if sidecar_waits { Unusable::NoRoom } else { reason });
        }
        if self.belongs_in_cache(file) || !self.has_room_for(facts.filter_bytes as usize) {
            return Reading::LeftToCache;
        }
        TableFilter::read(file).map_or_else(Reading::Failed, Reading::Ready)
    }

    /// Returns what is wrong with the filter that the table now has.
    fn hold(
        &self,
        full: TableFilter,
        first_step: usize,
        in_sidecar: bool,
        bytes: u64,
    ) -> Option<Unusable> {
        let whole = Size { bytes: full.memory_bytes(), rate: 0.0 };
        let sizes = if self.limit.is_some() { full.sizes() } else { vec![whole] };
        let flaw = full.flaw().cloned();
        let mut guard = lock(&self.condition);
        let condition: &mut FilterState = &mut guard;
        // The room is gone if the table was closed or distrusted in the meantime.
        let room = condition.room.as_mut()?;
        let step = (first_step..sizes.len()).find(|&step| room.resize(sizes[step].bytes));
        if step.is_none() && self.limit.is_none() {
            // Another table took the room in the block cache first.
            condition.waiting_for = Some(whole.bytes);
            condition.left_to_cache |= !in_sidecar && room.bytes() == 0;
            return (room.bytes() == 0 && in_sidecar).then_some(Unusable::NoRoom);
        }
        if step.is_none() {
            room.resize(0);
        }
        self.filter.store(
            step.map(|step| Arc::new(if step == 0 { full } else { full.shrunk(step as u8) })),
        );
        (condition.step, condition.sizes) = (step.unwrap_or(sizes.len()), sizes);
        (condition.filter_bytes, condition.in_sidecar) = (bytes, in_sidecar);
        (condition.left_to_cache, condition.unusable) = (false, None);
        step.map_or(Some(Unusable::NoRoom), |_| flaw)
    }

    pub(crate) fn claim(&self) -> Claim {
        let condition = lock(&self.condition);
        let allowance = condition.room.as_ref().and_then(MemoryReservation::allowance);
        Claim { sizes: condition.sizes.clone(), step: condition.step, allowance }
    }

    /// Shrinks the filter in memory, or regrows it from disk, to one of its [`Claim::sizes`].
    pub(crate) fn resize(&self, step: usize) {
        let mut guard = lock(&self.condition);
        let FilterState { room: Some(room), sizes, step: now, .. } = &mut *guard else { return };
        if step < *now {
            if sizes.get(step).is_some_and(|size| room.could_be(size.bytes)) {
                drop(guard);
                self.with_file(|file| self.load_from(file, step));
            }
        } else if step > *now {
            let filter = self.filter.load_full().filter(|_| step < sizes.len());
            let smaller = filter.map(|filter| Arc::new(filter.shrunk((step - *now) as u8)));
            room.resize(smaller.as_ref().map_or(0, |filter| filter.memory_bytes()));
            *now = step.min(sizes.len());
            if smaller.is_none() {
                guard.unusable.get_or_insert(Unusable::NoRoom);
            }
            self.filter.store(smaller);
        }
    }

    /// Loads the table again if its sidecar is new or has been replaced, and says whether it did.
    pub(crate) fn take_up_sidecar(&self) -> bool {
        let Some((path, seen)) = lock(&self.condition).sidecar.clone() else { return false };
        let is_new = Stamp::of(&path).is_some_and(|stamp| Some(stamp) != seen);
        if is_new {
            self.with_file(|file| self.load_from(file, 0));
            self.limit.as_ref().inspect(|limit| limit.disturb());
        }
        is_new
    }

    /// The table's sidecar, if it had one when it was last loaded.
    pub(crate) fn sidecar_file(&self) -> Option<PathBuf> {
        lock(&self.condition).sidecar.clone().and_then(|(path, stamp)| stamp.map(|_| path))
    }

    /// Whether loading the table again might now give it a filter in memory.
    pub(crate) fn is_worth_reloading(&self) -> bool {
        let condition = lock(&self.condition);
        let room_came = condition.waiting_for.zip(condition.room.as_ref());
        matches!(condition.unusable, Some(Unusable::Unreadable(_)))
            || room_came.is_some_and(|(bytes, room)| room.could_be(bytes))
    }
}
