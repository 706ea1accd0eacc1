//! The best that stock RocksDB can do in a given memory: Ribbon at every level.

use skipstone_core::filter::compact::shape::rate_for_columns;
use skipstone_core::filter::layout::Layout;

/// The bits that RocksDB's Ribbon spends on each of its columns, measured in tables of 100,000 keys.
const BITS_A_COLUMN: f64 = 1.045;

pub struct Ribbon {
    /// RocksDB takes the size of a Bloom filter that has the same rate.
    setting: f64,
    pub rate: f64,
}

impl Ribbon {
    pub fn of(bits_per_key: f64) -> Self {
        let wanted = rate_for_columns(bits_per_key / BITS_A_COLUMN);
        let setting =
            Layout::Bloom.bits_for_rate(wanted).unwrap_or(Layout::Bloom.max_bits_per_key());
        let setting = (setting * 10.0).floor() / 10.0;
        Self { setting, rate: Layout::Bloom.rate_for_bits(setting) }
    }

    /// The memtable's filter spares an absent key the search of the skip list.
    pub fn options(&self) -> String {
        format!(
            "block_based_table_factory={{filter_policy=ribbonfilter:{}:-1;whole_key_filtering=true}};\
             optimize_filters_for_hits=false;memtable_whole_key_filtering=true;\
             memtable_prefix_bloom_size_ratio=0.02",
            self.setting
        )
    }
}
