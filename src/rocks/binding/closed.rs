//! What can be done to a database that is not open.

use std::ffi::c_void;
use std::path::{Path, PathBuf};

use rocksdb::{DB, Options};

use super::install::install;
use super::raw;
use crate::config::Config;
use crate::error::Error;
use crate::rocks::sst::sidecar;
use crate::rocks::sys::{self, Bytes};

pub(super) fn destroy(opts: &Options, path: &Path) -> Result<(), Error> {
    extern "C" fn push(list: *mut c_void, folder: Bytes<'_>) {
        // SAFETY: `list` is the vector below, which nothing else touches during the call.
        unsafe { &mut *list.cast::<Vec<PathBuf>>() }.push(folder.path().to_owned());
    }
    raw::check()?;
    let mut folders = Vec::<PathBuf>::new();
    // SAFETY: `push` expects this list, and the options are only read.
    unsafe { sys::sk_table_folders(raw::options(opts), push, (&raw mut folders).cast()) };
    folders.push(path.to_owned());
    // RocksDB goes first, as it refuses a database that is open.
    DB::destroy(opts, path)?;
    for folder in folders {
        sidecar::remove_all(&folder)?;
        // As in RocksDB, a folder that holds anything else stays.
        _ = std::fs::remove_dir(folder);
    }
    Ok(())
}

pub(super) fn repair(opts: &Options, path: &Path) -> Result<(), Error> {
    // A repair turns logs into tables. Options that cannot have filters stay as they are.
    let mut filtered = opts.clone();
    _ = install(&mut filtered, &Config::default());
    Ok(DB::repair(&filtered, path)?)
}
