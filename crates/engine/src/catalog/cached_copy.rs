//! A table's file whose whole filter block has been copied from the block cache, and need not be read.

use std::cell::Cell;
use std::sync::Arc;

use skipstone_core::filter::aligned::AlignedBytes;
use skipstone_core::stats::Unusable;

use crate::host::{
    BlockLocation, FilterPartition, KeyIterator, NewStockReader, TableFile, TableProperties,
    TableSource,
};

/// Only for reading the filter block, which it knows by its length.
pub(super) struct WithCachedCopy<'a> {
    pub(super) file: &'a dyn TableFile,
    /// The block passed the table's checksum on its way into the cache.
    pub(super) copy: Cell<Option<AlignedBytes>>,
}

impl TableFile for WithCachedCopy<'_> {
    fn read_block(&self, location: BlockLocation) -> Result<AlignedBytes, Unusable> {
        let copy = self.copy.take().filter(|copy| copy.len() as u64 == location.len);
        copy.map_or_else(|| self.file.read_block(location), Ok)
    }

    fn properties(&self) -> &TableProperties {
        self.file.properties()
    }

    fn source(&self) -> &Arc<dyn TableSource> {
        self.file.source()
    }

    fn filter_partitions(&self) -> Result<Vec<FilterPartition>, Unusable> {
        self.file.filter_partitions()
    }

    fn keys(&self) -> Result<Box<dyn KeyIterator>, Unusable> {
        self.file.keys()
    }

    fn stock_reader(&self) -> NewStockReader {
        self.file.stock_reader()
    }
}
