//! The table builder's calls from C++: planning a new table's filters, and building those that RocksDB's
//! filter policy does not.

use std::ffi::{c_int, c_void};

use skipstone_engine::build::extra_filters::{self, ExtraFiltersBuilder, WriterSetup};
use skipstone_engine::build::sizing::NewTable;
use skipstone_engine::host::{BuildPlan, TableSource as _};
use skipstone_engine::installation::Installation;
use skipstone_engine::sync::catch_panic;

use super::file::TableFile;
use super::source::{Source, TableSource};
use crate::ffi::{Bytes, CxxString, Owned};
use crate::options::keys::{SharedExtractor, usable_extractor};

/// [`NewTable`], as C++ fills it in.
#[repr(C)]
pub(super) struct RawNewTable<'a> {
    family: Bytes<'a>,
    /// Negative outside a database.
    level: c_int,
    flush: bool,
    bottommost: bool,
}

impl From<&RawNewTable<'_>> for NewTable {
    fn from(table: &RawNewTable<'_>) -> Self {
        let RawNewTable { flush, bottommost, .. } = *table;
        Self { family: table.family.text(), level: table.level.try_into().ok(), flush, bottommost }
    }
}

/// [`WriterSetup`], as C++ fills it in.
#[repr(C)]
struct RawWriterSetup<'a> {
    extractor: Option<&'a SharedExtractor>,
    replaced_bits_per_key: f64,
    has_policy: bool,
    hash_index: bool,
    in_byte_order: bool,
    size_limited: bool,
}

/// `None` after a panic, which may have left a key out.
struct ExtraFilters(Option<ExtraFiltersBuilder>);

/// Fills in `plan`, and returns null if the table gets no filter but the one in its filter block.
#[unsafe(no_mangle)]
extern "C" fn skipstone_plan_table(
    installation: &Installation,
    table: &RawNewTable<'_>,
    setup: &RawWriterSetup<'_>,
    plan: &mut BuildPlan,
) -> Option<Box<ExtraFilters>> {
    catch_panic(None, || {
        let RawWriterSetup {
            extractor,
            replaced_bits_per_key,
            has_policy,
            hash_index,
            size_limited,
            in_byte_order,
        } = *setup;
        let extractor = usable_extractor(extractor, has_policy);
        let setup = WriterSetup {
            extractor,
            hash_index,
            size_limited,
            in_byte_order,
            replaced_bits_per_key,
        };
        let extra;
        (*plan, extra) = extra_filters::plan(installation, &table.into(), setup);
        extra.map(|extra| Box::new(ExtraFilters(Some(extra))))
    })
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_extra_filters_add(extra: &mut ExtraFilters, key: Bytes<'_>) {
    if catch_panic(None, || extra.0.as_mut().map(|extra| extra.add(&key))).is_none() {
        extra.0 = None;
    }
}

/// Gives each block to `append`, which writes it into `table`, leaves its offset, and says whether the table
/// is still good. Leaves the property that locates the blocks, if there are any.
#[unsafe(no_mangle)]
extern "C" fn skipstone_extra_filters_write_blocks(
    extra: &mut ExtraFilters,
    entries: u64,
    append: extern "C" fn(*mut c_void, Bytes<'_>, &mut u64) -> bool,
    table: *mut c_void,
    property: &mut CxxString,
) {
    let append = |block: &[u8]| {
        let mut offset = 0;
        append(table, Bytes::of(block), &mut offset).then_some(offset)
    };
    if let Some(blocks) = catch_panic(None, || extra.0.take()?.write_blocks(entries, append)) {
        property.set(&blocks.encode());
    }
}

/// `table` has its size and its properties, and is not open.
#[unsafe(no_mangle)]
extern "C" fn skipstone_extra_filters_write_sidecars(
    extra: &mut ExtraFilters,
    path: Bytes<'_>,
    table: &TableFile,
    source: Owned<TableSource>,
) {
    let write = |extra: ExtraFiltersBuilder| {
        extra.write_sidecars(path.path(), &table.properties(), Source::new(source).files())
    };
    catch_panic(None, || extra.0.take().map(write));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_extra_filters_free(extra: Box<ExtraFilters>) {
    catch_panic((), || drop(extra));
}
