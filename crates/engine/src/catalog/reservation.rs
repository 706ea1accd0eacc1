//! The memory reserved for one table's filter, in a memory limit and in a block cache.

use skipstone_core::budget::limit::MemoryLimit;

use super::cache_charge::CacheCharge;
use crate::host::{FilterForm, TableFile};

/// Whether RocksDB would keep the table's filter in the block cache. It always keeps partitions there.
pub fn is_kept_in_cache(file: &dyn TableFile) -> bool {
    file.source().options().cache_filters
        || file.properties().filter_form == FilterForm::Partitioned
}

/// Whether RocksDB would keep the table's filter in a block cache, and has one.
pub(super) fn has_cached_filter(file: &dyn TableFile) -> bool {
    is_kept_in_cache(file) && file.source().options().block_cache.is_some()
}

/// Whether lookups may load the table's own filter into the block cache. In a strict cache, a block that
/// is in use can fail another thread's read, so there the user must have asked for filters.
pub(super) fn cache_may_load(file: &dyn TableFile) -> bool {
    let options = file.source().options();
    options
        .block_cache
        .as_ref()
        .is_some_and(|cache| options.has_policy || !cache.has_strict_limit())
}

/// Memory reserved for one filter until this is dropped. Depending on the options, it counts
/// against a memory limit, a block cache, both or neither.
pub struct MemoryReservation {
    limit: Option<MemoryLimit>,
    charge: Option<CacheCharge>,
    bytes: usize,
    shrunk: bool,
}

impl MemoryReservation {
    /// A reservation of no bytes.
    pub fn for_table(file: &dyn TableFile, limit: Option<&MemoryLimit>) -> Self {
        // With a memory limit, the user has said whether filters are charged to the block cache.
        // Without one, they are charged if RocksDB would have kept them there.
        let charged = limit.map_or(is_kept_in_cache(file), MemoryLimit::is_charged_to_cache);
        let charge =
            file.source().options().block_cache.as_deref().filter(|_| charged).map(CacheCharge::to);
        Self { limit: limit.cloned(), charge, bytes: 0, shrunk: false }
    }

    /// Counts the reservation against a limit that has just been set, unless it has one.
    pub fn come_under(&mut self, limit: &MemoryLimit) {
        if self.limit.is_none() {
            limit.take_over(self.bytes);
            if self.shrunk {
                limit.count_shrunk(true);
            }
            self.limit = Some(limit.clone());
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The address of the block cache that is charged, and the bytes that all filters may take in
    /// it.
    pub fn allowance(&self) -> Option<(usize, usize)> {
        self.charge.as_ref().map(CacheCharge::allowance)
    }

    /// Whether this is charged to a block cache in which filters take more than it allows.
    pub fn is_overdrawn(&self) -> bool {
        self.charge.as_ref().is_some_and(CacheCharge::is_overdrawn)
    }

    /// Whether there is room to [`resize`](Self::resize) the reservation to `bytes`.
    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.limit.as_ref().is_none_or(|limit| limit.has_room(self.bytes, bytes))
            && self.charge.as_ref().is_none_or(|charge| charge.has_room_for(bytes))
    }

    /// Records whether the filter is below its full size, and so should grow when there is room.
    pub fn set_shrunk(&mut self, shrunk: bool) {
        if std::mem::replace(&mut self.shrunk, shrunk) != shrunk {
            self.limit.as_ref().inspect(|limit| limit.count_shrunk(shrunk));
        }
    }

    /// Changes the reservation to `bytes`. Returns false, with nothing changed, if there is no
    /// room. Shrinking always succeeds.
    pub fn resize(&mut self, bytes: usize) -> bool {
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
