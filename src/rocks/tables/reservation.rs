//! The memory that one table's filter has been granted.

use std::sync::atomic::Ordering;

use crate::rocks::sst::file::TableFacts;
use crate::rocks::tables::cache_charge::CacheCharge;
use crate::rocks::tables::limit::MemoryLimit;

/// Counts against a memory limit, a block cache, both or neither, until it is dropped.
#[derive(Default)]
pub(crate) struct MemoryReservation {
    limit: Option<MemoryLimit>,
    charge: Option<CacheCharge>,
    bytes: usize,
}

impl MemoryReservation {
    /// An empty room.
    pub(crate) fn for_table(facts: &TableFacts<'_>, limit: Option<&MemoryLimit>) -> Self {
        // A limit is the budget that the user chose, so it alone says whether the cache pays.
        let charged = limit.map_or(facts.filter_in_cache, |limit| limit.0.charged);
        let charge = facts.block_cache.filter(|_| charged).map(CacheCharge::to);
        Self { limit: limit.cloned(), charge, bytes: 0 }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// The cache that is charged, and how much of it filters may take.
    pub(crate) fn allowance(&self) -> Option<(usize, usize)> {
        self.charge.as_ref().map(CacheCharge::allowance)
    }

    fn within(&self, limit: &MemoryLimit, used: usize, bytes: usize) -> bool {
        bytes <= self.bytes || used - self.bytes + bytes <= limit.bytes()
    }

    pub(crate) fn could_be(&self, bytes: usize) -> bool {
        self.limit.as_ref().is_none_or(|limit| self.within(limit, limit.used(), bytes))
            && self.charge.as_ref().is_none_or(|charge| charge.could_be(bytes))
    }

    /// False, with nothing changed, if there is no room to grow. Shrinking always works.
    pub(crate) fn resize(&mut self, bytes: usize) -> bool {
        if !self.charge.as_mut().is_none_or(|charge| charge.resize(bytes)) {
            return false;
        }
        let granted = self.limit.as_ref().is_none_or(|limit| {
            let update =
                |used: usize| self.within(limit, used, bytes).then_some(used - self.bytes + bytes);
            limit.0.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, update).is_ok()
        });
        if granted {
            self.bytes = bytes;
        } else if let Some(charge) = &mut self.charge {
            charge.resize(self.bytes);
        }
        granted
    }
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}
