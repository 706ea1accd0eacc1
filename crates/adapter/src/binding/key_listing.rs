//! The live keys of a column family.

use std::collections::HashMap;
use std::path::Path;

use xxhash_rust::xxh3::xxh3_128;

use super::raw;
use super::reading::{ReadingPlan, read_options};
use crate::db::family::ColumnFamilyHandle;
use crate::ffi::{Bytes, Sink, Text, attempt, with_sink};
use skipstone_core::Error;

/// One version of a key, in a memtable or a table.
#[repr(C)]
struct Entry<'a> {
    key: Bytes<'a>,
    sequence: u64,
    is_tombstone: bool,
}

unsafe extern "C" {
    /// Gives every entry of a read-only database's column family, in no order. Fails at a range deletion.
    safe fn sk_walk_entries(
        family: &ColumnFamilyHandle,
        entries: &Sink<Entry<'_>>,
        error: &mut Text,
    );
}

/// With no order of keys to go by, this many are told apart at a time, in about 300 MB.
const KEYS_A_PASS: u64 = 6_000_000;

/// Opens the database read-only.
pub fn for_each_key<E: From<Error>>(
    path: &Path,
    family: &str,
    visit: &mut dyn FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let cannot_read = |cause: rocksdb::Error| Error::unreadable(path, cause);
    // A scan needs no filter, and one index at a time.
    let table_options = "filter_policy=nullptr;no_block_cache=false;block_cache=8M;cache_index_and_filter_blocks=true";
    let (db, reading) =
        &ReadingPlan { folder: path, family, others: &[], table_options, values: false }.open()?;
    let live = &reading.live;
    let handle = db
        .cf_handle(family)
        .ok_or_else(|| Error::unreadable(path, "the column family has gone"))?;
    if live.order().is_none() {
        let mut entries = 0;
        for table in live.tables.values() {
            let file =
                table.open().map_err(|failure| Error::unreadable(&table.path, failure.cause()))?;
            entries += file.properties().entries;
        }
        return in_no_order(raw::handle(&handle), entries, visit, |cause| {
            Error::unreadable(path, format!("its keys sort by {:?}, and {cause}", live.comparator))
                .into()
        });
    }
    let mut whole = read_options(live);
    whole.set_total_order_seek(true);
    whole.fill_cache(false);
    let mut entries = db.raw_iterator_cf_opt(&handle, whole);
    entries.seek_to_first();
    while let Some(key) = entries.key() {
        visit(key)?;
        entries.next();
    }
    Ok(entries.status().map_err(cannot_read)?)
}

/// Only its newest entry tells whether a key lives, so each share of the keys takes two walks.
fn in_no_order<E>(
    family: &ColumnFamilyHandle,
    entries: u64,
    visit: &mut dyn FnMut(&[u8]) -> Result<(), E>,
    refuse: impl Fn(String) -> E,
) -> Result<(), E> {
    let shares = u128::from(entries / KEYS_A_PASS + 1);
    for share in 0..shares {
        let (mut newest, mut outcome) = (HashMap::new(), Ok(()));
        walk(family, |&Entry { ref key, sequence, .. }| {
            let hash = xxh3_128(key);
            if hash % shares == share {
                let known: &mut u64 = newest.entry(hash.to_ne_bytes()).or_default();
                *known = sequence.max(*known);
            }
            true
        })
        .map_err(&refuse)?;
        walk(family, |&Entry { ref key, sequence, is_tombstone }| {
            let hash = xxh3_128(key).to_ne_bytes();
            if newest.get(&hash) == Some(&sequence)
                && newest.remove(&hash).is_some()
                && !is_tombstone
            {
                outcome = visit(key);
            }
            outcome.is_ok()
        })
        .map_err(&refuse)?;
        outcome?;
    }
    Ok(())
}

/// `visit` says whether to go on.
fn walk(family: &ColumnFamilyHandle, visit: impl FnMut(&Entry<'_>) -> bool) -> Result<(), String> {
    attempt(|error| with_sink(visit, |entries| sk_walk_entries(family, entries, error)))
}
