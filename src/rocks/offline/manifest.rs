//! A database's live tables, read from its files without opening it.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::path::{Path, PathBuf};

use crate::error::Error;
use crate::rocks::sst::order::{BYTEWISE_NAME, Order};
use crate::rocks::sys::{Bytes, Text, items, shield};

/// A live writer may replace the manifest between our reading of its name and our opening of it.
const ATTEMPTS: usize = 3;

/// Mirrors `AddedTable` in manifest.cc.
#[repr(C)]
struct AddedTable<'a> {
    number: u64,
    smallest: Bytes<'a>,
    largest: Bytes<'a>,
    level: u32,
}

/// Mirrors `Edit` in manifest.cc.
#[repr(C)]
struct Edit<'a> {
    new_family: Bytes<'a>,
    comparator: Bytes<'a>,
    removed: *const u64,
    removed_count: usize,
    added: *const AddedTable<'a>,
    added_count: usize,
    family: u32,
    adds_family: bool,
    drops_family: bool,
    keeps_timestamps: bool,
}

unsafe extern "C" {
    fn sk_replay_manifest(
        folder: Bytes<'_>,
        sink: extern "C" fn(*mut c_void, &Edit<'_>),
        state: *mut c_void,
        error: *mut c_void,
    ) -> bool;
}

pub(crate) struct LiveTable {
    pub(crate) path: PathBuf,
    pub(crate) level: u32,
    /// Where the order of keys is known, these have no timestamp.
    pub(crate) smallest: Vec<u8>,
    pub(crate) largest: Vec<u8>,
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
        for &AddedTable { number, smallest, largest, level } in added {
            let path = folder.join(format!("{number:06}.sst"));
            let (smallest, largest) = (bare(smallest), bare(largest));
            self.tables.insert(number, LiveTable { path, level, smallest, largest });
        }
    }
}

struct Replay<'a> {
    folder: &'a Path,
    families: BTreeMap<u32, LiveFamily>,
}

pub(crate) fn is_database(folder: &Path) -> bool {
    folder.join("CURRENT").is_file()
}

/// Every column family, in the order that they were made.
pub(crate) fn read(folder: &Path) -> Result<Vec<LiveFamily>, Error> {
    crate::rocks::binding::install::check_version()?;
    folder.read_dir().map_err(|cause| Error::io("read", folder, cause))?;
    if !is_database(folder) {
        return Err(Error::unreadable(
            folder,
            "it is not a RocksDB database: it has no CURRENT file",
        ));
    }
    let outcome = (1..ATTEMPTS).fold(replay(folder), |last, _| last.or_else(|_| replay(folder)));
    outcome.map_err(|cause| Error::unreadable(folder, cause))
}

fn replay(folder: &Path) -> Result<Vec<LiveFamily>, String> {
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
    let name = rocksdb::DEFAULT_COLUMN_FAMILY_NAME.to_owned();
    let mut state =
        Replay { folder, families: [(0, LiveFamily::named(name, BYTEWISE_NAME))].into() };
    let mut error = Text::default();
    // SAFETY: `apply` expects this state, and both pointers outlive the call.
    if unsafe {
        sk_replay_manifest(Bytes::of_path(folder), apply, (&raw mut state).cast(), error.place())
    } {
        Ok(state.families.into_values().collect())
    } else {
        Err(error.bytes().text())
    }
}
