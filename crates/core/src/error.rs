//! The errors of the crates beneath `skipstone`.

use std::io;
use std::path::{Path, PathBuf};

/// `skipstone::Error` has a variant of the same name for each of these. It adds those that hold an error
/// of the `rocksdb` crate, on which this crate does not depend.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A filter setting that is malformed or cannot be met.
    #[error(
        "cannot use the filter setting {setting:?}: {reason}. Good settings look like auto:10, compact:7.5, bloom:10, bloom:0.1% or stock:10"
    )]
    Setting { setting: String, reason: String },

    /// The RocksDB library in this process is not the one whose headers Skipstone was built with.
    #[error(
        "Skipstone was compiled for RocksDB {expected}, but the linked library is {found}. Link RocksDB {expected}, or unset ROCKSDB_LIB_DIR to build the bundled one"
    )]
    RocksDbVersion { expected: String, found: String },

    /// The RocksDB library has the right version, but its classes are not as its headers say.
    #[error(
        "the linked RocksDB is not laid out as its headers say: {flaw}. Link a release build with no patches, folly or coroutines, or unset ROCKSDB_LIB_DIR to build the bundled one"
    )]
    RocksDbLayout { flaw: String },

    /// The options choose a table format that has no place for a filter block.
    #[error(
        "cannot install filters: {name} tables have no filter block. Use RocksDB's default, block-based tables"
    )]
    TableFormat { name: String },

    /// The comparator may call different bytes equal, which a filter of hashes would get wrong.
    #[error(
        "cannot install filters: the comparator {name:?} may call keys with different bytes equal, and a filter would lose such keys. If it never does, say so with +bytewise in the setting, or Config::assume_bytewise_equality(true)"
    )]
    Comparator { name: String },

    /// A range filter cannot be made of the keys that it was given.
    #[error("cannot make a range filter: {reason}")]
    Ranges { reason: &'static str },

    /// A job on keys was given less memory than any needs.
    #[error("cannot work in {bytes} bytes of memory. Allow at least 1 MiB")]
    TooLittleMemory { bytes: usize },

    /// The function that takes a job's results failed.
    #[error("cannot write the result: {cause}")]
    Output { cause: io::Error },

    /// A file or a database is not what it should be.
    #[error("cannot read {path:?}: {cause}")]
    Unreadable { path: PathBuf, cause: String },

    /// A database was left alone, because writing to it could harm it.
    #[error("will not write to {path:?}: {cause}")]
    Unwritable { path: PathBuf, cause: String },

    /// A file or a thread could not be had.
    #[error("cannot {action} {path:?}: {cause}")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
}

impl Error {
    pub fn io(action: &'static str, path: &Path, cause: io::Error) -> Self {
        Self::Io { action, path: path.to_owned(), cause }
    }

    pub fn unreadable(path: &Path, cause: impl ToString) -> Self {
        Self::Unreadable { path: path.to_owned(), cause: cause.to_string() }
    }
}
