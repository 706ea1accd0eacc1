//! Making a database readable whose transactions write before they commit: `WRITE_PREPARED` and
//! `WRITE_UNPREPARED`. RocksDB replays such a log only in a `TransactionDB` that is open for writing.

use std::path::Path;

use super::raw;
use super::saved_options::{Families, change};
use crate::ffi::{Bytes, Text, attempt};
use crate::offline::last_run::logs_in;
use crate::options::Options;

#[repr(C)]
struct NamedOptions<'a> {
    name: Bytes<'a>,
    options: &'a Options,
}

unsafe extern "C" {
    /// There must be `count` column families, and at least one. The first has the database's options.
    fn sk_end_transactions(
        folder: Bytes<'_>,
        families: *const NamedOptions<'_>,
        count: usize,
        error: &mut Text,
    );
}

/// Whether an open failed because the log has such transactions.
pub(super) fn are_cause_of(failure: &str) -> bool {
    failure.contains("prepared txn tag")
}

/// Rolls back the transactions that have not committed, and moves the rest from the log into tables. `copy`
/// must be a private copy, and `families` must be all of its column families.
pub(super) fn end_all(copy: &Path, mut families: Families) -> Result<(), String> {
    for (_, options) in &mut families {
        change(options, "disable_auto_compactions=true;enable_blob_files=false")?;
    }
    let named = families.iter().map(|(name, options)| NamedOptions {
        name: Bytes::of(name.as_bytes()),
        options: raw::options(options),
    });
    let named = Vec::from_iter(named);
    assert!(!named.is_empty(), "every database has a default column family");
    // SAFETY: the pointer and the count are those of a vector that is not empty.
    attempt(|error| unsafe {
        sk_end_transactions(Bytes::of_path(copy), named.as_ptr(), named.len(), error)
    })?;
    logs_in(copy).try_for_each(std::fs::remove_file).map_err(|cause| cause.to_string())
}
