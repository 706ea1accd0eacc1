//! [`Db`]: a RocksDB database with the policy, the table shim and the gate.

use std::fmt;
use std::ops::{Deref, DerefMut};

use rocksdb::{DBWithThreadMode, ThreadMode};

use skipstone_adapter::binding::opened::Opened;

use super::common::gated_methods;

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
/// crate's `multi-threaded-cf` feature, whoever turns that on. [`DbWithThreadMode`] fixes the mode.
pub struct Db<D = rocksdb::DB> {
    pub(super) opened: Opened<D>,
}

gated_methods!(Db, DBWithThreadMode);

/// Stands in for [`rocksdb::DBWithThreadMode`]. It is a [`Db`], which it derefs to, with a thread mode
/// that no feature changes.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// type Shared = skipstone::DbWithThreadMode<rocksdb::MultiThreaded>;
/// let db = Shared::open_default(&folder, &Default::default())?;
/// db.create_cf("fruit", &rocksdb::Options::default())?;
/// assert_eq!(db.get_cf(&db.cf_handle("fruit").unwrap(), "apple")?, None);
/// assert_eq!(db.stats().gate.map(|gate| gate.rejected), Some(1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct DbWithThreadMode<T: ThreadMode>(pub(super) Db<DBWithThreadMode<T>>);

impl<T: ThreadMode> Deref for DbWithThreadMode<T> {
    type Target = Db<DBWithThreadMode<T>>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T: ThreadMode> DerefMut for DbWithThreadMode<T> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<T: ThreadMode> fmt::Debug for DbWithThreadMode<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(feature = "cli")]
impl Db {
    /// For a command whose report must not depend on how far loading has got.
    pub(crate) fn with_all_filters(self) -> Self {
        self.opened.installation().load_all_filters();
        self
    }
}

impl<D: fmt::Debug> fmt::Debug for Db<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Db").field(&**self).finish()
    }
}
