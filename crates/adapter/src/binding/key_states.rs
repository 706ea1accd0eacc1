//! Whether keys are present, deleted or were never stored.

use rocksdb::{AsColumnFamilyRef, DB};

use super::raw;
use crate::db::family::ColumnFamilyHandle;
use crate::ffi::{Bytes, Text, attempt};

unsafe extern "C" {
    /// Says of each key whether a memtable or a table has any entry for it. `keys` and `found` must each have
    /// `count` items, and the column family must have no timestamps.
    fn sk_find_entries(
        family: &ColumnFamilyHandle,
        keys: *const Bytes<'_>,
        count: usize,
        found: *mut bool,
        error: &mut Text,
    );
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyState {
    Present,
    /// Its tombstone or an older value is still stored, so every filter must pass it.
    Deleted,
    NeverStored,
}

/// The state of each key. It fails in a column family with timestamps.
pub fn key_states(
    db: &DB,
    family: &impl AsColumnFamilyRef,
    keys: &[&[u8]],
) -> Result<Vec<KeyState>, String> {
    let is_present = |key| Ok(db.get_pinned_cf(family, key)?.is_some());
    let present = keys.iter().map(is_present).collect::<Result<Vec<_>, rocksdb::Error>>()?;
    let (keys, mut stored) =
        (Vec::from_iter(keys.iter().map(|key| Bytes::of(key))), vec![false; keys.len()]);
    // SAFETY: both vectors have an item for each key. With timestamps, the first lookup would have failed.
    attempt(|error| unsafe {
        sk_find_entries(raw::handle(family), keys.as_ptr(), keys.len(), stored.as_mut_ptr(), error)
    })?;
    let state = |found| match found {
        (true, _) => KeyState::Present,
        (false, true) => KeyState::Deleted,
        (false, false) => KeyState::NeverStored,
    };
    Ok(present.into_iter().zip(stored).map(state).collect())
}
