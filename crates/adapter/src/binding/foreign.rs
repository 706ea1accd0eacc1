//! The options with which the tool and key jobs open a database that belongs to another program.

use std::path::Path;

use rocksdb::Options;

use super::raw;
use super::saved_options::{Families, load};
use crate::offline::last_run::LastRun;
use crate::offline::manifest::{self, LiveFamily};
use crate::versions::library_version;
use skipstone_core::Error;

unsafe extern "C" {
    pub(super) safe fn sk_open_file_limit() -> usize;
    safe fn sk_set_new_handler(handler: extern "C" fn());
}

/// Has RocksDB call `handler` when it runs out of memory. The `rocksdb` crate would let the exception abort
/// the process.
pub fn on_out_of_memory(handler: extern "C" fn()) {
    sk_set_new_handler(handler);
}

/// The descriptors that are left for other files, where tables could take them all.
const SPARE_FILES: usize = 128;

/// One live column family, with its saved options or else the defaults.
pub struct FamilyToOpen {
    pub live: LiveFamily,
    pub options: Options,
}

/// With `hold_tables` each table stays open, and so outlasts a live writer's compactions, as far as
/// the process's limit allows. That limit is shared among `opens` opens of the database.
pub(super) fn families(
    folder: &Path,
    hold_tables: bool,
    opens: usize,
) -> Result<Vec<FamilyToOpen>, Error> {
    let (live, run) = (manifest::read(folder)?.families, LastRun::of(folder));
    let mut saved = match load(folder, false) {
        Err(cause) if !cause.starts_with("NotFound") => {
            return Err(Error::unreadable(folder, cause));
        }
        saved => saved.unwrap_or_default(),
    };
    let log_moved = run.log_moved(folder);
    let most_tables = (sk_open_file_limit().saturating_sub(SPARE_FILES) / opens).max(20);
    let crowded = live.iter().map(|family| family.tables.len()).sum::<usize>() > most_tables;
    let with_options = |live: LiveFamily| {
        let place = saved.iter().position(|(name, _)| *name == live.name);
        let mut options = place.map(|place| saved.swap_remove(place).1).unwrap_or_default();
        if log_moved {
            options.set_wal_dir("");
        }
        if crowded || hold_tables {
            options.set_max_open_files(if crowded { most_tables as i32 } else { -1 });
        }
        FamilyToOpen { live, options }
    };
    Ok(live.into_iter().map(with_options).collect())
}

/// Refuses a database that would be harmed by a writer who lacks the application's code. Without
/// `upgrade`, it also refuses one whose own RocksDB might not open it afterwards.
pub fn for_writing(folder: &Path, upgrade: bool) -> Result<Families, Error> {
    let refuse = |cause: String| Err(Error::Unwritable { path: folder.to_owned(), cause });
    if crate::offline::places::backup(folder).is_some() {
        return refuse("it is a backup, which must stay as it is".to_owned());
    }
    let (unlisted, cut_short) = manifest::unlisted_tables(folder)?;
    if let Some(first) = unlisted.first().filter(|_| cut_short) {
        return refuse(format!(
            "its MANIFEST ends inside a record, and RocksDB would delete the tables that it leaves out, such as {first:?}"
        ));
    }
    let (run, ours) = (LastRun::of(folder), library_version());
    let release =
        |version: &str| Vec::from_iter(version.split('.').take(2).map(|it| it.parse::<u32>().ok()));
    if !upgrade && run.rocksdb_version.as_deref().is_none_or(|its| release(its) < release(&ours)) {
        let writer = run
            .rocksdb_version
            .map_or("a RocksDB of unknown version".to_owned(), |it| format!("RocksDB {it}"));
        return refuse(format!(
            "{writer} last wrote to it, and may not open it once RocksDB {ours} has. Pass --upgrade to write all the same"
        ));
    }
    let lost = |name: &str, options: &Options| {
        let is_lost = !raw::options(options).family().has_merge_operator();
        run.family(name).merge_operator.filter(|_| is_lost)
    };
    let checked = |FamilyToOpen { live, options }| match lost(&live.name, &options) {
        Some(name) => Err(format!(
            "column family {:?} needs the application's merge operator {name:?}",
            live.name
        )),
        None => Ok((live.name, options)),
    };
    families(folder, false, 1)?.into_iter().map(checked).collect::<Result<_, _>>().or_else(refuse)
}
