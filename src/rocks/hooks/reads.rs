//! The layer's calls from C++: every read on its way into RocksDB.

use std::convert::Infallible;
use std::ffi::c_void;

use crate::rocks::gate::passage::Passage;
use crate::rocks::gate::state::Gate;
use crate::rocks::installation::Installation;
use crate::rocks::sys::{
    Bytes, ColumnFamilyData, ColumnFamilyHandle, IteratorPlan, ReadKind, Seek, items, shield,
};

/// Returns false, and the adapter reads for itself, if the read has been past the gate already.
#[inline]
fn ask_once(installation: &Installation, ask: impl FnOnce(&Gate)) -> bool {
    let gate = installation.gate().filter(|_| Passage::current() == Passage::None);
    shield(false, || gate.map(ask).is_some())
}

/// Calls `read` unless the key is surely absent. That says whether it found the key.
#[unsafe(no_mangle)]
extern "C" fn skipstone_gate_get(
    installation: &Installation,
    kind: ReadKind,
    handle: &ColumnFamilyHandle,
    key: Bytes<'_>,
    read: extern "C" fn(*mut c_void, &mut bool),
    state: *mut c_void,
) -> bool {
    ask_once(installation, |gate| {
        let Ok(_) = gate.get(kind, handle.family(), key.get(), || {
            let mut found = false;
            read(state, &mut found);
            Ok::<_, Infallible>(found.then_some(()))
        });
    })
}

/// Calls `read` with the places of the keys that may be present, and perhaps again with them all.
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
    // SAFETY: the caller vouches for both arrays.
    let (handles, keys) = unsafe { (items(handles, count), items(keys, count)) };
    let read = |places: &[usize]| {
        let mut found = vec![false; places.len()];
        read(state, places.as_ptr(), places.len(), found.as_mut_ptr());
        found.into_iter().map(|found| Ok::<_, Infallible>(found.then_some(()))).collect()
    };
    ask_once(installation, |gate| {
        drop(gate.get_each(kind, |place| handles[place].family(), keys, read))
    })
}

/// For an iterator that is about to be made.
#[unsafe(no_mangle)]
extern "C" fn skipstone_gate_iterator(
    installation: &Installation,
    family: &ColumnFamilyData,
    prefix_same_as_start: bool,
    bounded: bool,
) -> IteratorPlan {
    let plan = |gate: &Gate| gate.plan_iterator(family, prefix_same_as_start, bounded);
    shield(None, || installation.gate().map(plan)).unwrap_or(IteratorPlan::LeaveAlone)
}

/// Whether the seek surely finds nothing.
#[unsafe(no_mangle)]
extern "C" fn skipstone_gate_seek(
    installation: &Installation,
    family: &ColumnFamilyData,
    seek: &Seek<'_>,
    made_after: u64,
) -> bool {
    let rules_out = |gate: &Gate| gate.rules_out_seek(family, seek, made_after);
    shield(false, || installation.gate().is_some_and(rules_out))
}
