//! What the tables of one column family in one directory have in common. It is kept once, since a database
//! may have very many tables that it never opens.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use skipstone_core::budget::limit::MemoryLimit;

use super::access::FileAccess;

pub(super) struct Directory {
    pub(super) path: PathBuf,
    pub(super) access: Arc<FileAccess>,
    /// The catalog's memory limit, which may be set later.
    pub(super) limit: Arc<OnceLock<MemoryLimit>>,
}

/// A table's name in its directory. It is `None` for the name that RocksDB makes from the file number.
pub(super) struct FileName(Option<Box<PathBuf>>);

fn usual_name(number: u64) -> String {
    format!("{number:06}.sst")
}

impl FileName {
    pub(super) fn of(table: &Path, number: u64) -> Self {
        let name = table.file_name().unwrap_or_default();
        Self((*name != *usual_name(number)).then(|| Box::new(name.into())))
    }

    pub(super) fn path_in(&self, directory: &Directory, number: u64) -> PathBuf {
        match &self.0 {
            Some(name) => directory.path.join(&**name),
            None => directory.path.join(usual_name(number)),
        }
    }
}
