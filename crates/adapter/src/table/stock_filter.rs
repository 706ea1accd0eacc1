//! RocksDB's reader for its own Bloom and Ribbon filters.

use std::ffi::c_int;
use std::sync::Arc;

use skipstone_core::filter::aligned::Block;
use skipstone_engine::host::{CheckedBlock, StockReader};

use crate::ffi::{Bytes, Owned, opaque};

opaque!(StockFilterReader);

unsafe extern "C" {
    /// The block must outlive the reader, and its metadata must fit its length.
    fn sk_stock_filter_new(block: Bytes<'_>) -> Owned<StockFilterReader>;
    safe fn sk_stock_filter_probe(reader: &StockFilterReader, entry: Bytes<'_>) -> bool;
    safe fn sk_stock_bloom_rate(legacy: bool, keys: usize, bytes: usize, probes: c_int) -> f64;
}

struct Reader<'a> {
    /// Declared first, so that it is dropped before the block that it points into.
    reader: Owned<StockFilterReader>,
    block: Block<'a>,
}

pub fn new_stock_reader(block: CheckedBlock<'_>) -> Arc<dyn StockReader + '_> {
    let block = block.into_block();
    // SAFETY: the block's bytes do not move with it, and the engine has checked its metadata.
    Arc::new(Reader { reader: unsafe { sk_stock_filter_new(Bytes::of(block.bytes())) }, block })
}

impl StockReader for Reader<'_> {
    fn bytes(&self) -> &[u8] {
        self.block.bytes()
    }

    #[inline]
    fn may_contain(&self, entry: &[u8]) -> bool {
        sk_stock_filter_probe(&self.reader, Bytes::of(entry))
    }

    fn bloom_rate(&self, legacy: bool, keys: usize, bytes: usize, probes: u8) -> f64 {
        sk_stock_bloom_rate(legacy, keys, bytes, probes.into())
    }
}
