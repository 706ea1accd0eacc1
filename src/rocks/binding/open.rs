//! Opening a [`Db`].

use std::path::Path;
use std::sync::Mutex;

use rocksdb::{DB, DEFAULT_COLUMN_FAMILY_NAME, Options};

use super::{ColumnFamilyDescriptor, Db};
use crate::config::Config;
use crate::error::Error;
use crate::rocks::binding::install;
use crate::rocks::gate::RunningGate;
use crate::rocks::gate::memtable::MemtableSource;
use crate::rocks::tables::catalog::Registry;

#[derive(Clone, Copy)]
enum Access {
    ReadWrite,
    ReadOnly { error_if_log_file_exist: bool },
}

/// Each open is the `rocksdb` crate's, with a [`Config`] as its last argument. It works on copies
/// of the options, so they can serve any number of databases.
///
/// An open fails where RocksDB's would, or where [`install`](crate::install) would.
impl Db {
    /// Opens a database that has only the default column family.
    pub fn open<P: AsRef<Path>>(opts: &Options, path: P, config: &Config) -> Result<Self, Error> {
        Self::open_cf_descriptors(opts, path, [], config)
    }

    /// Opens the named column families with default options, as the crate does, and with filters.
    pub fn open_cf<P, I, N>(opts: &Options, path: P, cfs: I, config: &Config) -> Result<Self, Error>
    where
        P: AsRef<Path>,
        I: IntoIterator<Item = N>,
        N: AsRef<str>,
    {
        Self::open_cf_descriptors(opts, path, cfs.into_iter().map(with_default_options), config)
    }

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
        Self::open_with(opts, path.as_ref(), cfs.into_iter().collect(), Access::ReadWrite, config)
    }

    /// [`open`](Self::open), for reading only.
    pub fn open_for_read_only<P: AsRef<Path>>(
        opts: &Options,
        path: P,
        error_if_log_file_exist: bool,
        config: &Config,
    ) -> Result<Self, Error> {
        Self::open_cf_descriptors_read_only(opts, path, [], error_if_log_file_exist, config)
    }

    /// [`open_cf`](Self::open_cf), for reading only.
    pub fn open_cf_for_read_only<P, I, N>(
        opts: &Options,
        path: P,
        cfs: I,
        error_if_log_file_exist: bool,
        config: &Config,
    ) -> Result<Self, Error>
    where
        P: AsRef<Path>,
        I: IntoIterator<Item = N>,
        N: AsRef<str>,
    {
        let cfs = cfs.into_iter().map(with_default_options);
        Self::open_cf_descriptors_read_only(opts, path, cfs, error_if_log_file_exist, config)
    }

    /// [`open_cf_descriptors`](Self::open_cf_descriptors), for reading only.
    pub fn open_cf_descriptors_read_only<P, I>(
        opts: &Options,
        path: P,
        cfs: I,
        error_if_log_file_exist: bool,
        config: &Config,
    ) -> Result<Self, Error>
    where
        P: AsRef<Path>,
        I: IntoIterator<Item = ColumnFamilyDescriptor>,
    {
        let access = Access::ReadOnly { error_if_log_file_exist };
        Self::open_with(opts, path.as_ref(), cfs.into_iter().collect(), access, config)
    }

    fn open_with(
        opts: &Options,
        path: &Path,
        mut families: Vec<ColumnFamilyDescriptor>,
        access: Access,
        config: &Config,
    ) -> Result<Self, Error> {
        install::check_version()?;
        // The crate takes the default column family's options from `opts` only when none is named.
        if families.is_empty() {
            families.push(ColumnFamilyDescriptor::new(DEFAULT_COLUMN_FAMILY_NAME, opts.clone()));
        } else if families.iter().all(|family| family.name != DEFAULT_COLUMN_FAMILY_NAME) {
            families.push(with_default_options(DEFAULT_COLUMN_FAMILY_NAME));
        }
        families.iter().try_for_each(|family| install::check(&family.options, config))?;

        let registry = Registry::new(config, true);
        let (mut descriptors, mut sources) = (Vec::new(), Vec::new());
        for ColumnFamilyDescriptor { name, mut options } in families {
            install::install_unchecked(&mut options, &registry);
            sources
                .push((name.clone(), MemtableSource::install(&mut options).map_err(str::to_owned)));
            descriptors.push(rocksdb::ColumnFamilyDescriptor::new(name, options));
        }
        let mut options = opts.clone();
        install::listen(&mut options, &registry);
        let gate = RunningGate::start(&mut options, registry)
            .map_err(|cause| Error::io("start the gate's thread for", path, cause))?;

        let db = match access {
            Access::ReadWrite => DB::open_cf_descriptors(&options, path, descriptors),
            Access::ReadOnly { error_if_log_file_exist } => DB::open_cf_descriptors_read_only(
                &options,
                path,
                descriptors,
                error_if_log_file_exist,
            ),
        };
        let db = db.map_err(|cause| Error::Open { path: path.to_owned(), cause })?;
        let db = Self { gate, db, created_with: Mutex::default() };
        for (name, source) in sources {
            if let Some(handle) = db.db.cf_handle(&name) {
                // SAFETY: the handle is from the database that the gate listens to.
                unsafe { db.gate.attach(&name, &handle, source) };
            }
        }
        db.gate.catch_up();
        config.memory_limit.as_ref().inspect(|limit| limit.balance());
        Ok(db)
    }
}

fn with_default_options(name: impl AsRef<str>) -> ColumnFamilyDescriptor {
    ColumnFamilyDescriptor::new(name.as_ref(), Options::default())
}
