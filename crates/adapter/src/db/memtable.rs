//! A memtable's calls from C++.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use skipstone_core::filter::hash::KeyHash;
use skipstone_core::filter::kernel::prefetch;
use skipstone_engine::gate::Gate;
use skipstone_engine::host::{Extractor, GateDecision};
use skipstone_engine::installation::Installation;
use skipstone_engine::memtable::MemtableFilter;
use skipstone_engine::sync::catch_panic;

use crate::ffi::Bytes;
use crate::options::keys::{SharedExtractor, usable_extractor};
use crate::table::read_context::GateState;

/// Room for 500 keys, in as much memory as an empty memtable has anyway.
const FIRST_WORDS: usize = 256;

/// The filter of one memtable's keys and their prefixes.
pub(super) struct MemtableKeys {
    pub(super) filter: Arc<MemtableFilter>,
    extractor: Option<Extractor>,
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_memtable_new(
    extractor: Option<&SharedExtractor>,
    has_policy: bool,
) -> Box<MemtableKeys> {
    let (name, extractor) =
        usable_extractor(extractor, has_policy).map(|it| (it.name, it.rule)).unzip();
    Box::new(MemtableKeys { filter: Arc::new(MemtableFilter::new(FIRST_WORDS, name)), extractor })
}

/// Whether the database was opened for writing, and so is no secondary.
#[unsafe(no_mangle)]
extern "C" fn skipstone_is_writable(installation: &Installation) -> bool {
    installation.catalog().writable.load(Ordering::Relaxed)
}

/// The hashes of a key that is being inserted, and of its prefix.
#[repr(C)]
struct EntryHashes {
    key: u64,
    prefix: u64,
    has_prefix: bool,
}

/// Also prefetches the filter's words for them.
#[unsafe(no_mangle)]
extern "C" fn skipstone_memtable_hash(
    keys: &MemtableKeys,
    key: Bytes<'_>,
    hashes: &mut EntryHashes,
) {
    let hash = |entry: &[u8]| {
        let hash = KeyHash::of(entry).0;
        prefetch(keys.filter.word_for(hash));
        hash
    };
    let prefix = keys.extractor.as_ref().and_then(|it| it.prefix_of(&key)).map(hash);
    *hashes =
        EntryHashes { key: hash(&key), prefix: prefix.unwrap_or(0), has_prefix: prefix.is_some() };
}

/// True if the filter must now grow. `alone` says that no other thread is writing to the memtable.
#[unsafe(no_mangle)]
extern "C" fn skipstone_memtable_add(
    keys: &MemtableKeys,
    hashes: &EntryHashes,
    alone: bool,
) -> bool {
    keys.filter.add(hashes.key, alone)
        | (hashes.has_prefix && keys.filter.add(hashes.prefix, alone))
}

/// Whether a lookup may leave the memtable unsearched.
#[unsafe(no_mangle)]
extern "C" fn skipstone_memtable_lacks(
    installation: &Installation,
    keys: &MemtableKeys,
    key: Bytes<'_>,
    gate: GateState<'_>,
) -> bool {
    let uses_filter = match gate.decision {
        GateDecision::Passed | GateDecision::ExpectHit => true,
        GateDecision::NotChecked => installation.gate().is_some_and(Gate::is_enabled),
        GateDecision::GateDisabled | GateDecision::Audit => false,
    };
    uses_filter
        && gate.answers().hash_for_memtable(&key).is_some_and(|hash| !keys.filter.may_hold(hash.0))
}

/// Returns the bytes that the filter grew by.
#[unsafe(no_mangle)]
extern "C" fn skipstone_memtable_grow(
    keys: &MemtableKeys,
    used: usize,
    write_buffer: usize,
) -> usize {
    catch_panic(0, || keys.filter.grow(used, write_buffer))
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_memtable_bytes(keys: &MemtableKeys) -> usize {
    keys.filter.memory_bytes()
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_memtable_free(_: Box<MemtableKeys>) {}
