//! Making a database readable whose transactions write before they commit: `WRITE_PREPARED` and
//! `WRITE_UNPREPARED`. RocksDB replays such a log only in a `TransactionDB` that is open for writing.

use std::path::Path;

use super::raw;
use super::saved_options::{Families, change};
use crate::ffi::{Bytes, Text, attempt};
use crate::offline::last_run::{LastRun, logs_in};
use crate::options::Options;

#[repr(C)]
struct NamedOptions<'a> {
    name: Bytes<'a>,
    options: &'a Options,
}

unsafe extern "C" {
    /// Whether a batch in the log starts below `next_sequence`, which it keeps at the end of the last batch.
    safe fn sk_log_has_overlap(log: Bytes<'_>, number: u64, next_sequence: &mut u64) -> bool;
    /// There must be `count` column families, and at least one. The first has the database's options.
    fn sk_end_transactions(
        folder: Bytes<'_>,
        families: *const NamedOptions<'_>,
        count: usize,
        error: &mut Text,
    );
}

/// Whether the write-ahead log has batches that took one sequence number each, and not one for each key. A
/// plain open would replay them in the wrong order. Only such a database writes them.
pub(super) fn has_one_sequence_number_a_batch(folder: &Path) -> bool {
    let (run, mut next_sequence) = (LastRun::of(folder), 0);
    let numbered = |log: std::path::PathBuf| Some((log.file_stem()?.to_str()?.parse().ok()?, log));
    let logs =
        std::collections::BTreeMap::from_iter(logs_in(run.log_folder(folder)).filter_map(numbered));
    run.allows_two_phase_commit
        && logs.iter().any(|(&number, log)| {
            sk_log_has_overlap(Bytes::of_path(log), number, &mut next_sequence)
        })
}

/// Whether an open failed because the log has such transactions.
pub(super) fn are_cause_of(failure: &str) -> bool {
    failure.contains("prepared txn tag")
}

/// Rolls back the transactions that have not committed, and moves the rest from the log into tables. `copy`
/// must be a private copy, and `families` must be all of its column families.
pub(super) fn end_all(copy: &Path, mut families: Families) -> Result<(), String> {
    // A new blob file must not take the number of one of the original's, to which the copy has a link.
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
