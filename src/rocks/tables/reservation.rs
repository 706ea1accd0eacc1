//! The memory that one table's filter has been granted.

use super::cache_charge::CacheCharge;
use crate::budget::limit::MemoryLimit;
use crate::rocks::sys::TableFacts;

/// Counts against a memory limit, a block cache, both or neither, until it is dropped.
pub(crate) struct MemoryReservation {
    limit: Option<MemoryLimit>,
    charge: Option<CacheCharge>,
    bytes: usize,
    shrunk: bool,
}

impl MemoryReservation {
    /// A reservation of no bytes.
    pub(crate) fn for_table(facts: &TableFacts<'_>, limit: Option<&MemoryLimit>) -> Self {
        // A limit is the budget that the user chose, so it alone says whether the cache pays.
        let charged = limit.map_or(facts.filter_in_cache, MemoryLimit::is_charged_to_cache);
        let charge = facts.block_cache.filter(|_| charged).map(CacheCharge::to);
        Self { limit: limit.cloned(), charge, bytes: 0, shrunk: false }
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// The cache that is charged, and how much of it filters may take.
    pub(crate) fn allowance(&self) -> Option<(usize, usize)> {
        self.charge.as_ref().map(CacheCharge::allowance)
    }

    pub(crate) fn could_be(&self, bytes: usize) -> bool {
        self.limit.as_ref().is_none_or(|limit| limit.has_room(self.bytes, bytes))
            && self.charge.as_ref().is_none_or(|charge| charge.could_be(bytes))
    }

    /// Says whether the filter would take more if it could.
    pub(crate) fn set_shrunk(&mut self, shrunk: bool) {
        if std::mem::replace(&mut self.shrunk, shrunk) != shrunk {
            self.limit.as_ref().inspect(|limit| limit.count_shrunk(shrunk));
        }
    }

    /// False, with nothing changed, if there is no room to grow. Shrinking always works.
    pub(crate) fn resize(&mut self, bytes: usize) -> bool {
        if !self.charge.as_mut().is_none_or(|charge| charge.resize(bytes)) {
            return false;
        }
        let granted = self.limit.as_ref().is_none_or(|limit| limit.exchange(self.bytes, bytes));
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
        self.set_shrunk(false);
    }
}
