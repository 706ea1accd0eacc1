//! An open column family and its SuperVersions, as the engine's `Host` and `Version`.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::sync::Arc;

use skipstone_core::filter::range::span::Span;
use skipstone_engine::host::{
    self, Answered, ColumnFamily, FamilyInfo, Host, PrefixExtractor, TableIdentity, Version,
    VersionTable,
};
use skipstone_engine::memtable::MemtableFilter;

use super::memtable::MemtableKeys;
use crate::ffi::{Bytes, Owned, Sink, Text, collect, opaque};
use crate::options::ColumnFamilyOptions;
use crate::options::keys::KeyOrder;
use crate::table::source::{Source, TableSource};

opaque!(ColumnFamilyHandle, ColumnFamilyData, DBImpl, RetainedFamily, HeldVersion);

#[repr(C)]
struct FamilySummary<'a> {
    name: Bytes<'a>,
    id: usize,
    options: &'a ColumnFamilyOptions,
    order: KeyOrder<'a>,
    has_statistics: bool,
    is_dropped: bool,
}

#[repr(C)]
struct VersionSummary {
    number: u64,
    tables_number: u64,
    levels: c_int,
}

/// A table as a MANIFEST lists it.
#[repr(C)]
pub(crate) struct ListedTable<'a> {
    pub(crate) number: u64,
    pub(crate) identity: TableIdentity,
    pub(crate) smallest: Bytes<'a>,
    pub(crate) largest: Bytes<'a>,
    pub(crate) level: u32,
}

unsafe extern "C" {
    safe fn sk_handle_family(handle: &ColumnFamilyHandle) -> &ColumnFamilyData;
    safe fn sk_handle_database(handle: &ColumnFamilyHandle) -> &DBImpl;
    pub(super) safe fn sk_database_name(db: &DBImpl) -> Bytes<'_>;
    safe fn sk_family_summary(family: &ColumnFamilyData) -> FamilySummary<'_>;
    safe fn sk_family_live_version(family: &ColumnFamilyData) -> u64;
    safe fn sk_family_record_answered(
        family: &ColumnFamilyData,
        read: Answered,
        tables_skipped: u64,
    );
    /// False only if the live version has this number, and none of its memtables has a key from `first` up
    /// to those that start with `last`, in bytewise order.
    safe fn sk_family_search_memtables(
        db: &DBImpl,
        family: &ColumnFamilyData,
        number: u64,
        first: Bytes<'_>,
        last: Bytes<'_>,
    ) -> bool;
    fn sk_family_retain(handle: &ColumnFamilyHandle) -> Owned<RetainedFamily>;
    /// The result must be dropped before `family` is.
    fn sk_version_hold(family: &RetainedFamily) -> Owned<HeldVersion>;
    safe fn sk_version_summary(version: &HeldVersion) -> VersionSummary;
    /// Gives each memtable that has a filter, and returns how many memtables there are.
    safe fn sk_version_memtables(version: &HeldVersion, memtables: &Sink<MemtableKeys>) -> usize;
    /// These two end the process if there is no such level or table.
    safe fn sk_version_file_numbers(version: &HeldVersion, level: c_int, numbers: &Sink<u64>);
    safe fn sk_version_table<'a>(
        version: &'a HeldVersion,
        level: c_int,
        index: usize,
        path: &mut Text,
    ) -> ListedTable<'a>;
    safe fn sk_version_source(version: &HeldVersion) -> Owned<TableSource>;
}

impl ColumnFamilyHandle {
    #[inline]
    pub fn family(&self) -> &ColumnFamilyData {
        sk_handle_family(self)
    }

    pub fn database(&self) -> &DBImpl {
        sk_handle_database(self)
    }
}

impl ColumnFamilyData {
    pub(super) fn info(&self) -> FamilyInfo {
        let FamilySummary { name, id, options, order, has_statistics, .. } =
            sk_family_summary(self);
        // SAFETY: the gate compares keys only while it retains the column family or serves a read of it, and
        // RocksDB needs the comparator for as long as the column family lives.
        let order = unsafe { order.to_order() };
        FamilyInfo {
            name: name.text(),
            address: self.address(),
            id,
            options: options.summary(),
            order,
            has_statistics,
        }
    }

    /// The gate's `SearchMemtables` for this column family of `db`.
    pub(crate) fn memtable_search<'a>(
        &'a self,
        db: &'a DBImpl,
    ) -> impl Fn(u64, Span<'_>) -> bool + 'a {
        move |number, span| {
            sk_family_search_memtables(
                db,
                self,
                number,
                Bytes::of(span.first),
                Bytes::of(span.last),
            )
        }
    }
}

impl ColumnFamily for ColumnFamilyData {
    #[inline(always)]
    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    #[inline]
    fn live_version(&self) -> u64 {
        sk_family_live_version(self)
    }

    fn record_answered(&self, read: Answered, tables_skipped: u64) {
        sk_family_record_answered(self, read, tables_skipped);
    }
}

/// A column family that RocksDB keeps until this is dropped.
pub(super) struct Family {
    retained: Owned<RetainedFamily>,
    /// It lives as long as `retained`, and is lent out for no longer.
    data: &'static ColumnFamilyData,
}

impl Family {
    /// # Safety
    /// The result must be dropped before the database closes.
    pub(super) unsafe fn retain(handle: &ColumnFamilyHandle) -> Box<dyn Host> {
        // SAFETY: the handle keeps the column family alive until it is retained, and the database outlives that.
        Box::new(unsafe {
            Self { retained: sk_family_retain(handle), data: &*std::ptr::from_ref(handle.family()) }
        })
    }
}

impl Host for Family {
    fn family(&self) -> &dyn ColumnFamily {
        self.data
    }

    fn info(&self) -> FamilyInfo {
        self.data.info()
    }

    fn is_dropped(&self) -> bool {
        sk_family_summary(self.data).is_dropped
    }

    fn current_version(&self) -> Box<dyn Version + '_> {
        // SAFETY: the result borrows `self`.
        Box::new(SuperVersion(unsafe { sk_version_hold(&self.retained) }, PhantomData))
    }
}

struct SuperVersion<'a>(Owned<HeldVersion>, PhantomData<&'a Family>);

impl Version for SuperVersion<'_> {
    fn number(&self) -> u64 {
        sk_version_summary(&self.0).number
    }

    fn memtables(&self) -> Option<Vec<Arc<MemtableFilter>>> {
        let (filters, all) = collect(
            |keys: &MemtableKeys| keys.filter.clone(),
            |sink| sk_version_memtables(&self.0, sink),
        );
        (filters.len() == all).then_some(filters)
    }

    fn tables_number(&self) -> u64 {
        sk_version_summary(&self.0).tables_number
    }

    fn file_numbers(&self) -> Vec<Vec<u64>> {
        let level =
            |level| collect(u64::clone, |sink| sk_version_file_numbers(&self.0, level, sink)).0;
        (0..sk_version_summary(&self.0).levels).map(level).collect()
    }

    fn table(&self, level: usize, index: usize) -> VersionTable<'_> {
        let mut path = Text::default();
        let ListedTable { identity, smallest, largest, .. } =
            sk_version_table(&self.0, level as c_int, index, &mut path);
        VersionTable {
            path: path.bytes().path().to_owned(),
            identity,
            ends: [smallest, largest].map(Bytes::into_slice),
        }
    }

    fn table_source(&self) -> Arc<dyn host::TableSource> {
        Source::new(sk_version_source(&self.0))
    }

    fn extractor(&self) -> Option<PrefixExtractor> {
        self.table_source().options().extractor.clone()
    }
}
