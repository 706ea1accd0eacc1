//! [`Db`]: a RocksDB database with the policy, the table shim and the gate.

mod families;
pub(crate) mod install;
mod open;
mod reads;
#[cfg(feature = "keys")]
pub(crate) mod saved_options;

use std::fmt;
use std::ops::Deref;
use std::sync::Mutex;

pub use self::families::ColumnFamilyDescriptor;
use crate::rocks::gate::RunningGate;
use crate::stats::Stats;

/// Stands in for [`rocksdb::DB`], and answers most lookups of absent keys without entering RocksDB.
///
/// The `get`, `multi_get` and `key_may_exist` families pass through the gate. Everything else is
/// the database's own, reached by dereferencing, and nothing done that way can make the gate wrong.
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
/// assert_eq!(db.stats().gate.map(|gate| gate.rejected), Some(1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Leave the type parameter at its default. It lets `create_cf` and `drop_cf` follow the `rocksdb`
/// crate's `multi-threaded-cf` feature, whoever turns that on.
pub struct Db<D = rocksdb::DB> {
    // Fields drop in this order, and the gate must stop before the database closes.
    gate: RunningGate,
    db: D,
    /// The crate does not keep the comparator of a column family that is created later.
    created_with: Mutex<Vec<rocksdb::Options>>,
}

impl<D> Db<D> {
    /// What the gate and the filters have saved so far, and where they could not help.
    pub fn stats(&self) -> Stats {
        self.gate.stats()
    }

    /// Switches the gate on or off, at once. While it is off, every lookup goes to RocksDB, where
    /// the tables' filters still apply.
    pub fn set_gate_enabled(&self, enabled: bool) {
        if enabled {
            self.gate.catch_up();
        }
        self.gate.set_enabled(enabled);
    }
}

impl<D> Deref for Db<D> {
    type Target = D;

    fn deref(&self) -> &D {
        &self.db
    }
}

impl<D: fmt::Debug> fmt::Debug for Db<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Db").field(&self.db).finish()
    }
}
