//! A column family's order of keys.

use std::cmp::Ordering;
use std::ptr::NonNull;

use crate::rocks::sys::{self, Bytes, Comparator};

pub(crate) const BYTEWISE_NAME: &str = "leveldb.BytewiseComparator";

/// Compares keys that have no timestamp.
#[derive(Clone, Copy)]
pub(crate) struct Order {
    /// `None` for bytewise order, which needs no call into C++.
    comparator: Option<NonNull<Comparator>>,
}

// SAFETY: RocksDB requires comparators to be thread-safe.
unsafe impl Send for Order {}
// SAFETY: as above.
unsafe impl Sync for Order {}

impl Order {
    pub(crate) const BYTEWISE: Self = Self { comparator: None };

    /// The order of one of RocksDB's built-in comparators.
    pub(crate) fn named(comparator: &str) -> Option<Self> {
        match comparator.trim_end_matches(".u64ts") {
            BYTEWISE_NAME => Some(Self::BYTEWISE),
            "rocksdb.ReverseBytewiseComparator" => {
                // SAFETY: RocksDB never frees its built-in comparators.
                Some(unsafe { Self::of(sys::sk_order_reversed()) })
            }
            _ => None,
        }
    }

    /// # Safety
    /// `comparator` must be alive whenever this order is used.
    #[inline]
    pub(crate) unsafe fn of(comparator: &Comparator) -> Self {
        // SAFETY: this compares only the address.
        let bytewise = unsafe { sys::sk_order_is_bytewise(comparator) };
        Self { comparator: (!bytewise).then(|| comparator.into()) }
    }

    #[inline]
    pub(crate) fn is_bytewise(self) -> bool {
        self.comparator.is_none()
    }

    pub(crate) fn compare(self, a: &[u8], b: &[u8]) -> Ordering {
        let Some(comparator) = self.comparator else { return a.cmp(b) };
        // SAFETY: the caller of `of` vouched for the comparator.
        unsafe { sys::sk_order_compare(comparator.as_ref(), Bytes::of(a), Bytes::of(b)) }.cmp(&0)
    }
}
