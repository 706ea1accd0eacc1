//! A database's live tables, read from its files without opening it.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashSet};
use std::ffi::c_void;
use std::path::{Path, PathBuf};

use super::places::{databases_in, is_database, tables_elsewhere};
use crate::error::Error;
use crate::rocks::sst::file::OpenTableFile;
use crate::rocks::sst::order::{BYTEWISE_NAME, Order};
use crate::rocks::sys::{self, Bytes, Edit, ListedTable, TableIdentity, Text, items, shield};
use crate::stats::Unusable;

const DEFAULT_FAMILY: &str = "default";

/// A live writer may replace the manifest between our reading of its name and our opening of it.
const ATTEMPTS: usize = 3;

pub(crate) struct LiveTable {
    pub(crate) path: PathBuf,
    pub(crate) level: u32,
    /// Where the order of keys is known, these have no timestamp.
    pub(crate) smallest: Vec<u8>,
    pub(crate) largest: Vec<u8>,
    pub(crate) identity: TableIdentity,
}

impl LiveTable {
    /// Fails if another table has taken its name.
    pub(crate) fn open(&self) -> Result<OpenTableFile, Unusable> {
        OpenTableFile::expecting(&self.identity, None, &self.path)
    }
}

#[derive(Default)]
pub(crate) struct LiveFamily {
    pub(crate) name: String,
    pub(crate) comparator: String,
    keeps_timestamps: bool,
    /// By file number.
    pub(crate) tables: BTreeMap<u64, LiveTable>,
}

impl LiveFamily {
    pub(crate) fn named(name: String, comparator: &str) -> Self {
        Self { name, comparator: comparator.to_owned(), ..Self::default() }
    }

    /// `None` if the comparator is the application's own.
    pub(crate) fn order(&self) -> Option<Order> {
        Order::named(&self.comparator)
    }

    fn apply(&mut self, edit: &Edit<'_>, folder: &Path) {
        if edit.adds_family {
            self.name = edit.new_family.text();
        }
        if !edit.comparator.get().is_empty() {
            (self.comparator, self.keeps_timestamps) =
                (edit.comparator.text(), edit.keeps_timestamps);
        }
        // SAFETY: the adapter gives each array with its length, and keeps both for the call.
        let (removed, added) = unsafe {
            (items(edit.removed, edit.removed_count), items(edit.added, edit.added_count))
        };
        removed.iter().for_each(|number| drop(self.tables.remove(number)));
        let stamped = self.keeps_timestamps && self.comparator.ends_with(".u64ts");
        let bare = |key: Bytes<'_>| {
            key.get()[..key.get().len().saturating_sub(if stamped { 8 } else { 0 })].to_vec()
        };
        for &ListedTable { number, identity, smallest, largest, level, .. } in added {
            let path = folder.join(format!("{number:06}.sst"));
            let (smallest, largest) = (bare(smallest), bare(largest));
            self.tables.insert(number, LiveTable { path, level, smallest, largest, identity });
        }
    }
}

struct Replay<'a> {
    folder: &'a Path,
    families: BTreeMap<u32, LiveFamily>,
}

pub(crate) struct Manifest {
    /// In the order that they were made.
    pub(crate) families: Vec<LiveFamily>,
    /// Whether it ends inside a record: one that is being written, or that a crash or a bad copy tore.
    pub(crate) cut_short: bool,
}

pub(crate) fn read(folder: &Path) -> Result<Manifest, Error> {
    read_with(folder, &[])
}

/// Tables are also sought in the folders `elsewhere`.
pub(crate) fn read_with(folder: &Path, elsewhere: &[PathBuf]) -> Result<Manifest, Error> {
    sys::check_library()?;
    folder.read_dir().map_err(|cause| Error::io("read", folder, cause))?;
    if !is_database(folder) {
        let cause = match &databases_in(folder)[..] {
            [] => "it is not a RocksDB database: it has no CURRENT file".to_owned(),
            all @ [first, ..] => {
                format!("it is not a RocksDB database, but holds {}, such as {first:?}", all.len())
            }
        };
        return Err(Error::unreadable(folder, cause));
    }
    let outcome = (1..ATTEMPTS).fold(replay(folder), |last, _| last.or_else(|_| replay(folder)));
    let mut manifest = outcome.map_err(|cause| Error::unreadable(folder, cause))?;
    let others = LazyCell::new(|| tables_elsewhere(folder, elsewhere));
    for (number, table) in manifest.families.iter_mut().flat_map(|family| &mut family.tables) {
        if !table.path.exists()
            && let Some(other) = others.get(number)
        {
            table.path = other.clone();
        }
    }
    Ok(manifest)
}

/// The table files that the MANIFEST does not list, and whether it is cut short. Beside a live writer,
/// these may be tables that are being written or deleted.
pub(crate) fn unlisted_tables(folder: &Path) -> Result<(Vec<PathBuf>, bool), Error> {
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
    files.retain(|file| file.extension().is_some_and(|it| it == "sst") && !listed.contains(file));
    files.sort();
    Ok((files, manifest.cut_short))
}

fn replay(folder: &Path) -> Result<Manifest, String> {
    extern "C" fn apply(state: *mut c_void, edit: &Edit<'_>) {
        // SAFETY: `state` is the replay below, which nothing else touches during the call.
        let Replay { folder, families } = unsafe { &mut *state.cast::<Replay<'_>>() };
        shield((), || {
            if edit.drops_family {
                families.remove(&edit.family);
            } else if edit.adds_family || families.contains_key(&edit.family) {
                families.entry(edit.family).or_default().apply(edit, folder);
            }
        });
    }
    let name = DEFAULT_FAMILY.to_owned();
    let mut state =
        Replay { folder, families: [(0, LiveFamily::named(name, BYTEWISE_NAME))].into() };
    let (mut cut_short, mut error) = (false, Text::default());
    // SAFETY: `apply` expects this state, and both pointers outlive the call.
    if unsafe {
        sys::sk_replay_manifest(
            Bytes::of_path(folder),
            apply,
            (&raw mut state).cast(),
            &mut cut_short,
            &mut error,
        )
    } {
        Ok(Manifest { families: state.families.into_values().collect(), cut_short })
    } else {
        Err(error.bytes().text())
    }
}
