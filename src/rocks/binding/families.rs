//! Describing the column families of a database that is to be opened.

use std::fmt;

use rocksdb::{ColumnFamilyTtl, Options};

/// A column family's name and options. The `rocksdb` crate's descriptor hides its options, so
/// [`Db`](crate::Db) and its kin take this one.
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

    pub(super) fn paired((name, options): (impl AsRef<str>, Options)) -> Self {
        Self::new(name.as_ref(), options)
    }

    /// The crate gives default options to a column family that is only named.
    pub(super) fn named(name: impl AsRef<str>) -> Self {
        Self::new(name.as_ref(), Options::default())
    }
}

impl fmt::Debug for ColumnFamilyDescriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ColumnFamilyDescriptor").field("name", &self.name).finish_non_exhaustive()
    }
}
