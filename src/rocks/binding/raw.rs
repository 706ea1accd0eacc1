//! RocksDB's own objects, inside the crate's.

use rocksdb::{AsColumnFamilyRef, AsRawPtr, Options};

use crate::rocks::sys::{self, ColumnFamilyHandle, ColumnFamilyOptions};

/// The C API's options hold a C++ `Options` and nothing else.
pub(super) fn options(options: &Options) -> *mut sys::Options {
    // SAFETY: this only reads the pointer; each user of it states its own case.
    unsafe { options.as_raw_ptr() }.cast()
}

pub(super) fn family_options_mut(of: &mut Options) -> *mut ColumnFamilyOptions {
    // SAFETY: this only works out an address inside the options.
    unsafe { sys::sk_family_options(options(of)) }
}

pub(super) fn family_options(of: &Options) -> &ColumnFamilyOptions {
    // SAFETY: they are a part of the options, which nothing changes while they are borrowed.
    unsafe { &*sys::sk_family_options(options(of)) }
}

#[inline]
pub(super) fn handle(family: &impl AsColumnFamilyRef) -> &ColumnFamilyHandle {
    // SAFETY: the C API's handle starts with a pointer to RocksDB's, and the borrow keeps both alive.
    // Only the crate can make the pointer that this trait gives, and it trusts it in the same way.
    unsafe { family.inner().cast::<&ColumnFamilyHandle>().read() }
}
