//! RocksDB's side of the protocol: an open column family, and its versions.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::ptr::NonNull;
use std::sync::Arc;

use super::memtable::MemtableFilter;
use super::protocol::Version;
use crate::filter::range::span::Span;
use crate::rocks::sst::file::TableSource;
use crate::rocks::sys::{
    self, Bytes, ColumnFamilyData, ColumnFamilyHandle, FamilyFacts, ListedTable, SharedExtractor,
    SliceTransform, Text, VersionFacts,
};

impl ColumnFamilyHandle {
    #[inline]
    pub(crate) fn family(&self) -> &ColumnFamilyData {
        // SAFETY: a handle keeps its column family alive.
        unsafe { sys::sk_family_of(self) }
    }
}

impl ColumnFamilyData {
    pub(crate) fn facts(&self) -> FamilyFacts<'_> {
        // SAFETY: the facts borrow from the column family, as their lifetime says.
        unsafe { sys::sk_family_facts(self) }
    }

    /// Counts in RocksDB's statistics what it would have, had it answered the read itself.
    pub(super) fn count_answered(&self, what: sys::Answered, tables_skipped: u64) {
        // SAFETY: the column family is alive, and keeps its statistics, which are thread-safe.
        unsafe { sys::sk_count_answered(self, what, tables_skipped) }
    }

    #[inline]
    pub(super) fn live_version_number(&self) -> u64 {
        // SAFETY: the column family is alive, and the number is atomic.
        unsafe { sys::sk_live_version_number(self) }
    }

    #[inline(always)]
    pub(super) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }
}

/// An open database. It is used only by its own reads, during which it is alive.
#[derive(Clone, Copy)]
pub(super) struct Database(*mut c_void);

// SAFETY: RocksDB's databases are thread-safe.
unsafe impl Send for Database {}
// SAFETY: as above.
unsafe impl Sync for Database {}

impl Database {
    /// False only if `family`'s live version has this number, and its memtables no key in the span.
    pub(super) fn memtables_meet(
        self,
        family: &ColumnFamilyData,
        number: u64,
        span: Span<'_>,
    ) -> bool {
        let [first, last] = [span.first, span.last].map(Bytes::of);
        // SAFETY: the database outlives its column family, which is borrowed.
        unsafe { sys::sk_memtables_meet(self.0, family, number, first, last) }
    }
}

/// A column family that RocksDB keeps until this is dropped.
pub(super) struct RetainedFamily {
    db: *mut c_void,
    family: NonNull<ColumnFamilyData>,
}

// SAFETY: RocksDB's databases and column families are thread-safe.
unsafe impl Send for RetainedFamily {}

impl RetainedFamily {
    /// # Safety
    /// The result must be dropped before the database closes, and never be used or dropped by a
    /// thread that holds RocksDB's mutex.
    pub(super) unsafe fn of(handle: &ColumnFamilyHandle) -> Self {
        // SAFETY: the handle keeps the column family alive until it has been retained.
        Self { db: unsafe { sys::sk_family_retain(handle) }, family: handle.family().into() }
    }

    pub(super) fn get(&self) -> &ColumnFamilyData {
        // SAFETY: it is retained.
        unsafe { self.family.as_ref() }
    }

    pub(super) fn database(&self) -> Database {
        Database(self.db)
    }

    pub(super) fn latest_version(&self) -> HeldVersion<'_> {
        // SAFETY: the caller of `of` vouched for the database and its mutex, and the adapter returns
        // a new hold, which is never null.
        unsafe {
            let held = NonNull::new_unchecked(sys::sk_version_hold(self.db, self.family.as_ptr()));
            HeldVersion { held, facts: sys::sk_version_facts(held.as_ref()), family: PhantomData }
        }
    }
}

impl Drop for RetainedFamily {
    fn drop(&mut self) {
        // SAFETY: the caller of `of` vouched for the database and its mutex.
        unsafe { sys::sk_family_release(self.db, self.family.as_ptr()) }
    }
}

