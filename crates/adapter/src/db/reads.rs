//! Reads on their way into RocksDB. The interceptor's C++ and the methods of `skipstone::Db` both come
//! through here.

use std::convert::Infallible;
use std::ffi::c_void;

use skipstone_engine::gate::{Gate, GateAnswers};
use skipstone_engine::host::{IteratorPlan, ReadKind};
use skipstone_engine::installation::Installation;
use skipstone_engine::sync::catch_panic;

use super::family::{ColumnFamilyData, ColumnFamilyHandle, DBImpl};
use crate::ffi::{Bytes, slice_from};
use crate::table::read_context::with_gate_state;
use crate::table::shim::RawSeek;

type Read<T, E> = Result<Option<T>, E>;

/// Calls `read` unless the key is surely absent.
#[inline]
pub fn get<T, E>(
    gate: &Gate,
    kind: ReadKind,
    family: &ColumnFamilyData,
    key: &[u8],
    read: impl FnOnce() -> Read<T, E>,
) -> Read<T, E> {
    gate.get(kind, family, key, |decision, answers| with_gate_state(decision, answers, read))
}

/// Calls `read` with the places of the keys that may be present, and perhaps again with them all.
pub fn get_each<'f, T, E>(
    gate: &Gate,
    kind: ReadKind,
    family_of: impl Fn(usize) -> &'f ColumnFamilyData,
    keys: &[impl AsRef<[u8]>],
    read: impl Fn(&[usize]) -> Vec<Read<T, E>>,
) -> Vec<Read<T, E>> {
    gate.get_each(kind, family_of, keys, |decision, answers, places| {
        with_gate_state(decision, answers, || read(places))
    })
}

/// Calls `ask_rocksdb` unless the key is surely absent.
pub fn key_may_exist(
    gate: &Gate,
    family: &ColumnFamilyData,
    key: &[u8],
    ask_rocksdb: impl FnOnce() -> bool,
) -> bool {
    gate.key_may_exist(family, key, |decision, answers| {
        with_gate_state(decision, answers, ask_rocksdb)
    })
    .unwrap_or(false)
}

/// Returns false after a panic, and the C++ then makes the read itself.
#[inline]
fn with_gate(installation: &Installation, ask: impl FnOnce(&Gate)) -> bool {
    catch_panic(false, || installation.gate().map(ask).is_some())
}

/// What the C++ must still do about a lookup.
#[repr(C)]
enum NextStep {
    Nothing,
    /// Read the key, since the gate has failed.
    Read,
    /// Read the key with `GateDecision::ExpectHit`, and call `skipstone_gate_missed` if it is not found.
    /// That is faster than a call of `read` from here, which deepens the stack.
    ReadExpectingHit,
}

/// `read` is given `state`, and says whether it found the key.
#[unsafe(no_mangle)]
extern "C" fn skipstone_gate_get(
    installation: &Installation,
    kind: ReadKind,
    family: &ColumnFamilyData,
    key: Bytes<'_>,
    read: extern "C" fn(*mut c_void, &mut bool),
    state: *mut c_void,
) -> NextStep {
    let read = |decision, answers: &GateAnswers<'_>| {
        let mut found = false;
        with_gate_state(decision, answers, || read(state, &mut found));
        Ok::<_, Infallible>(found.then_some(()))
    };
    let ask = |gate: &Gate| match gate.get_unless_expecting_hit(kind, family, &key, read) {
        Ok(_) => NextStep::Nothing,
        Err(_) => NextStep::ReadExpectingHit,
    };
    catch_panic(None, || installation.gate().map(ask)).unwrap_or(NextStep::Read)
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_gate_missed(
    installation: &Installation,
    kind: ReadKind,
    family: &ColumnFamilyData,
) {
    with_gate(installation, |gate| gate.record_unchecked_miss(kind, family));
}

/// `read` is given `state` and the places of some keys, and says of each whether it found it.
///
/// # Safety
/// `handles` and `keys` must each have `count` items.
#[unsafe(no_mangle)]
unsafe extern "C" fn skipstone_gate_get_each(
    installation: &Installation,
    kind: ReadKind,
    handles: *const &ColumnFamilyHandle,
    keys: *const Bytes<'_>,
    count: usize,
    read: extern "C" fn(*mut c_void, *const usize, usize, *mut bool),
    state: *mut c_void,
) -> bool {
    // SAFETY: this is the function's own precondition.
    let (handles, keys) = unsafe { (slice_from(handles, count), slice_from(keys, count)) };
    let read = |places: &[usize]| {
        let mut found = vec![false; places.len()];
        read(state, places.as_ptr(), places.len(), found.as_mut_ptr());
        found.into_iter().map(|found| Ok::<_, Infallible>(found.then_some(()))).collect()
    };
    // Asking a handle is a call into RocksDB, and most batches have only one handle.
    let first = handles.first().map(|&handle| (handle, handle.family()));
    let family_of = |place: usize| match first {
        Some((handle, family)) if std::ptr::eq(handle, handles[place]) => family,
        _ => handles[place].family(),
    };
    with_gate(installation, |gate| drop(get_each(gate, kind, family_of, keys, read)))
}

/// For an iterator that is about to be made.
#[unsafe(no_mangle)]
extern "C" fn skipstone_gate_plan_iterator(
    installation: &Installation,
    family: &ColumnFamilyData,
    prefix_same_as_start: bool,
    bounded: bool,
) -> IteratorPlan {
    let plan = |gate: &Gate| gate.plan_iterator(family, prefix_same_as_start, bounded);
    catch_panic(None, || installation.gate().map(plan)).unwrap_or(IteratorPlan::Unwrapped)
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_gate_rules_out_seek(
    installation: &Installation,
    db: &DBImpl,
    family: &ColumnFamilyData,
    seek: &RawSeek<'_>,
    made_after: u64,
) -> bool {
    let rules_out = |gate: &Gate| {
        gate.rules_out_seek(family, &seek.into(), made_after, &family.memtable_search(db))
    };
    catch_panic(false, || installation.gate().is_some_and(rules_out))
}
