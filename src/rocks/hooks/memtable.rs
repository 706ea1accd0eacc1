//! A memtable's calls from C++.

use std::sync::Arc;

use crate::filter::hash::KeyHash;
use crate::rocks::gate::memtable::MemtableFilter;
use crate::rocks::gate::passage::Passage;
use crate::rocks::sys::{Bytes, SliceTransform, shield};

/// Room for 500 keys, in as much memory as an empty memtable has anyway.
const FIRST_WORDS: usize = 256;

#[unsafe(no_mangle)]
extern "C" fn skipstone_memtable_new(extractor: Option<&SliceTransform>) -> *const MemtableFilter {
    Arc::into_raw(Arc::new(MemtableFilter::new(FIRST_WORDS, extractor.map(SliceTransform::name))))
}

/// True if the filter must now grow. `alone` says that no other thread is writing to the memtable.
#[unsafe(no_mangle)]
extern "C" fn skipstone_memtable_add(
    filter: &MemtableFilter,
    entry: Bytes<'_>,
    alone: bool,
) -> bool {
    filter.add(KeyHash::of(entry).0, alone)
}

/// Whether a lookup may leave the memtable unsearched.
#[unsafe(no_mangle)]
extern "C" fn skipstone_memtable_lacks(filter: &MemtableFilter, key: Bytes<'_>) -> bool {
    Passage::current() == Passage::Granted && !filter.may_hold(KeyHash::of(key).0)
}

/// Returns the bytes that it grew by.
#[unsafe(no_mangle)]
extern "C" fn skipstone_memtable_grow(
    filter: &MemtableFilter,
    used: usize,
    write_buffer: usize,
) -> usize {
    shield(0, || filter.grow(used, write_buffer))
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_memtable_bytes(filter: &MemtableFilter) -> usize {
    filter.memory_bytes()
}

/// # Safety
/// `filter` must come from `skipstone_memtable_new`, and not be used again.
#[unsafe(no_mangle)]
unsafe extern "C" fn skipstone_memtable_release(filter: *const MemtableFilter) {
    // SAFETY: the caller vouches for the pointer.
    drop(unsafe { Arc::from_raw(filter) });
}
