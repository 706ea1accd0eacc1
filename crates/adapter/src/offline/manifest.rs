//! A database's live tables, read from its files without opening it.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use skipstone_core::Error;
use skipstone_core::stats::Unusable;
use skipstone_engine::host::{BYTEWISE_NAME, Order, TableFile, TableIdentity};

use super::other_formats::{OtherFormat, is_pebble};
use super::places::{databases_in, is_database, is_table, tables_elsewhere};
use crate::db::family::ListedTable;
use crate::ffi::{Bytes, Sink, Text, attempt, slice_from, with_sink};
use crate::table::local_source;
use crate::versions::check_library;

/// One record of a MANIFEST.
#[repr(C)]
struct Edit<'a> {
    new_family: Bytes<'a>,
    comparator: Bytes<'a>,
    removed: *const u64,
    removed_count: usize,
    added: *const ListedTable<'a>,
    added_count: usize,
    family: u32,
    adds_family: bool,
    drops_family: bool,
    keeps_timestamps: bool,
}

unsafe extern "C" {
    /// Returns whether the MANIFEST ends inside a record, which is then left out.
    safe fn sk_replay_manifest(folder: Bytes<'_>, edits: &Sink<Edit<'_>>, error: &mut Text)
    -> bool;
    /// Writes the whole records of the folder's MANIFEST to `file`, and then some that delete the tables.
    ///
    /// # Safety
    /// There must be `count` tables.
    fn sk_write_manifest_without(
        folder: Bytes<'_>,
        file: Bytes<'_>,
        tables: *const TablePlace,
        count: usize,
        error: &mut Text,
    );
}

/// Where a MANIFEST lists a table.
#[repr(C)]
pub struct TablePlace {
    pub family: u32,
    pub level: u32,
    pub number: u64,
}

/// Changes the MANIFEST of a copy of a database, so that it no longer lists these tables, nor any write-ahead log.
pub fn remove_tables(copy: &Path, manifest: &Path, tables: &[TablePlace]) -> Result<(), Error> {
    let draft = manifest.with_extension("draft");
    let (folder, file) = (Bytes::of_path(copy), Bytes::of_path(&draft));
    // SAFETY: the pointer and the count are those of one slice.
    attempt(|error| unsafe {
        sk_write_manifest_without(folder, file, tables.as_ptr(), tables.len(), error)
    })
    .map_err(|cause| Error::unreadable(manifest, cause))?;
    std::fs::rename(&draft, manifest).map_err(|cause| Error::io("replace", manifest, cause))
}

const DEFAULT_FAMILY: &str = "default";

/// A live writer may replace the manifest between our reading of its name and our opening of it.
const ATTEMPTS: usize = 3;

pub struct LiveTable {
    pub path: PathBuf,
    pub level: u32,
    /// Where the order of keys is known, these have no timestamp.
    pub smallest: Vec<u8>,
    pub largest: Vec<u8>,
    pub identity: TableIdentity,
}

impl LiveTable {
    /// Fails if another table has taken its name.
    pub fn open(&self) -> Result<Box<dyn TableFile>, Unusable> {
        local_source().open_expecting(&self.path, &self.identity)
    }
}

#[derive(Default)]
pub struct LiveFamily {
    /// What a MANIFEST and a trace know it by.
    pub id: u32,
    pub name: String,
    pub comparator: String,
    keeps_timestamps: bool,
    /// By file number.
    pub tables: BTreeMap<u64, LiveTable>,
}

impl LiveFamily {
    pub fn named(name: String, comparator: &str) -> Self {
        Self { name, comparator: comparator.to_owned(), ..Self::default() }
    }

    /// `None` if the comparator is the application's own.
    pub fn order(&self) -> Option<Order> {
        Order::named(&self.comparator)
    }

    /// Whether its comparator is one of RocksDB's own that take a timestamp of 64 bits.
    pub fn has_timestamps(&self) -> bool {
        self.comparator.ends_with(".u64ts")
    }

    /// The format of its first table, if that is one which Skipstone does not read.
    pub fn other_format(&self) -> Option<OtherFormat> {
        let first = self.tables.values().next()?;
        OtherFormat::of(&first.path, &first.open().err()?.cause())
    }

