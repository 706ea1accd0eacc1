//! Changing the size of a filter that has been loaded, to suit a memory limit or a block cache.

use std::sync::Arc;

use skipstone_core::budget::fit::Size;
use skipstone_core::budget::limit::MemoryLimit;
use skipstone_core::stats::Unusable;

use super::filter_state::FilterState;
use super::reservation::MemoryReservation;
use super::table::Table;
use crate::sync::lock;

/// What a table asks of a memory limit.
pub struct Claim {
    /// The sizes that its filter can have, largest first.
    pub sizes: Vec<Size>,
    /// The index of the present size. One past the last means that the filter is not in memory.
    pub step: usize,
    /// The block cache that is charged for it, and the bytes that filters may take there.
    pub allowance: Option<(usize, usize)>,
}

impl Table {
    pub fn claim(&self) -> Claim {
        let state = lock(&self.state);
        let allowance = state.reservation.as_ref().and_then(MemoryReservation::allowance);
        let (sizes, step) = state.filter.sizes();
        Claim { sizes: sizes.to_vec(), step, allowance }
    }

    /// Puts a filter that is already in memory under a limit that has just been set.
    pub(super) fn come_under(&self, limit: &MemoryLimit) {
        let state = &mut *lock(&self.state);
        let Some(reservation) = state.record.as_mut().and_then(|it| it.reservation.as_mut()) else {
            return;
        };
        reservation.come_under(limit);
        if let (FilterState::Resident(loaded), Some(filter)) =
            (&mut state.filter, &*self.filter.load())
            && loaded.step == 0
        {
            loaded.sizes = filter.sizes();
        }
    }

    /// Shrinks the filter in memory, or regrows it from disk, to one of its [`Claim::sizes`].
    pub(super) fn resize(&self, step: usize) {
        let state = lock(&self.state);
        let (sizes, now) = state.filter.sizes();
        let (sizes, old) = (sizes.to_vec(), self.filter.load_full());
        let has_room = sizes.get(step).is_some_and(|size| state.has_room_for(size.bytes));
        drop(state);
        if step < now && has_room {
            self.reload(step);
        } else if let Some(old) = old.filter(|_| step > now) {
            let smaller = (step < sizes.len()).then(|| Arc::new(old.shrunk((step - now) as u8)));
            let state = &mut *lock(&self.state);
            if self.filter.load().as_ref().is_some_and(|it| Arc::ptr_eq(it, &old)) {
                state.filter = match smaller {
                    Some(_) => FilterState::resident(sizes, step, state.filter.problem().cloned()),
                    None => FilterState::evicted(sizes),
                };
                self.replace_filter(state, smaller, true);
            }
        }
    }

    /// Gives up the filter if its block cache no longer has room for it. Returns whether it did.
    pub(super) fn evict_if_overdrawn(&self) -> bool {
        if self.is_on_demand() {
            let overdrawn =
                lock(&self.state).reservation.as_ref().is_some_and(|it| it.is_overdrawn());
            return overdrawn && self.make_cold();
        }
        let state = &mut *lock(&self.state);
        let Some(reservation) = state.reservation.as_ref().filter(|it| it.is_overdrawn()) else {
            return false;
        };
        (state.waiting_for, state.filter) =
            (Some(reservation.bytes()), FilterState::unusable(Unusable::NoRoom));
        self.replace_filter(state, None, false)
    }
}
