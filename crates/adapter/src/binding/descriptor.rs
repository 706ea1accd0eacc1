//! Describing the column families of a database that is to be opened.

use std::fmt;

use rocksdb::{ColumnFamilyTtl, Options};

/// A column family's name and options. The `rocksdb` crate's descriptor hides its options, so
/// Skipstone's opens take this one.
#[derive(Clone)]
pub struct ColumnFamilyDescriptor {
    pub(super) name: String,
    pub(super) options: Options,
    pub(super) ttl: ColumnFamilyTtl,
}

impl ColumnFamilyDescriptor {
    /// Describes the column family `name`.
    pub fn new<S: Into<String>>(name: S, options: Options) -> Self {
        Self::new_with_ttl(name, options, ColumnFamilyTtl::SameAsDb)
    }

    /// The same, with a time to live of its own. Only the opens that take one heed it.
    pub fn new_with_ttl<S: Into<String>>(name: S, options: Options, ttl: ColumnFamilyTtl) -> Self {
        Self { name: name.into(), options, ttl }
    }

    /// The column family's name.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl fmt::Debug for ColumnFamilyDescriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ColumnFamilyDescriptor").field("name", &self.name).finish_non_exhaustive()
    }
}