    fn apply(&mut self, edit: &Edit<'_>, folder: &Path) {
        if edit.adds_family {
            (self.id, self.name) = (edit.family, edit.new_family.text());
        }
        if !edit.comparator.is_empty() {
            (self.comparator, self.keeps_timestamps) =
                (edit.comparator.text(), edit.keeps_timestamps);
        }
        // SAFETY: the adapter gives each array with its length, and keeps both for the call.
        let (removed, added) = unsafe {
            (slice_from(edit.removed, edit.removed_count), slice_from(edit.added, edit.added_count))
        };
        removed.iter().for_each(|number| drop(self.tables.remove(number)));
        let stamped = self.keeps_timestamps && self.has_timestamps();
        let bare =
            |key: &[u8]| key[..key.len().saturating_sub(if stamped { 8 } else { 0 })].to_vec();
        for &ListedTable { number, identity, ref smallest, ref largest, level } in added {
            let path = folder.join(format!("{number:06}.sst"));
            let (smallest, largest) = (bare(smallest), bare(largest));
            self.tables.insert(number, LiveTable { path, level, smallest, largest, identity });
        }
    }
}

pub struct Manifest {
    /// In the order that they were made.
    pub families: Vec<LiveFamily>,
    /// Whether it ends inside a record: one that is being written, or that a crash or a bad copy tore.
    pub cut_short: bool,
}

pub fn read(folder: &Path) -> Result<Manifest, Error> {
    read_with(folder, &[])
}

/// Tables are also sought in the folders `elsewhere`.
pub fn read_with(folder: &Path, elsewhere: &[PathBuf]) -> Result<Manifest, Error> {
    check_is_database(folder)?;
    read_copy(folder, folder, elsewhere)
}

pub fn check_is_database(folder: &Path) -> Result<(), Error> {
    check_library()?;
    folder.read_dir().map_err(|cause| Error::io("read", folder, cause))?;
    let cause = match &databases_in(folder)[..] {
        _ if is_pebble(folder) => {
            "it is a Pebble database, which Skipstone does not read".to_owned()
        }
        _ if is_database(folder) => return Ok(()),
        [] => "it is not a RocksDB database: it has no CURRENT file".to_owned(),
        all @ [first, ..] => {
            format!("it is not a RocksDB database, but holds {}, such as {first:?}", all.len())
        }
    };
    Err(Error::unreadable(folder, cause))
}

/// Reads the MANIFEST in `copy`, and finds the tables that it lists in the database `folder`.
pub fn read_copy(copy: &Path, folder: &Path, elsewhere: &[PathBuf]) -> Result<Manifest, Error> {
    let outcome =
        (1..ATTEMPTS).fold(replay(copy, folder), |last, _| last.or_else(|_| replay(copy, folder)));
    let mut manifest = outcome.map_err(|cause| Error::unreadable(folder, cause))?;
    let others = LazyCell::new(|| tables_elsewhere(folder, elsewhere));
    let tables = manifest.families.iter_mut().flat_map(|family| &mut family.tables);
    for (number, table) in tables.filter(|(_, table)| !table.path.exists()) {
        let renamed = Some(table.path.with_extension("ldb")).filter(|path| path.exists());
        if let Some(other) = renamed.or_else(|| others.get(number).cloned()) {
            table.path = other;
        }
    }
    Ok(manifest)
}

/// The table files that the MANIFEST does not list, and whether it is cut short. Beside a live writer,
/// these may be tables that are being written or deleted.
pub fn unlisted_tables(folder: &Path) -> Result<(Vec<PathBuf>, bool), Error> {
    // Listed first, so that a table which is born in between is not among them.
    let entries = folder.read_dir().map_err(|cause| Error::io("read", folder, cause))?;
    let mut files = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
    let mut manifest = read(folder)?;
    if manifest.cut_short {
        // A live writer is soon done with its record.
        std::thread::sleep(std::time::Duration::from_millis(200));
        manifest = read(folder)?;
    }
    let tables = manifest.families.iter().flat_map(|family| family.tables.values());
    let listed: HashSet<_> = tables.map(|table| &table.path).collect();
    files.retain(|file| is_table(file) && !listed.contains(file));
    files.sort();
    Ok((files, manifest.cut_short))
}

fn replay(copy: &Path, folder: &Path) -> Result<Manifest, String> {
    let mut families =
        BTreeMap::from([(0, LiveFamily::named(DEFAULT_FAMILY.to_owned(), BYTEWISE_NAME))]);
    let apply = |edit: &Edit<'_>| {
        if edit.drops_family {
            families.remove(&edit.family);
        } else if edit.adds_family || families.contains_key(&edit.family) {
            families.entry(edit.family).or_default().apply(edit, folder);
        }
        true
    };
    let cut_short = attempt(|error| {
        with_sink(apply, |edits| sk_replay_manifest(Bytes::of_path(copy), edits, error))
    })?;
    Ok(Manifest { families: families.into_values().collect(), cut_short })
}
