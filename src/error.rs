//! What can go wrong in Skipstone.

use skipstone_core::Error as CoreError;

/// An error from Skipstone. A damaged filter is never one: it answers "maybe", and is reported in
/// the statistics.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A filter setting that is malformed or cannot be met.
    #[error("{}", CoreError::Setting { setting: setting.clone(), reason: reason.clone() })]
    #[non_exhaustive]
    Setting {
        /// The setting as it was given.
        setting: String,
        /// What is wrong with it.
        reason: String,
    },

    /// The RocksDB library in this process is not the one whose headers Skipstone was built with.
    #[error("{}", CoreError::RocksDbVersion { expected: expected.clone(), found: found.clone() })]
    #[non_exhaustive]
    RocksDbVersion {
        /// The version of the headers.
        expected: String,
        /// The version of the library.
        found: String,
    },

    /// The RocksDB library has the right version, but its classes are not as its headers say.
    #[error("{}", CoreError::RocksDbLayout { flaw: flaw.clone() })]
    #[non_exhaustive]
    RocksDbLayout {
        /// What was found.
        flaw: String,
    },

    /// The options choose a table format that has no place for a filter block.
    #[error("{}", CoreError::TableFormat { name: name.clone() })]
    #[non_exhaustive]
    TableFormat {
        /// The table factory's name.
        name: String,
    },

    /// The comparator may call different bytes equal, which a filter of hashes would get wrong.
    #[error("{}", CoreError::Comparator { name: name.clone() })]
    #[non_exhaustive]
    Comparator {
        /// The comparator's name.
        name: String,
    },

    /// RocksDB could not open the database.
    #[cfg(feature = "rocksdb")]
    #[error("cannot open the database {path:?}: {cause}")]
    #[non_exhaustive]
    Open {
        /// The database's directory.
        path: std::path::PathBuf,
        /// RocksDB's own error.
        cause: rocksdb::Error,
    },

    /// Any other error from RocksDB.
    #[cfg(feature = "rocksdb")]
    #[error(transparent)]
    #[non_exhaustive]
    RocksDb {
        /// RocksDB's own error.
        #[from]
        cause: rocksdb::Error,
    },

    /// No standalone filter has this size and rate.
    #[error("cannot make a filter of {keys} keys at a rate of {fp_rate}: {reason}")]
    #[non_exhaustive]
    Size {
        /// The keys that were expected.
        keys: u64,
        /// The rate that was asked for.
        fp_rate: f64,
        /// Why not.
        reason: String,
    },

    /// A range filter cannot be made of the keys that it was given.
    #[error("cannot make a range filter: {reason}")]
    #[non_exhaustive]
    Ranges {
        /// Why not.
        reason: &'static str,
    },

    /// Two filters do not put a key's bits in the same places.
    #[error(
        "cannot combine filters of different shapes. Make both with the same expected keys and rate"
    )]
    Shapes,

    /// A job on keys was given less memory than any needs.
    #[error("cannot work in {bytes} bytes of memory. Allow at least 1 MiB")]
    #[non_exhaustive]
    TooLittleMemory {
        /// The memory that was allowed.
        bytes: usize,
    },

    /// The function that takes a job's results failed.
    #[error("cannot write the result: {cause}")]
    #[non_exhaustive]
    Output {
        /// Its error.
        cause: std::io::Error,
    },

    /// A file or a database is not what it should be.
    #[error("cannot read {path:?}: {cause}")]
    #[non_exhaustive]
    Unreadable {
        /// The file or directory.
        path: std::path::PathBuf,
        /// What is wrong with it.
        cause: String,
    },

    /// A database was left alone, because writing to it could harm it.
    #[error("will not write to {path:?}: {cause}")]
    #[non_exhaustive]
    Unwritable {
        /// The database's directory.
        path: std::path::PathBuf,
        /// The harm that could come.
        cause: String,
    },

    /// A file or a thread could not be had.
    #[error("cannot {action} {path:?}: {cause}")]
    #[non_exhaustive]
    Io {
        /// What was being done.
        action: &'static str,
        /// The file or directory.
        path: std::path::PathBuf,
        /// The system's error.
        cause: std::io::Error,
    },
}

impl Error {
    /// The kind of RocksDB's error, or the one that RocksDB would give in its place. It is
    /// `Corruption` only if RocksDB said so.
    #[cfg(feature = "rocksdb")]
    pub fn kind(&self) -> rocksdb::ErrorKind {
        use rocksdb::ErrorKind;
        match self {
            Self::Open { cause, .. } | Self::RocksDb { cause } => cause.kind(),
            Self::RocksDbVersion { .. } | Self::RocksDbLayout { .. } => ErrorKind::NotSupported,
            Self::Output { .. } | Self::Unreadable { .. } | Self::Io { .. } => ErrorKind::IOError,
            Self::Setting { .. }
            | Self::TableFormat { .. }
            | Self::Comparator { .. }
            | Self::Size { .. }
            | Self::Shapes
            | Self::Unwritable { .. }
            | Self::Ranges { .. }
            | Self::TooLittleMemory { .. } => ErrorKind::InvalidArgument,
        }
    }

    pub(crate) fn io(action: &'static str, path: &std::path::Path, cause: std::io::Error) -> Self {
        Self::Io { action, path: path.to_owned(), cause }
    }

    pub(crate) fn unreadable(path: &std::path::Path, cause: impl ToString) -> Self {
        Self::Unreadable { path: path.to_owned(), cause: cause.to_string() }
    }
}

impl From<CoreError> for Error {
    fn from(error: CoreError) -> Self {
        match error {
            CoreError::Setting { setting, reason } => Self::Setting { setting, reason },
            CoreError::RocksDbVersion { expected, found } => {
                Self::RocksDbVersion { expected, found }
            }
            CoreError::RocksDbLayout { flaw } => Self::RocksDbLayout { flaw },
            CoreError::TableFormat { name } => Self::TableFormat { name },
            CoreError::Comparator { name } => Self::Comparator { name },
            CoreError::Ranges { reason } => Self::Ranges { reason },
            CoreError::TooLittleMemory { bytes } => Self::TooLittleMemory { bytes },
            CoreError::Output { cause } => Self::Output { cause },
            CoreError::Unreadable { path, cause } => Self::Unreadable { path, cause },
            CoreError::Unwritable { path, cause } => Self::Unwritable { path, cause },
            CoreError::Io { action, path, cause } => Self::Io { action, path, cause },
        }
    }
}
