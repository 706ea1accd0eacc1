//! The functions of a [`Db`] that take a path.

use std::path::Path;
use std::time::Duration;

use rocksdb::{DB, DBWithThreadMode, Options, ThreadMode};

use skipstone_adapter::binding::descriptor::ColumnFamilyDescriptor;
use skipstone_adapter::binding::opened::Database;
use skipstone_adapter::binding::{closed, saved_options};

use super::common::{named, open_gated, simple_opens};
use super::plain::{Db, DbWithThreadMode};
use crate::config::Config;
use crate::error::Error;

fn paired((name, options): (impl AsRef<str>, Options)) -> ColumnFamilyDescriptor {
    ColumnFamilyDescriptor::new(name.as_ref(), options)
}

/// `$wrap` makes a `Self` of an `Opened`. One `impl` for any thread mode would not do, as
/// `Db::open` could then infer none.
macro_rules! opens {
    ($wrap:expr) => {
        simple_opens!();

        /// Opens column families that are each given by a name and options.
        pub fn open_cf_with_opts<P, I, N>(
            opts: &Options,
            path: P,
            cfs: I,
            config: &Config,
        ) -> Result<Self, Error>
        where
            P: AsRef<Path>,
            I: IntoIterator<Item = (N, Options)>,
            N: AsRef<str>,
        {
            let cfs = cfs.into_iter().map(paired);
            Self::open_cf_descriptors(opts, path, cfs, config)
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
            open_gated(opts, path.as_ref(), cfs, config, |opts, path, cfs| {
                DBWithThreadMode::open_cf_descriptors(opts, path, cfs)
            })
            .map($wrap)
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
            let cfs = cfs.into_iter().map(named);
            Self::open_cf_descriptors_read_only(opts, path, cfs, error_if_log_file_exist, config)
        }

        /// [`open_cf_with_opts`](Self::open_cf_with_opts), for reading only.
        pub fn open_cf_with_opts_for_read_only<P, I, N>(
            opts: &Options,
            path: P,
            cfs: I,
            error_if_log_file_exist: bool,
            config: &Config,
        ) -> Result<Self, Error>
        where
            P: AsRef<Path>,
            I: IntoIterator<Item = (N, Options)>,
            N: AsRef<str>,
        {
            let cfs = cfs.into_iter().map(paired);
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
            open_gated(opts, path.as_ref(), cfs, config, |opts, path, cfs| {
                DBWithThreadMode::open_cf_descriptors_read_only(opts, path, cfs, refuse_log)
            })
            .map($wrap)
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
            let cfs = cfs.into_iter().map(named);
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
            open_gated(opts, path.as_ref(), cfs, config, |opts, path, cfs| {
                DBWithThreadMode::open_cf_descriptors_with_ttl(opts, path, cfs, ttl)
            })
            .map($wrap)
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
            let cfs = cfs.into_iter().map(named);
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
            open_gated(opts, path.as_ref(), cfs, config, |opts, path, cfs| {
                DBWithThreadMode::open_cf_descriptors_as_secondary(
                    opts,
                    path,
                    secondary_path.as_ref(),
                    cfs,
                )
            })
            .map($wrap)
        }

        /// Opens every column family with the options that the database last ran with.
        ///
        /// It is refused if those name code of the application's, such as a merge operator. Put
        /// that back into [`saved_options`](Self::saved_options) instead.
        pub fn open_with_saved_options<P: AsRef<Path>>(
            path: P,
            config: &Config,
        ) -> Result<Self, Error> {
            let (opts, cfs) = saved_options::for_opening(path.as_ref(), true)?;
            Self::open_cf_with_opts(&opts, path, cfs, config)
        }

        /// The options that a database and each of its column families last ran with, for
        /// [`open_cf_with_opts`](Self::open_cf_with_opts). They have none of the
        /// application's code, caches or `Env`.
        pub fn saved_options<P: AsRef<Path>>(
            path: P,
        ) -> Result<(Options, Vec<(String, Options)>), Error> {
            Ok(saved_options::for_opening(path.as_ref(), false)?)
        }

        /// The names of a database's column families.
        pub fn list_cf<P: AsRef<Path>>(opts: &Options, path: P) -> Result<Vec<String>, Error> {
            Ok(DB::list_cf(opts, path)?)
        }

        /// Repairs a closed database as RocksDB does. The tables that this writes get the
        /// default filters.
        pub fn repair<P: AsRef<Path>>(opts: &Options, path: P) -> Result<(), Error> {
            Ok(closed::repair(opts, path.as_ref())?)
        }
    };
}

/// Each open is the `rocksdb` crate's, with a [`Config`] as its last argument. It works on copies
/// of the options, so they can serve any number of databases.
///
/// An open fails where RocksDB's would, or where [`install`](crate::install) would refuse the default
/// column family's options. Any other column family that filters cannot serve runs as stock RocksDB, and
/// [`stats`](Self::stats) says so.
impl Db {
    opens!(|opened| Self { opened });
}

/// These are [`Db`]'s.
impl<T: ThreadMode> DbWithThreadMode<T>
where
    DBWithThreadMode<T>: Database,
{
    opens!(|opened| Self(Db { opened }));
}
