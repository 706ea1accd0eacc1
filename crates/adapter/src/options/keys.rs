//! The user's comparator and prefix extractor.

use std::cmp::Ordering;
use std::ffi::c_int;
use std::sync::Arc;

use skipstone_engine::host::{self, CustomExtractor, Order, PrefixExtractor};

use crate::ffi::{Bytes, Owned, Text, opaque};

opaque!(Comparator, SharedExtractor, RetainedExtractor);

/// A comparator, and whether it is one of RocksDB's two built-in ones without timestamps.
#[repr(C)]
pub struct KeyOrder<'a> {
    comparator: &'a Comparator,
    bytewise: bool,
    reversed: bool,
}

unsafe extern "C" {
    /// Neither key has a timestamp.
    safe fn sk_compare(comparator: &Comparator, a: Bytes<'_>, b: Bytes<'_>) -> c_int;
    /// Leaves the name that a table records, and returns whether the extractor is one of RocksDB's own.
    safe fn sk_extractor_name(extractor: &SharedExtractor, name: &mut Text) -> bool;
    safe fn sk_extractor_retain(extractor: &SharedExtractor) -> Owned<RetainedExtractor>;
    /// Replaces `key` by its prefix. False if it has none.
    safe fn sk_extractor_prefix<'a>(extractor: &'a RetainedExtractor, key: &mut Bytes<'a>) -> bool;
}

impl KeyOrder<'_> {
    /// # Safety
    /// The result must not be used to compare keys once the comparator has been destroyed.
    pub unsafe fn to_order(&self) -> Order {
        match self {
            Self { bytewise: true, .. } => Order::Bytewise,
            Self { reversed: true, .. } => Order::Reversed,
            _ => Order::Custom(Arc::new(UsersComparator(self.comparator))),
        }
    }
}

struct UsersComparator(*const Comparator);

// SAFETY: RocksDB requires comparators to be thread-safe.
unsafe impl Send for UsersComparator {}
// SAFETY: as for `Send`.
unsafe impl Sync for UsersComparator {}

impl host::Comparator for UsersComparator {
    fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        // SAFETY: `to_order` requires the comparator to be alive.
        sk_compare(unsafe { &*self.0 }, Bytes::of(a), Bytes::of(b)).cmp(&0)
    }
}

/// `None` if there is no extractor, or Skipstone may not use it.
pub fn usable_extractor(
    extractor: Option<&SharedExtractor>,
    has_policy: bool,
) -> Option<PrefixExtractor> {
    let extractor = extractor?;
    let mut name = Text::default();
    let is_built_in = sk_extractor_name(extractor, &mut name);
    PrefixExtractor::if_usable(&name.bytes().text(), is_built_in, has_policy, || {
        Arc::new(sk_extractor_retain(extractor))
    })
}

impl CustomExtractor for Owned<RetainedExtractor> {
    fn prefix_of<'a>(&'a self, key: &'a [u8]) -> Option<&'a [u8]> {
        let mut key = Bytes::of(key);
        sk_extractor_prefix(self, &mut key).then(|| key.into_slice())
    }
}
