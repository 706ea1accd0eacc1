//! Giving a column family's memtables their filters.

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rocksdb::Options;

use super::protocol::MemtableFilter;
use crate::filter::hash::KeyHash;
use crate::rocks::sys::{Bytes, raw_options};

/// A filter takes a 48th of its write buffer: 25 bits for each entry of 150 bytes.
const BUFFER_BYTES_PER_WORD: usize = 48 * 8;

/// Some users set a huge write buffer to mean "flush only when told".
const MOST_WORDS: usize = 1 << 25;

/// Mirrors `MemtableFacts` in memtable.cc.
#[repr(C)]
struct MemtableFacts {
    write_buffer_size: usize,
    timestamp_size: usize,
    skip_list: bool,
}

unsafe extern "C" {
    fn sk_memtable_facts(options: *const c_void) -> MemtableFacts;
    fn sk_filter_memtables(options: *mut c_void, source: *const c_void);
}

/// Sizes the filters of one column family's memtables.
pub(crate) struct MemtableSource {
    write_buffer_size: AtomicUsize,
}

impl MemtableSource {
    /// Has every memtable made with `options` keep a filter, or says why the gate cannot serve them.
    pub(crate) fn install(options: &mut Options) -> Result<Arc<Self>, &'static str> {
        // SAFETY: the options are alive.
        let facts = unsafe { sk_memtable_facts(raw_options(options)) };
        if !facts.skip_list {
            return Err("its memtable is not a skip list");
        }
        if facts.timestamp_size > 0 {
            // RocksDB checks a read's timestamp, and the gate cannot see it.
            return Err("its keys have timestamps");
        }
        let source = Arc::new(Self { write_buffer_size: facts.write_buffer_size.into() });
        // SAFETY: we have the options to ourselves, their memtable is a skip list, and the adapter
        // gives the source back through `skipstone_memtable_source_release`.
        unsafe { sk_filter_memtables(raw_options(options), Arc::into_raw(source.clone()).cast()) };
        Ok(source)
    }

    /// Follows a change that `set_options` made.
    pub(super) fn resize(&self, write_buffer_size: usize) {
        self.write_buffer_size.store(write_buffer_size, Ordering::Relaxed);
    }
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_memtable_new(source: &MemtableSource) -> *const MemtableFilter {
    let words = source.write_buffer_size.load(Ordering::Relaxed) / BUFFER_BYTES_PER_WORD;
    Arc::into_raw(Arc::new(MemtableFilter::new(words.min(MOST_WORDS))))
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_memtable_add(filter: &MemtableFilter, key: Bytes<'_>) {
    filter.add(KeyHash::of(key).0);
}

/// # Safety
/// `filter` must come from `skipstone_memtable_new`, and not be used again.
#[unsafe(no_mangle)]
unsafe extern "C" fn skipstone_memtable_release(filter: *const MemtableFilter) {
    // SAFETY: the caller vouches for the pointer.
    drop(unsafe { Arc::from_raw(filter) });
}

/// # Safety
/// `source` must come from `Arc::into_raw`, and not be used again.
#[unsafe(no_mangle)]
unsafe extern "C" fn skipstone_memtable_source_release(source: *const MemtableSource) {
    // SAFETY: the caller vouches for the pointer.
    drop(unsafe { Arc::from_raw(source) });
}
