//! Charges the memory of pinned filters to a RocksDB block cache.
//!
//! The filters are not stored in the cache. Placeholder entries of the same total size are, so that
//! the cache's capacity covers the filters too.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::host::{BlockCache, Placeholders};
use crate::sync::lock;

/// The account of each block cache, by the cache's address. An account holds a reference to its
/// cache, so no other cache can be given that address.
static ACCOUNTS: Mutex<BTreeMap<usize, Account>> = Mutex::new(BTreeMap::new());

/// All that the databases of this process have charged to one cache.
struct Account {
    placeholders: Box<dyn Placeholders>,
    /// How many [`CacheCharge`]s refer to this account. It is removed with the last one.
    charges: usize,
    bytes: usize,
    /// The bytes that a cache with `strict_capacity_limit` accepted at the last [`renew`], if that
    /// was less than the filters take.
    room: Option<usize>,
}

impl Account {
    /// Filters may take half of a cache, since indexes and data need the rest.
    fn allowed(&self) -> usize {
        (self.placeholders.cache_capacity() / 2).min(self.room.unwrap_or(usize::MAX))
    }
}

/// Inserts placeholders again for any that the caches have evicted. Returns whether any had been
/// evicted.
pub fn renew() -> bool {
    let mut any_evicted = false;
    for account in lock(&ACCOUNTS).values_mut() {
        any_evicted |= account.placeholders.drop_evicted();
        account.room = None;
        let wanted = account.bytes.min(account.allowed());
        let charged = account.placeholders.resize(wanted);
        account.room = (charged < account.bytes).then_some(charged);
    }
    any_evicted
}

/// Whether filters take more of some block cache than it allows, as happens when its capacity is
/// lowered.
pub fn any_overdrawn() -> bool {
    lock(&ACCOUNTS).values().any(|account| account.bytes > account.allowed())
}

/// One filter's share of the memory that is charged to a block cache. Dropping it gives the memory
/// back.
pub struct CacheCharge {
    cache: usize,
    bytes: usize,
}

impl CacheCharge {
    /// A charge of no bytes.
    pub fn to(cache: &dyn BlockCache) -> Self {
        let open =
            || Account { placeholders: cache.new_placeholders(), charges: 0, bytes: 0, room: None };
        lock(&ACCOUNTS).entry(cache.id()).or_insert_with(open).charges += 1;
        Self { cache: cache.id(), bytes: 0 }
    }

    /// The cache's address, and the bytes that all filters together may take in it.
    pub fn allowance(&self) -> (usize, usize) {
        (self.cache, lock(&ACCOUNTS)[&self.cache].allowed())
    }

    /// Whether this charge is not empty, and filters take more of its cache than it allows.
    pub fn is_overdrawn(&self) -> bool {
        let account = &lock(&ACCOUNTS)[&self.cache];
        self.bytes > 0 && account.bytes > account.allowed()
    }

    /// Whether the cache's allowance has room for this charge at a size of `bytes`.
    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.fits(&lock(&ACCOUNTS)[&self.cache], bytes)
    }

    fn fits(&self, account: &Account, bytes: usize) -> bool {
        bytes <= self.bytes || bytes <= account.allowed().saturating_sub(account.bytes - self.bytes)
    }

    /// Changes the charge to `bytes`. Returns false, with nothing changed, if the cache has no
    /// room.
    pub fn resize(&mut self, bytes: usize) -> bool {
        let mut accounts = lock(&ACCOUNTS);
        let account = accounts.get_mut(&self.cache).expect("a charge keeps its account open");
        if !self.fits(account, bytes) {
            return false;
        }
        let total = account.bytes - self.bytes + bytes;
        if account.placeholders.resize(total) < total && bytes > self.bytes {
            account.placeholders.resize(account.bytes);
            return false;
        }
        (account.bytes, self.bytes) = (total, bytes);
        true
    }
}

impl Drop for CacheCharge {
    fn drop(&mut self) {
        self.resize(0);
        let mut accounts = lock(&ACCOUNTS);
        match accounts.get_mut(&self.cache) {
            Some(account) if account.charges > 1 => account.charges -= 1,
            _ => drop(accounts.remove(&self.cache)),
        }
    }
}
