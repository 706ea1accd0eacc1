//! Opening a [`Db`].

use std::path::Path;
use std::time::Duration;

use rocksdb::{DB, Options};

use super::db::Db;
use super::families::ColumnFamilyDescriptor;
use super::opened::Opened;
use crate::config::Config;
use crate::error::Error;

/// Each open is the `rocksdb` crate's, with a [`Config`] as its last argument. It works on copies
/// of the options, so they can serve any number of databases.
///
/// An open fails where RocksDB's would, or where [`install`](crate::install) would refuse the default
/// column family's options. Any other column family that filters cannot serve runs as stock RocksDB, and
/// [`stats`](Self::stats) says so.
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
        Self::open_cf_descriptors(
            opts,
            path,
            cfs.into_iter().map(ColumnFamilyDescriptor::named),
            config,
        )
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
        let opened = Opened::open((opts, path.as_ref()), cfs, config, |opts, path, cfs| {
            DB::open_cf_descriptors(opts, path, cfs)
        })?;
        Ok(Self { opened })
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
        let cfs = cfs.into_iter().map(ColumnFamilyDescriptor::named);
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
        // RocksDB ignores the flag when no column family is named, and here one always is.
        let mut cfs = cfs.into_iter().peekable();
        let refuse_log = error_if_log_file_exist && cfs.peek().is_some();
        let opened = Opened::open((opts, path.as_ref()), cfs, config, |opts, path, cfs| {
            DB::open_cf_descriptors_read_only(opts, path, cfs, refuse_log)
        })?;
        Ok(Self { opened })
    }

    /// [`open`](Self::open), for a database whose keys expire after `ttl`.
    pub fn open_with_ttl<P: AsRef<Path>>(
        opts: &Options,
        path: P,
        ttl: Duration,
        config: &Config,
    ) -> Result<Self, Error> {
        Self::open_cf_descriptors_with_ttl(opts, path, [], ttl, config)
    }

    /// [`open_cf`](Self::open_cf), for a database whose keys expire after `ttl`.
    pub fn open_cf_with_ttl<P, I, N>(
        opts: &Options,
        path: P,
        cfs: I,
        ttl: Duration,
        config: &Config,
    ) -> Result<Self, Error>
    where
        P: AsRef<Path>,
        I: IntoIterator<Item = N>,
        N: AsRef<str>,
    {
        let cfs = cfs.into_iter().map(ColumnFamilyDescriptor::named);
        Self::open_cf_descriptors_with_ttl(opts, path, cfs, ttl, config)
    }

    /// [`open_cf_descriptors`](Self::open_cf_descriptors), for a database whose keys expire.
    pub fn open_cf_descriptors_with_ttl<P, I>(
        opts: &Options,
        path: P,
        cfs: I,
        ttl: Duration,
        config: &Config,
    ) -> Result<Self, Error>
    where
        P: AsRef<Path>,
        I: IntoIterator<Item = ColumnFamilyDescriptor>,
    {
        let opened = Opened::open((opts, path.as_ref()), cfs, config, |opts, path, cfs| {
            DB::open_cf_descriptors_with_ttl(opts, path, cfs, ttl)
        })?;
        Ok(Self { opened })
    }

    /// [`open`](Self::open), as a secondary that follows the database at `primary_path`.
    pub fn open_as_secondary<P: AsRef<Path>>(
        opts: &Options,
        primary_path: P,
        secondary_path: P,
        config: &Config,
    ) -> Result<Self, Error> {
        Self::open_cf_descriptors_as_secondary(opts, primary_path, secondary_path, [], config)
    }

    /// [`open_cf`](Self::open_cf), as a secondary.
    pub fn open_cf_as_secondary<P, I, N>(
        opts: &Options,
        primary_path: P,
        secondary_path: P,
        cfs: I,
        config: &Config,
    ) -> Result<Self, Error>
    where
        P: AsRef<Path>,
        I: IntoIterator<Item = N>,
        N: AsRef<str>,
    {
        let cfs = cfs.into_iter().map(ColumnFamilyDescriptor::named);
        Self::open_cf_descriptors_as_secondary(opts, primary_path, secondary_path, cfs, config)
    }

    /// [`open_cf_descriptors`](Self::open_cf_descriptors), as a secondary.
    pub fn open_cf_descriptors_as_secondary<P, I>(
        opts: &Options,
        path: P,
        secondary_path: P,
        cfs: I,
        config: &Config,
    ) -> Result<Self, Error>
    where
        P: AsRef<Path>,
        I: IntoIterator<Item = ColumnFamilyDescriptor>,
    {
        let opened = Opened::open((opts, path.as_ref()), cfs, config, |opts, path, cfs| {
            DB::open_cf_descriptors_as_secondary(opts, path, secondary_path.as_ref(), cfs)
        })?;
        Ok(Self { opened })
    }
}
