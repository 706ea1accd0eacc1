//! A table's file: its properties, the blocks of its filter, and its keys.

use std::ops::Deref;
use std::sync::Arc;

use skipstone_core::filter::aligned::AlignedBytes;
use skipstone_core::stats::Unusable;
use skipstone_engine::host::{
    self, BlockLocation, FilterPartition, KeyIterator, NewStockReader, TableProperties,
    TableSource, TableSummary,
};

use super::stock_filter::new_stock_reader;
use crate::ffi::{Bytes, Owned, Sink, Text, attempt, collect, opaque, with_sink};

opaque!(TableFile, KeyScan);

/// RocksDB follows each block with a compression type and a checksum.
const BLOCK_TRAILER_LEN: usize = 5;

/// [`TableProperties`], as C++ fills it in.
#[repr(C)]
struct RawProperties<'a> {
    summary: TableSummary,
    column_family: Bytes<'a>,
    filter_name: Bytes<'a>,
    comparator: Bytes<'a>,
    prefix_extractor: Bytes<'a>,
    extra_blocks: Bytes<'a>,
    has_extra_blocks: bool,
}

/// [`FilterPartition`], as C++ fills it in.
#[repr(C)]
struct RawPartition<'a> {
    last_key: Bytes<'a>,
    location: BlockLocation,
}

unsafe extern "C" {
    safe fn sk_table_properties(file: &TableFile) -> RawProperties<'_>;
    /// Every location that it gives lies inside the file.
    safe fn sk_table_partitions(
        file: &TableFile,
        partitions: &Sink<RawPartition<'_>>,
        error: &mut Text,
    );
    /// `buffer` must have room for the block and its trailer.
    fn sk_table_read_block(
        file: &TableFile,
        location: BlockLocation,
        buffer: *mut u8,
        error: &mut Text,
    );
    /// Opens the table again with RocksDB's own reader, so the scan does not borrow `file`.
    safe fn sk_scan_open(file: &TableFile, error: &mut Text) -> Option<Owned<KeyScan>>;
    /// Returns whether the table has ended.
    safe fn sk_scan_advance(scan: &mut KeyScan, keys: &Sink<Bytes<'_>>, error: &mut Text) -> bool;
}

/// Sorts the text of a RocksDB status into damage, which lasts, and a failure that may pass.
pub(super) fn table_failure(status: String) -> Unusable {
    match status.strip_prefix("Corruption: ") {
        Some(cause) => Unusable::Damaged(cause.to_owned()),
        None => Unusable::Unreadable(status),
    }
}

impl TableFile {
    pub(super) fn properties(&self) -> TableProperties {
        let raw = sk_table_properties(self);
        TableProperties {
            summary: raw.summary,
            column_family: raw.column_family.text(),
            filter_name: raw.filter_name.text(),
            comparator: raw.comparator.text(),
            prefix_extractor: raw.prefix_extractor.text(),
            extra_blocks: raw.has_extra_blocks.then(|| raw.extra_blocks.to_vec()),
        }
    }
}

/// `F` owns a file that we opened, or borrows one that RocksDB has open.
pub(super) struct OpenTable<F> {
    file: F,
    properties: TableProperties,
    source: Arc<dyn TableSource>,
}

impl<F: Deref<Target = TableFile>> OpenTable<F> {
    pub(super) fn new(file: F, source: Arc<dyn TableSource>) -> Self {
        Self { properties: file.properties(), file, source }
    }
}

impl<F: Deref<Target = TableFile>> host::TableFile for OpenTable<F> {
    fn properties(&self) -> &TableProperties {
        &self.properties
    }

    fn source(&self) -> &Arc<dyn TableSource> {
        &self.source
    }

    fn filter_partitions(&self) -> Result<Vec<FilterPartition>, Unusable> {
        let convert = |raw: &RawPartition<'_>| FilterPartition {
            last_key: raw.last_key.to_vec(),
            location: raw.location,
        };
        attempt(|error| collect(convert, |sink| sk_table_partitions(&self.file, sink, error)).0)
            .map_err(table_failure)
    }

    fn read_block(&self, location: BlockLocation) -> Result<AlignedBytes, Unusable> {
        if location.offset.saturating_add(location.len) > self.properties.identity.file_bytes {
            return Err(Unusable::Damaged("a block lies outside the file".to_owned()));
        }
        let mut block = AlignedBytes::zeroed(location.len as usize + BLOCK_TRAILER_LEN);
        // SAFETY: the buffer was just made with room for the block and its trailer.
        attempt(|error| unsafe {
            sk_table_read_block(&self.file, location, block.as_mut_ptr(), error)
        })
        .map_err(table_failure)?;
        block.truncate(location.len as usize);
        Ok(block)
    }

    fn keys(&self) -> Result<Box<dyn KeyIterator>, Unusable> {
        let scan = attempt(|error| sk_scan_open(&self.file, error)).map_err(table_failure)?;
        Ok(Box::new(scan.expect("there was no error")))
    }

    fn stock_reader(&self) -> NewStockReader {
        new_stock_reader
    }
}

impl KeyIterator for Owned<KeyScan> {
    fn advance(&mut self, visit: &mut dyn FnMut(&[u8]) -> bool) -> Result<bool, Unusable> {
        attempt(|error| {
            with_sink(|key: &Bytes<'_>| visit(key), |keys| sk_scan_advance(self, keys, error))
        })
        .map_err(table_failure)
    }
}
