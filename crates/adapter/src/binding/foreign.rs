//! Opening a database that belongs to another program, as the tool and key jobs do.

use std::path::{Path, PathBuf};

use rocksdb::{DBPath, DBRecoveryMode, DEFAULT_COLUMN_FAMILY_NAME, MergeOperands, Options};
use tempfile::TempDir;

use super::raw;
use super::saved_options::{Families, change, load};
use crate::offline::last_run::LastRun;
use crate::offline::manifest::{self, LiveFamily};
use crate::versions::library_version;
use skipstone_core::Error;

unsafe extern "C" {
    safe fn sk_open_file_limit() -> usize;
}

/// The descriptors that are left for other files, where tables could take them all.
const SPARE_FILES: usize = 128;

/// RocksDB's limit on `db_paths`.
const MOST_PATHS: usize = 4;

/// One live column family, with its saved options or else the defaults.
struct FamilyToOpen {
    live: LiveFamily,
    options: Options,
}

/// With `hold_tables` each table stays open, and so outlasts a live writer's compactions, as far as
/// the process's limit allows.
fn families(folder: &Path, hold_tables: bool) -> Result<Vec<FamilyToOpen>, Error> {
    let (live, run) = (manifest::read(folder)?.families, LastRun::of(folder));
    let mut saved = match load(folder, false) {
        Err(cause) if !cause.starts_with("NotFound") => {
            return Err(Error::unreadable(folder, cause));
        }
        saved => saved.unwrap_or_default(),
    };
    let log_moved = run.log_moved(folder);
    let most_tables = sk_open_file_limit().saturating_sub(SPARE_FILES).max(20);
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
    families(folder, false)?.into_iter().map(checked).collect::<Result<_, _>>().or_else(refuse)
}

/// What it takes to open one column family for reading.
pub struct Reading {
    /// The database's directory, or one of links to its files, if those are in several.
    pub folder: PathBuf,
    _links: Option<TempDir>,
    pub options: Options,
    pub families: Families,
    pub live: LiveFamily,
}

impl Reading {
    /// `changes` are made to the column family's options. Where the application's comparator is
    /// needed, a stand-in has its name, and then no key can be sought. Without `values`, merges give
    /// empty ones.
    pub fn of(folder: &Path, family: &str, changes: &str, values: bool) -> Result<Self, Error> {
        let mut all = families(folder, true)?;
        let Some(place) = all.iter().position(|other| other.live.name == family) else {
            let names = Vec::from_iter(all.iter().map(|other| &other.live.name));
            let cause = format!("it has no column family {family:?}, only {names:?}");
            return Err(Error::unreadable(folder, cause));
        };
        let links =
            link_if_scattered(folder, &all).map_err(|cause| Error::io("gather", folder, cause))?;
        let opened = links.as_ref().map_or(folder, TempDir::path).to_owned();
        let mut wanted = vec![all.remove(place)];
        wanted
            .extend(all.into_iter().filter(|other| other.live.name == DEFAULT_COLUMN_FAMILY_NAME));
        change(&mut wanted[0].options, changes)
            .map_err(|cause| Error::unreadable(folder, cause))?;
        for FamilyToOpen { live, options } in &mut wanted {
            if live.order().is_none() {
                options.set_comparator(&live.comparator, Box::new(<[u8]>::cmp));
                change(options, "force_consistency_checks=false")
                    .map_err(|cause| Error::unreadable(folder, cause))?;
            }
            // A log with a merge in it cannot be replayed without one.
            if !raw::options(options).family().has_merge_operator() {
                let merge =
                    move |_: &[u8], _: Option<&[u8]>, _: &MergeOperands| (!values).then(Vec::new);
                options.set_merge_operator_associative("stand-in", merge);
            }
        }
        let families =
            Vec::from_iter(wanted.iter().map(|it| (it.live.name.clone(), it.options.clone())));
        let has_stand_in = wanted.iter().any(|family| family.live.order().is_none());
        let FamilyToOpen { live, mut options } = wanted.swap_remove(0);
        if has_stand_in {
            // A logged range deletion may look backwards, and by default replay would stop there quietly.
            options.set_paranoid_checks(true);
            options.set_wal_recovery_mode(DBRecoveryMode::TolerateCorruptedTailRecords);
        }
        if links.is_some() {
            let paths = (0..MOST_PATHS)
                .map(|_| DBPath::new(&opened, u64::MAX))
                .collect::<Result<Vec<_>, _>>();
            options.set_db_paths(&paths.map_err(|cause| Error::unreadable(folder, cause))?);
        }
        Ok(Self { folder: opened, _links: links, options, families, live })
    }
}

/// For a backup, or a database with `db_paths`.
fn link_if_scattered(folder: &Path, families: &[FamilyToOpen]) -> std::io::Result<Option<TempDir>> {
    let tables = || families.iter().flat_map(|family| &family.live.tables);
    if tables().all(|(_, table)| table.path.parent() == Some(folder)) {
        return Ok(None);
    }
    let links = tempfile::tempdir()?;
    let own = folder.read_dir()?.flatten().map(|entry| (entry.file_name(), entry.path()));
    let tables =
        tables().map(|(number, table)| (format!("{number:06}.sst").into(), table.path.clone()));
    for (name, file) in std::collections::HashMap::<_, _>::from_iter(own.chain(tables)) {
        std::os::unix::fs::symlink(std::path::absolute(file)?, links.path().join(name))?;
    }
    Ok(Some(links))
}

/// A live writer may delete a table between our reading of its list and our opening of it.
pub fn open_beside_writer<T, E: ToString>(open: impl Fn() -> Result<T, E>) -> Result<T, E> {
    const ATTEMPTS: usize = 10;
    let vanished = |outcome: &Result<T, E>| {
        outcome.as_ref().is_err_and(|error| error.to_string().contains("No such file"))
    };
    (1..ATTEMPTS).fold(open(), |last, _| if vanished(&last) { open() } else { last })
}
