//! The filters and their format, with no database.

mod damage;
mod extra_blocks;
mod golden;
mod probes;
mod ranges;
mod second_range_reader;
mod second_reader;
mod settings;
mod standalone;

use skipstone::{Filter, FilterBuilder};

/// Every test of a layout's behaviour runs over all of them.
const LAYOUTS: [&str; 2] = ["bloom", "compact"];

fn builder(setting: &str) -> FilterBuilder {
    FilterBuilder::new(&setting.parse().unwrap()).with_salt(7)
}

fn key(index: u64) -> String {
    format!("key{index}")
}

/// Holds `key(0)` to `key(count - 1)`.
fn filter_of(setting: &str, count: u64) -> Filter<'static> {
    let mut builder = builder(setting);
    (0..count).for_each(|index| builder.add(key(index)));
    builder.finish()
}

/// Changes a descriptor, as a newer or a faulty writer might, and repairs the checksum.
fn resealed(block: &[u8], change: impl FnOnce(&mut [u8])) -> Vec<u8> {
    let mut block = block.to_vec();
    let end = block.len() - 9;
    change(&mut block[end - 32..end]);
    let checksum = crc32fast::hash(&block[..end]);
    block[end..end + 4].copy_from_slice(&checksum.to_le_bytes());
    block
}
