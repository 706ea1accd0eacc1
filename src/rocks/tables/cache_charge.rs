//! Filters held in memory at the expense of a block cache.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::rocks::sys::{self, SharedCache, lock};

/// The bytes charged to each cache, by all databases. A charge keeps its cache, and so its address.
static CHARGED: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

/// Memory that a cache has set aside, until this is dropped.
pub(crate) struct CacheCharge {
    placeholders: *mut sys::CacheCharge,
    bytes: usize,
}

// SAFETY: RocksDB's caches are thread-safe.
unsafe impl Send for CacheCharge {}

impl CacheCharge {
    /// A charge of no bytes.
    pub(crate) fn to(cache: &SharedCache) -> Self {
        // SAFETY: the cache is alive, and the charge takes its own reference to it.
        Self { placeholders: unsafe { sys::sk_charge_new(cache) }, bytes: 0 }
    }

    /// The cache's address, and the part of it that filters may pin: half, since indexes and data
    /// need the rest.
    pub(crate) fn allowance(&self) -> (usize, usize) {
        // SAFETY: the placeholders live as long as `self`.
        unsafe {
            (
                sys::sk_charge_cache_address(self.placeholders),
                sys::sk_charge_cache_capacity(self.placeholders) / 2,
            )
        }
    }

    pub(crate) fn could_be(&self, bytes: usize) -> bool {
        self.fits(&lock(&CHARGED), bytes)
    }

    fn fits(&self, charged: &BTreeMap<usize, usize>, bytes: usize) -> bool {
        let (cache, allowed) = self.allowance();
        let others = charged.get(&cache).map_or(0, |all| all - self.bytes);
        bytes <= self.bytes || bytes <= allowed.saturating_sub(others)
    }

    /// False, with nothing changed, if the cache has no room to grow.
    pub(crate) fn resize(&mut self, bytes: usize) -> bool {
        let mut charged = lock(&CHARGED);
        // SAFETY: the placeholders are ours alone.
        let set = |bytes: usize| unsafe { sys::sk_charge_set(self.placeholders, bytes) };
        if !self.fits(&charged, bytes) {
            return false;
        }
        if !set(bytes) && bytes > self.bytes {
            set(self.bytes);
            return false;
        }
        let cache = self.allowance().0;
        let all = charged.remove(&cache).unwrap_or(0) - self.bytes + bytes;
        if all > 0 {
            charged.insert(cache, all);
        }
        self.bytes = bytes;
        true
    }
}

impl Drop for CacheCharge {
    fn drop(&mut self) {
        self.resize(0);
        // SAFETY: the placeholders are ours alone.
        unsafe { sys::sk_charge_free(self.placeholders) }
    }
}
