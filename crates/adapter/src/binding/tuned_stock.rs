//! Stock RocksDB at its best, over tables that were written with other filters or none. RocksDB's own code
//! builds a Ribbon filter for each table in memory, and RocksDB's own reader asks it.

use rocksdb::Options;

use super::raw;
use crate::ffi::{Owned, opaque};
use crate::options;

opaque!(RibbonFilters);

unsafe extern "C" {
    safe fn sk_ribbon_filters_new(bloom_equivalent_bits: f64) -> Owned<RibbonFilters>;
    safe fn sk_ribbon_filters_bytes(filters: &RibbonFilters) -> u64;
    safe fn sk_ribbon_filters_use(filters: &RibbonFilters, options: &mut options::Options);
}

/// The filters of one database, which must be open only for reading and have no timestamps.
pub struct TunedStock(Owned<RibbonFilters>);

impl TunedStock {
    /// RocksDB sizes a Ribbon filter by the bits a key of a Bloom filter with the same rate.
    pub fn new(bloom_equivalent_bits: f64) -> Self {
        Self(sk_ribbon_filters_new(bloom_equivalent_bits.max(1.0)))
    }

    /// Changes the options of one column family. They get a Bloom filter in the memtable too. Later changes
    /// to their table options would undo this.
    pub fn apply_to(&self, options: &mut Options) {
        options.set_memtable_prefix_bloom_ratio(0.02);
        options.set_memtable_whole_key_filtering(true);
        options.set_optimize_filters_for_hits(false);
        sk_ribbon_filters_use(&self.0, raw::options_mut(options));
    }

    /// The size of the filters of the tables that have been opened so far.
    pub fn filter_bytes(&self) -> u64 {
        sk_ribbon_filters_bytes(&self.0)
    }
}