/// A version whose memtables and tables RocksDB keeps until this is dropped.
pub(super) struct HeldVersion<'f> {
    held: NonNull<sys::HeldVersion>,
    pub(super) facts: VersionFacts,
    family: PhantomData<&'f RetainedFamily>,
}

impl HeldVersion<'_> {
    fn get(&self) -> &sys::HeldVersion {
        // SAFETY: the hold is ours until `drop`.
        unsafe { self.held.as_ref() }
    }

    /// The file numbers of each level's tables, in RocksDB's order.
    pub(super) fn table_numbers(&self) -> Vec<Vec<u64>> {
        // SAFETY: the level exists, and the list has room for its tables, which never change.
        let level = |level| unsafe {
            let mut numbers = vec![0; sys::sk_version_table_count(self.get(), level)];
            sys::sk_version_table_numbers(self.get(), level, numbers.as_mut_ptr());
            numbers
        };
        (0..self.facts.levels).map(level).collect()
    }

    /// # Safety
    /// The place must be one in [`table_numbers`](Self::table_numbers).
    pub(super) unsafe fn table(&self, level: usize, index: usize) -> (ListedTable<'_>, PathBuf) {
        let mut path = Text::default();
        // SAFETY: the caller vouches for the place.
        let table = unsafe { sys::sk_version_table(self.get(), level as _, index) };
        // SAFETY: the table is this version's.
        unsafe { sys::sk_version_table_path(self.get(), &table, &mut path) };
        (table, path.bytes().path().to_owned())
    }

    pub(super) fn table_source(&self) -> TableSource {
        // SAFETY: the adapter makes a new one.
        unsafe { TableSource::own(sys::sk_version_source(self.get())) }
    }

    pub(super) fn extractor(&self) -> Option<Extractor> {
        // SAFETY: the adapter makes a new reference, or returns null.
        let shared = NonNull::new(unsafe { sys::sk_version_extractor(self.get()) })?;
        let mut extractor = Extractor { shared, name: Box::default() };
        extractor.name = extractor.get().name();
        Some(extractor)
    }
}

impl Version for HeldVersion<'_> {
    fn number(&self) -> u64 {
        self.facts.number
    }

    fn memtables(&self) -> Option<Vec<Arc<MemtableFilter>>> {
        extern "C" fn push(list: *mut c_void, filter: *const sys::MemtableFilter) {
            // SAFETY: `list` is the vector below. The filter came from `Arc::into_raw`, and its
            // memtable, which the held version keeps alive, still has that reference.
            unsafe {
                let filter = filter.cast::<MemtableFilter>();
                Arc::increment_strong_count(filter);
                (*list.cast::<Vec<Arc<MemtableFilter>>>()).push(Arc::from_raw(filter));
            }
        }
        let mut filters: Vec<Arc<MemtableFilter>> = Vec::new();
        // SAFETY: `push` expects this list.
        let all = unsafe { sys::sk_version_memtables(self.get(), push, (&raw mut filters).cast()) };
        (filters.len() == all).then_some(filters)
    }
}

impl Drop for HeldVersion<'_> {
    fn drop(&mut self) {
        // SAFETY: the hold is ours alone, and its column family is still retained.
        unsafe { sys::sk_version_release(self.held.as_ptr()) }
    }
}

/// A version's prefix extractor, which may outlive the version.
pub(super) struct Extractor {
    shared: NonNull<SharedExtractor>,
    pub(super) name: Box<str>,
}

// SAFETY: RocksDB requires extractors to be thread-safe.
unsafe impl Send for Extractor {}
// SAFETY: as above.
unsafe impl Sync for Extractor {}

impl Extractor {
    pub(super) fn get(&self) -> &SliceTransform {
        // SAFETY: our reference keeps the extractor alive.
        unsafe { sys::sk_extractor_get(self.shared.as_ref()) }
    }
}

impl Drop for Extractor {
    fn drop(&mut self) {
        // SAFETY: the reference is ours alone.
        unsafe { sys::sk_extractor_free(self.shared.as_ptr()) }
    }
}
