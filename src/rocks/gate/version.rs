//! RocksDB's side of the protocol: a column family's handle, and its versions.

use std::ffi::{c_int, c_void};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rocksdb::AsColumnFamilyRef;

use super::protocol::{MemtableFilter, Version};
use crate::rocks::sst::file::{OpenTableFile, TableFile};
use crate::rocks::sst::order::Order;
use crate::rocks::sys::{Bytes, Text};
use crate::stats::Unusable;

/// Mirrors `ListedTable` in version.cc.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct ListedTable<'a> {
    pub(super) number: u64,
    pub(super) smallest: Bytes<'a>,
    pub(super) largest: Bytes<'a>,
    path_id: u32,
    pub(super) level: c_int,
}

/// Mirrors `VersionFacts` in version.cc.
#[repr(C)]
struct VersionFacts {
    number: u64,
    tables_number: u64,
    write_buffer_size: usize,
    comparator: *const c_void,
    memtables: *const *const c_void,
    filtered_memtables: usize,
    all_memtables: usize,
}

unsafe extern "C" {
    fn sk_family_handle(c_handle: *const c_void) -> usize;
    fn sk_default_family_handle(handle: usize) -> usize;
    fn sk_live_version_number(handle: usize) -> u64;
    fn sk_version_hold(handle: usize, facts: *mut VersionFacts) -> *mut c_void;
    fn sk_version_list_tables(
        held: *mut c_void,
        sink: extern "C" fn(*mut c_void, &ListedTable<'_>),
        list: *mut c_void,
    );
    fn sk_version_table_path(held: *mut c_void, table: &ListedTable<'_>, path: *mut c_void);
    fn sk_version_open_table(
        held: *mut c_void,
        path: Bytes<'_>,
        error: *mut c_void,
    ) -> *mut TableFile;
    fn sk_version_release(held: *mut c_void);
}

/// Names a column family handle that the caller of a read has borrowed, or the default one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct FamilyKey<'a>(pub(super) usize, PhantomData<&'a ()>);

impl<'a> FamilyKey<'a> {
    pub(crate) const DEFAULT: Self = Self(0, PhantomData);

    #[inline]
    pub(crate) fn of(family: &'a impl AsColumnFamilyRef) -> Self {
        Self(family.inner().addr().max(1), PhantomData)
    }
}

/// A C++ column family handle.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct FamilyHandle(usize);

impl FamilyHandle {
    /// # Safety
    /// `family` must be a handle that the `rocksdb` crate gave out.
    pub(super) unsafe fn of(family: &impl AsColumnFamilyRef) -> Self {
        // SAFETY: the caller vouches for the handle, and the borrow keeps it alive.
        Self(unsafe { sk_family_handle(family.inner().cast()) })
    }

    /// RocksDB's own handle for the default column family, which lives as long as the database.
    ///
    /// # Safety
    /// This handle must be alive.
    pub(super) unsafe fn of_default_family(self) -> Self {
        // SAFETY: the caller vouches for the handle.
        Self(unsafe { sk_default_family_handle(self.0) })
    }

    /// # Safety
    /// The handle must be alive.
    #[inline]
    pub(super) unsafe fn live_version_number(self) -> u64 {
        // SAFETY: the caller vouches for the handle.
        unsafe { sk_live_version_number(self.0) }
    }
}

/// A version whose memtables and tables RocksDB keeps until this is dropped.
pub(super) struct HeldVersion {
    held: *mut c_void,
    facts: VersionFacts,
}

impl HeldVersion {
    /// # Safety
    /// The handle must outlive the result, and this thread must not hold RocksDB's mutex.
    pub(super) unsafe fn latest(handle: FamilyHandle) -> Self {
        let mut facts = MaybeUninit::uninit();
        // SAFETY: the caller vouches for the handle, and the adapter fills in the facts.
        unsafe {
            Self { held: sk_version_hold(handle.0, facts.as_mut_ptr()), facts: facts.assume_init() }
        }
    }

    /// Stays the same while only the memtables change.
    pub(super) fn tables_number(&self) -> u64 {
        self.facts.tables_number
    }

    pub(super) fn write_buffer_size(&self) -> usize {
        self.facts.write_buffer_size
    }

    pub(super) fn order(&self) -> Order {
        // SAFETY: the comparator lives as long as the database, and only its reads use the order.
        unsafe { Order::of(self.facts.comparator) }
    }

    /// From the top level down.
    pub(super) fn tables(&self) -> Vec<ListedTable<'_>> {
        extern "C" fn push(list: *mut c_void, table: &ListedTable<'_>) {
            // SAFETY: `list` is the vector below, and the table's keys live as long as the version.
            unsafe { &mut *list.cast::<Vec<ListedTable<'_>>>() }.push(*table);
        }
        let mut tables: Vec<ListedTable<'_>> = Vec::new();
        // SAFETY: the version is held, and `push` expects this list.
        unsafe { sk_version_list_tables(self.held, push, (&raw mut tables).cast()) };
        tables
    }

    pub(super) fn path_of(&self, table: &ListedTable<'_>) -> PathBuf {
        let mut path = Text::default();
        // SAFETY: the version is held, and the place outlives the call.
        unsafe { sk_version_table_path(self.held, table, path.place()) };
        path.bytes().path().to_owned()
    }

    /// Opens a table through the database's own file system.
    pub(super) fn open(&self, path: &Path) -> Result<OpenTableFile, Unusable> {
        // SAFETY: the version is held, and the adapter returns a new file or an error.
        unsafe {
            OpenTableFile::new(|error| {
                sk_version_open_table(self.held, Bytes::of_path(path), error)
            })
        }
    }
}

impl Version for HeldVersion {
    fn number(&self) -> u64 {
        self.facts.number
    }

    fn memtables(&self) -> Option<Vec<Arc<MemtableFilter>>> {
        let share = |index: usize| {
            // SAFETY: the list is as long as the facts say. Each pointer came from `Arc::into_raw`,
            // and its memtable, which the held version keeps alive, still has that reference.
            unsafe {
                let filter = self.facts.memtables.add(index).read().cast::<MemtableFilter>();
                Arc::increment_strong_count(filter);
                Arc::from_raw(filter)
            }
        };
        (self.facts.filtered_memtables == self.facts.all_memtables)
            .then(|| (0..self.facts.filtered_memtables).map(share).collect())
    }
}

impl Drop for HeldVersion {
    fn drop(&mut self) {
        // SAFETY: the hold is ours alone, and the caller of `latest` keeps the handle alive.
        unsafe { sk_version_release(self.held) }
    }
}
