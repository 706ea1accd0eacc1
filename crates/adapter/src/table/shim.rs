//! The table shim's calls from C++. Each passes its arguments on to the engine's [`TableShim`].

use std::ffi::c_int;

use skipstone_engine::catalog::Site;
use skipstone_engine::host::{
    Answer, Found, GateDecision, Placement, ScanMode, TableIteratorPlan, TableSource as _,
};
use skipstone_engine::installation::Installation;
use skipstone_engine::shim::{ReaderSetup, TableShim};
use skipstone_engine::sync::catch_panic;
use skipstone_engine::table::seek::Seek;

use super::file::{OpenTable, TableFile, table_failure};
use super::read_context::GateState;
use super::source::{Source, TableSource};
use crate::ffi::{Bytes, Owned, slice_from};
use crate::options::keys::{KeyOrder, SharedExtractor, usable_extractor};

/// A table that RocksDB has just opened.
#[repr(C)]
struct OpenedTable<'a> {
    path: Bytes<'a>,
    number: u64,
    family_id: usize,
    /// Negative if it is not known.
    level: c_int,
    file: &'a TableFile,
    order: KeyOrder<'a>,
    /// The extractor that the table was written with.
    extractor: Option<&'a SharedExtractor>,
    /// Empty unless the table's filter could not be located.
    failure: Bytes<'a>,
    comparator_may_alias: bool,
    has_timestamps: bool,
    whole_key_filtering: bool,
    pins_filter: bool,
}

/// [`Seek`], as C++ fills it in.
#[repr(C)]
pub(crate) struct RawSeek<'a> {
    target: Option<&'a Bytes<'a>>,
    lower_bound: Option<&'a Bytes<'a>>,
    upper_bound: Option<&'a Bytes<'a>>,
    backward: bool,
    prefix_same_as_start: bool,
}

impl<'a> From<&RawSeek<'a>> for Seek<'a> {
    #[inline]
    fn from(seek: &RawSeek<'a>) -> Self {
        let [target, lower_bound, upper_bound] =
            [seek.target, seek.lower_bound, seek.upper_bound].map(|key| key.map(|key| &**key));
        Self {
            target,
            lower_bound,
            upper_bound,
            backward: seek.backward,
            prefix_same_as_start: seek.prefix_same_as_start,
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_shim_new(
    installation: &Installation,
    table: &OpenedTable<'_>,
    source: Owned<TableSource>,
) -> Option<Box<TableShim>> {
    catch_panic(None, || {
        let source = Source::new(source);
        let setup = ReaderSetup {
            // SAFETY: the shim goes with RocksDB's reader of the table, which needs the comparator too.
            order: unsafe { table.order.to_order() },
            extractor: usable_extractor(table.extractor, source.options().has_policy),
            comparator_may_alias: table.comparator_may_alias,
            has_timestamps: table.has_timestamps,
            whole_key_filtering: table.whole_key_filtering,
            pins_filter: table.pins_filter,
            failure: (!table.failure.is_empty()).then(|| table_failure(table.failure.text())),
        };
        let site = Site {
            path: table.path.path(),
            number: table.number,
            family: table.family_id,
            level: table.level.try_into().ok(),
        };
        Some(Box::new(TableShim::open(
            installation,
            &site,
            &OpenTable::new(table.file, source),
            setup,
        )))
    })
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_shim_free(shim: Box<TableShim>) {
    // In a forked child, a thread that the child lacks may hold the catalog's lock.
    if shim.table().is_inherited() {
        return std::mem::forget(shim);
    }
    catch_panic((), || drop(shim));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_shim_placement(shim: &TableShim) -> Placement {
    shim.placement()
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_shim_uncharged_bytes(shim: &TableShim) -> usize {
    shim.table().uncharged_bytes()
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_shim_check_key(
    shim: &TableShim,
    key: Bytes<'_>,
    gate: GateState<'_>,
) -> Answer {
    catch_panic(Answer::Unknown, || shim.check_key(&key, gate.decision, &gate.answers()))
}

/// # Safety
/// `keys`, `places` and `answers` must each have `count` items.
#[unsafe(no_mangle)]
unsafe extern "C" fn skipstone_shim_check_keys(
    shim: &TableShim,
    keys: *const Bytes<'_>,
    places: *const usize,
    count: usize,
    gate: GateState<'_>,
    answers: *mut Answer,
) {
    debug_assert!(!answers.is_null());
    // SAFETY: this is the function's own precondition.
    let (keys, places, answers) = unsafe {
        (
            slice_from(keys, count),
            slice_from(places, count),
            std::slice::from_raw_parts_mut(answers, count),
        )
    };
    catch_panic((), || shim.check_keys(keys, places, gate.decision, &gate.answers(), answers));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_shim_record_lookup(
    shim: &TableShim,
    key: Bytes<'_>,
    answer: Answer,
    found: Found,
) -> bool {
    catch_panic(false, || shim.record_lookup(&key, answer, found))
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_shim_remember_absent(shim: &TableShim, key: Bytes<'_>) {
    catch_panic((), || shim.remember_absent(&key));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_shim_record_cache_failure(shim: &TableShim) {
    catch_panic((), || shim.record_cache_failure());
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_shim_plan_iterator(
    shim: &TableShim,
    mode: ScanMode,
    has_extractor: bool,
) -> TableIteratorPlan {
    shim.plan_iterator(mode, has_extractor)
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_shim_may_filter_seek(
    shim: &TableShim,
    key: Bytes<'_>,
    scan: &RawSeek<'_>,
    mode: ScanMode,
) -> bool {
    catch_panic(false, || shim.may_filter_by_prefix(&key, &scan.into(), mode))
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_shim_check_prefix(
    shim: &TableShim,
    key: Bytes<'_>,
    prefix: Bytes<'_>,
    decision: GateDecision,
) -> Answer {
    catch_panic(Answer::Unknown, || shim.check_prefix(&key, &prefix, decision))
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_shim_has_filter_in_memory(shim: &TableShim) -> bool {
    shim.has_filter_in_memory()
}

/// For a read that may do no I/O, and found no filter block in the cache.
#[unsafe(no_mangle)]
extern "C" fn skipstone_shim_record_uncached_filter(shim: &TableShim) {
    catch_panic((), || shim.note_miss());
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_shim_record_seek(shim: &TableShim, answer: Answer) {
    catch_panic((), || shim.record_prefix_seek(answer));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_shim_rules_out_range(shim: &TableShim, seek: &RawSeek<'_>) -> bool {
    catch_panic(false, || shim.rules_out_range(&seek.into()))
}
