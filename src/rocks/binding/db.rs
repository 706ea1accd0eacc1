//! [`Db`]: a RocksDB database with the policy, the table shim and the gate.

use std::fmt;

use rocksdb::DBWithThreadMode;

use super::methods::gated_methods;
use super::opened::Opened;

/// Stands in for [`rocksdb::DB`], and answers most lookups of absent keys and prefixes before RocksDB
/// looks for them.
///
/// It derefs to the database, and the gate lies beneath that, so snapshots, iterators and functions
/// that take a `&rocksdb::DB` pass it too. Its own `get`, `multi_get` and `key_may_exist` families
/// take a shorter way there.
///
/// ```
/// let folder = tempfile::tempdir()?;
/// let mut options = rocksdb::Options::default();
/// options.create_if_missing(true);
///
/// let db = skipstone::Db::open(&options, &folder, &skipstone::Config::default())?;
/// db.put("apple", "red")?;
/// assert_eq!(db.get("apple")?.as_deref(), Some(&b"red"[..]));
/// assert_eq!(db.get("banana")?, None);
/// assert_eq!(db.snapshot().get("cherry")?, None);
/// assert_eq!(db.stats().gate.map(|gate| gate.rejected), Some(2));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Leave the type parameter at its default. It lets `create_cf` and `drop_cf` follow the `rocksdb`
/// crate's `multi-threaded-cf` feature, whoever turns that on.
pub struct Db<D = rocksdb::DB> {
    pub(super) opened: Opened<D>,
}

gated_methods!(Db, rocksdb::DB, DBWithThreadMode);

#[cfg(feature = "cli")]
impl Db {
    /// For a command whose report must not depend on how far loading has got.
    pub(crate) fn with_all_filters(self) -> Self {
        self.opened.installation.load_all_filters();
        self
    }
}

impl<D: fmt::Debug> fmt::Debug for Db<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Db").field(&**self).finish()
    }
}
