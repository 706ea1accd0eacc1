//! Column families: describing them, and creating or dropping them while the database is open.

use std::fmt;
use std::sync::Arc;

use rocksdb::{AsColumnFamilyRef, DBWithThreadMode, MultiThreaded, Options, SingleThreaded};

use super::Db;
use crate::error::Error;
use crate::rocks::binding::install;
use crate::rocks::gate::memtable::MemtableSource;
use crate::rocks::sys::lock;

/// A column family's name and options. The `rocksdb` crate's descriptor hides its options, so
/// [`Db`] takes this one.
#[derive(Clone)]
pub struct ColumnFamilyDescriptor {
    pub(super) name: String,
    pub(super) options: Options,
}

impl ColumnFamilyDescriptor {
    /// Describes the column family `name`.
    pub fn new<S: Into<String>>(name: S, options: Options) -> Self {
        Self { name: name.into(), options }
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

/// Options for a new column family, with its memtables' source or the reason why it has none.
struct Prepared(Options, Result<Arc<MemtableSource>, String>);

impl<D> Db<D> {
    fn prepare(&self, opts: &Options) -> Prepared {
        let (mut options, registry) = (opts.clone(), &self.gate.registry);
        let checked = install::check(&options, &registry.config);
        // An unfit comparator is installed too, so that RocksDB refuses it with an error of its own.
        if matches!(checked, Ok(()) | Err(Error::Comparator { .. })) {
            install::install_unchecked(&mut options, registry);
        }
        let source = checked
            .map_err(|error| error.to_string())
            .and_then(|()| MemtableSource::install(&mut options).map_err(str::to_owned));
        Prepared(options, source)
    }

    /// # Safety
    /// `handle` must be from this database.
    unsafe fn adopt(
        &self,
        name: &str,
        handle: Option<impl AsColumnFamilyRef>,
        Prepared(options, source): Prepared,
    ) {
        lock(&self.created_with).push(options);
        if let Some(handle) = handle {
            // SAFETY: the caller vouches for the handle.
            unsafe { self.gate.attach(name, &handle, source) };
            self.gate.catch_up();
        }
    }
}

impl Db<DBWithThreadMode<SingleThreaded>> {
    /// Creates a column family, with filters and a gate.
    pub fn create_cf<N: AsRef<str>>(
        &mut self,
        name: N,
        opts: &Options,
    ) -> Result<(), rocksdb::Error> {
        let (name, prepared) = (name.as_ref(), self.prepare(opts));
        self.db.create_cf(name, &prepared.0)?;
        // SAFETY: the handle is from this database.
        unsafe { self.adopt(name, self.db.cf_handle(name), prepared) };
        Ok(())
    }

    /// Drops a column family, and frees its filters.
    pub fn drop_cf(&mut self, name: &str) -> Result<(), rocksdb::Error> {
        self.db.drop_cf(name)
    }
}

impl Db<DBWithThreadMode<MultiThreaded>> {
    /// Creates a column family, with filters and a gate.
    pub fn create_cf<N: AsRef<str>>(&self, name: N, opts: &Options) -> Result<(), rocksdb::Error> {
        let (name, prepared) = (name.as_ref(), self.prepare(opts));
        self.db.create_cf(name, &prepared.0)?;
        // SAFETY: the handle is from this database.
        unsafe { self.adopt(name, self.db.cf_handle(name), prepared) };
        Ok(())
    }

    /// Drops a column family, and frees its filters once its last handle goes.
    pub fn drop_cf(&self, name: &str) -> Result<(), rocksdb::Error> {
        self.db.drop_cf(name)
    }
}
