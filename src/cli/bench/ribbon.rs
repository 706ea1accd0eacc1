//! Giving RocksDB's Ribbon filter as many bytes as the others have.

use std::path::Path;

use anyhow::Result;
use rocksdb::{BlockBasedOptions, Options, SstFileWriter};

use skipstone_adapter::table::local_source;

/// Ribbon is set by the size of a Bloom filter with the same rate, and its own size depends on the
/// table's. So this writes tables of `keys` keys in `folder`, until their filter has `bits_per_key`.
pub(super) fn ribbon_setting(bits_per_key: f64, keys: usize, folder: &Path) -> Result<f64> {
    let (path, keys) = (folder.join("sample.sst"), keys.clamp(1000, 100_000));
    let (mut low, mut high) = (bits_per_key, 100.0);
    while high / low > 1.005 {
        let (mut table, mut options) = (BlockBasedOptions::default(), Options::default());
        let setting = (low * high).sqrt();
        table.set_ribbon_filter(setting);
        options.set_block_based_table_factory(&table);
        let mut writer = SstFileWriter::create(&options);
        writer.open(&path)?;
        (0..keys).try_for_each(|key| writer.put(key.to_be_bytes(), ""))?;
        writer.finish()?;
        if local_source().open(&path)?.properties().filter_bytes as f64 * 8.0
            < bits_per_key * keys as f64
        {
            low = setting;
        } else {
            high = setting;
        }
    }
    Ok(high)
}
