//! A column family's order of keys.

use std::cmp::Ordering;
use std::ffi::{c_int, c_void};

use crate::rocks::sys::Bytes;

unsafe extern "C" {
    fn sk_order_is_bytewise(comparator: *const c_void) -> bool;
    safe fn sk_order_reversed() -> *const c_void;
    fn sk_order_compare(comparator: *const c_void, a: Bytes<'_>, b: Bytes<'_>) -> c_int;
}

pub(crate) const BYTEWISE_NAME: &str = "leveldb.BytewiseComparator";

/// Compares keys that have no timestamp.
#[derive(Clone, Copy)]
pub(crate) struct Order {
    /// Null for bytewise order, which needs no call into C++.
    comparator: *const c_void,
}

// SAFETY: RocksDB requires comparators to be thread-safe.
unsafe impl Send for Order {}
// SAFETY: as above.
unsafe impl Sync for Order {}

impl Order {
    pub(crate) const BYTEWISE: Self = Self { comparator: std::ptr::null() };

    /// The order of one of RocksDB's built-in comparators.
    pub(crate) fn named(comparator: &str) -> Option<Self> {
        match comparator.trim_end_matches(".u64ts") {
            BYTEWISE_NAME => Some(Self::BYTEWISE),
            "rocksdb.ReverseBytewiseComparator" => Some(Self { comparator: sk_order_reversed() }),
            _ => None,
        }
    }

    /// # Safety
    /// `comparator` must be a RocksDB comparator that is alive whenever this order is used.
    #[inline]
    pub(crate) unsafe fn of(comparator: *const c_void) -> Self {
        // SAFETY: this compares only the address.
        if unsafe { sk_order_is_bytewise(comparator) } {
            Self::BYTEWISE
        } else {
            Self { comparator }
        }
    }

    #[inline]
    pub(crate) fn is_bytewise(self) -> bool {
        self.comparator.is_null()
    }

    pub(crate) fn compare(self, a: &[u8], b: &[u8]) -> Ordering {
        if self.is_bytewise() {
            return a.cmp(b);
        }
        // SAFETY: the caller of `of` vouched for the comparator, and built-in ones never go.
        unsafe { sk_order_compare(self.comparator, Bytes::of(a), Bytes::of(b)) }.cmp(&0)
    }
}
