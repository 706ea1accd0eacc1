//! The two kinds of transaction database, with the gate under them.

use std::fmt;
use std::path::Path;

use rocksdb::{OptimisticTransactionDB, Options, ThreadMode, TransactionDB, TransactionDBOptions};

use skipstone_adapter::binding::descriptor::ColumnFamilyDescriptor;
use skipstone_adapter::binding::opened::{Database, Opened};

use super::common::{gated_methods, open_gated, simple_opens};
use crate::config::Config;
use crate::error::Error;

/// Stands in for [`rocksdb::OptimisticTransactionDB`], which it derefs to, as [`Db`](crate::Db) does
/// for a plain database. Reads pass the gate inside and outside transactions. A transaction sees its
/// own writes, and `get_for_update` of an absent key conflicts with a later write of it.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// let db = skipstone::OptimisticTransactionDb::open_default(&folder, &Default::default())?;
/// let transaction = db.transaction();
/// assert_eq!(transaction.get_for_update("apple", true)?, None);
/// db.put("apple", "red")?;
/// assert!(transaction.commit().is_err());
/// assert_eq!(db.stats().gate.map(|gate| gate.reads.transaction.rejected), Some(1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct OptimisticTransactionDb<D = OptimisticTransactionDB> {
    opened: Opened<D>,
}

/// Stands in for [`rocksdb::TransactionDB`], which it derefs to, as [`Db`](crate::Db) does for a plain
/// database. Reads pass the gate inside and outside transactions. A transaction sees its own writes,
/// and `get_for_update` of an absent key locks it.
pub struct TransactionDb<D = TransactionDB> {
    opened: Opened<D>,
}

gated_methods!(OptimisticTransactionDb, OptimisticTransactionDB);
gated_methods!(TransactionDb, TransactionDB);

/// Each open is the `rocksdb` crate's, with a [`Config`] as its last argument, and fails where
/// [`Db`](crate::Db)'s would.
impl OptimisticTransactionDb {
    simple_opens!();

    /// Opens column families that each have their own options.
    pub fn open_cf_descriptors<P, I>(
        opts: &Options,
        path: P,
        cfs: I,
        config: &Config,
    ) -> Result<Self, Error>
    where
        P: AsRef<Path>,
        I: IntoIterator<Item = ColumnFamilyDescriptor>,
    {
        Self::open_with_thread_mode(opts, path, cfs, config)
    }
}

impl<T: ThreadMode> OptimisticTransactionDb<OptimisticTransactionDB<T>>
where
    OptimisticTransactionDB<T>: Database,
{
    /// [`open_cf_descriptors`](OptimisticTransactionDb::open_cf_descriptors), in the thread mode that the type names.
    pub fn open_with_thread_mode<P, I>(
        opts: &Options,
        path: P,
        cfs: I,
        config: &Config,
    ) -> Result<Self, Error>
    where
        P: AsRef<Path>,
        I: IntoIterator<Item = ColumnFamilyDescriptor>,
    {
        let opened = open_gated(opts, path.as_ref(), cfs, config, |opts, path, cfs| {
            OptimisticTransactionDB::open_cf_descriptors(opts, path, cfs)
        })?;
        Ok(Self { opened })
    }
}

/// Each open is the `rocksdb` crate's, with a [`Config`] as its last argument, and fails where
/// [`Db`](crate::Db)'s would.
impl TransactionDb {
    simple_opens!(txn_db_opts: TransactionDBOptions);

    /// Opens column families that each have their own options.
    pub fn open_cf_descriptors<P, I>(
        opts: &Options,
        txn_db_opts: &TransactionDBOptions,
        path: P,
        cfs: I,
        config: &Config,
    ) -> Result<Self, Error>
    where
        P: AsRef<Path>,
        I: IntoIterator<Item = ColumnFamilyDescriptor>,
    {
        Self::open_with_thread_mode(opts, txn_db_opts, path, cfs, config)
    }
}

impl<T: ThreadMode> TransactionDb<TransactionDB<T>>
where
    TransactionDB<T>: Database,
{
    /// [`open_cf_descriptors`](TransactionDb::open_cf_descriptors), in the thread mode that the type names.
    pub fn open_with_thread_mode<P, I>(
        opts: &Options,
        txn_db_opts: &TransactionDBOptions,
        path: P,
        cfs: I,
        config: &Config,
    ) -> Result<Self, Error>
    where
        P: AsRef<Path>,
        I: IntoIterator<Item = ColumnFamilyDescriptor>,
    {
        let opened = open_gated(opts, path.as_ref(), cfs, config, |opts, path, cfs| {
            TransactionDB::open_cf_descriptors(opts, txn_db_opts, path, cfs)
        })?;
        Ok(Self { opened })
    }
}

impl<D: fmt::Debug> fmt::Debug for OptimisticTransactionDb<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OptimisticTransactionDb").field(&**self).finish()
    }
}

impl<D> fmt::Debug for TransactionDb<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TransactionDb").finish_non_exhaustive()
    }
}
