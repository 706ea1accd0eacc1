//! Filters held in memory at the expense of a block cache.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::Mutex;

use super::ffi::lock;

/// A C++ `shared_ptr<Cache>`, which Rust sees only behind a pointer.
#[repr(C)]
pub(crate) struct BlockCache([u8; 0]);

unsafe extern "C" {
    safe fn sk_cache_identity(cache: &BlockCache) -> usize;
    safe fn sk_cache_capacity(cache: &BlockCache) -> usize;
    safe fn sk_cache_charge(cache: &BlockCache, bytes: usize) -> *mut c_void;
    fn sk_cache_release(charge: *mut c_void);
}

/// The bytes charged to each cache, by all databases. A charge keeps its cache, and so its address.
static CHARGED: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

/// The part of one cache that filters may pin: half, since indexes and data need the rest.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    cache: usize,
    bytes: usize,
}

impl Allowance {
    pub(crate) fn of(cache: &BlockCache) -> Self {
        Self { cache: sk_cache_identity(cache), bytes: sk_cache_capacity(cache) / 2 }
    }

    pub(crate) fn has_room_for(self, bytes: usize) -> bool {
        self.fits(&lock(&CHARGED), bytes)
    }

    fn fits(self, charged: &BTreeMap<usize, usize>, bytes: usize) -> bool {
        bytes <= self.bytes.saturating_sub(charged.get(&self.cache).copied().unwrap_or(0))
    }
}

/// Room that a cache has set aside, until this is dropped.
pub(crate) struct CacheCharge {
    placeholders: *mut c_void,
    cache: usize,
    bytes: usize,
}

// SAFETY: RocksDB's caches are thread-safe, and a charge is touched only when it is dropped.
unsafe impl Send for CacheCharge {}
// SAFETY: as above.
unsafe impl Sync for CacheCharge {}

impl CacheCharge {
    /// `None` if the cache has no room.
    pub(crate) fn new(cache: &BlockCache, bytes: usize) -> Option<Self> {
        let allowance = Allowance::of(cache);
        let mut charged = lock(&CHARGED);
        if !allowance.fits(&charged, bytes) {
            return None;
        }
        let placeholders = sk_cache_charge(cache, bytes);
        if placeholders.is_null() {
            return None;
        }
        *charged.entry(allowance.cache).or_default() += bytes;
        Some(Self { placeholders, cache: allowance.cache, bytes })
    }
}

impl Drop for CacheCharge {
    fn drop(&mut self) {
        let mut charged = lock(&CHARGED);
        match charged.remove(&self.cache).unwrap_or(0).saturating_sub(self.bytes) {
            0 => {}
            left => drop(charged.insert(self.cache, left)),
        }
        // SAFETY: the placeholders are ours alone.
        unsafe { sk_cache_release(self.placeholders) }
    }
}
