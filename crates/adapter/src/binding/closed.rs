//! Destroying and repairing a database that is not open.

use std::path::Path;

use rocksdb::{DB, Options};
use skipstone_core::Error;
use skipstone_core::settings::Settings;

use super::opened::install;
use super::raw;
use crate::db::destroy::remove_sidecars;

/// Deletes a database with its sidecars.
pub fn destroy<E: From<Error> + From<rocksdb::Error>>(
    opts: &Options,
    path: &Path,
) -> Result<(), E> {
    raw::check()?;
    // RocksDB goes first, as it refuses a database that is open.
    DB::destroy(opts, path)?;
    Ok(remove_sidecars(raw::options(opts), path)?)
}

/// A repair turns logs into tables, which get the default filters if the options allow that.
pub fn repair(opts: &Options, path: &Path) -> Result<(), rocksdb::Error> {
    let mut filtered = opts.clone();
    _ = install(&mut filtered, &Settings::default());
    DB::repair(&filtered, path)
}
