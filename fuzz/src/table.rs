//! The reader that finds a table's filter, its partitions and its extra blocks.

use std::fs;
use std::ops::Range;
use std::sync::LazyLock;

use rocksdb::{BlockBasedIndexType, BlockBasedOptions, ChecksumType, Options, SstFileWriter};

use skipstone_adapter::table::local_source;
use skipstone_core::filter::hash::KeyHash;
use skipstone_core::format::extra_blocks::PROPERTY_LEN;
use skipstone_engine::host::{Answer, Order, TableFile};
use skipstone_engine::table::extra_blocks;
use skipstone_engine::table::filter::TableFilter;

use crate::filters::sealed_property;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

const KEYS: u32 = 300;

struct Sample {
    bytes: Vec<u8>,
    /// RocksDB's own parsers trust what passed its checksums. With those off, only the filters change.
    changeable: Vec<usize>,
    /// The value of the property that lists the extra blocks, if RocksDB would not see a change to it.
    property: Option<Range<usize>>,
    /// Whether some checksum, RocksDB's or ours, covers the filter.
    checked: bool,
}

static SAMPLES: LazyLock<Vec<Sample>> = LazyLock::new(|| {
    let settings = ["bloom:10", "compact:10", "stock:10", "auto:10+stock+ranges:16"].into_iter();
    let kinds = settings.flat_map(|setting| (0..4).map(move |n| (setting, n & 1 != 0, n & 2 != 0)));
    kinds.map(write_table).collect::<Outcome<_>>().expect("cannot write the tables to change")
});

fn key(index: u32) -> String {
    format!("key{index:04}")
}

fn write_table((setting, partitioned, checksums): (&str, bool, bool)) -> Outcome<Sample> {
    let (mut table, mut options) = (BlockBasedOptions::default(), Options::default());
    if !checksums {
        table.set_checksum_type(ChecksumType::NoChecksum);
    }
    if partitioned {
        table.set_index_type(BlockBasedIndexType::TwoLevelIndexSearch);
        table.set_partition_filters(true);
        table.set_block_size(256);
        table.set_metadata_block_size(128);
    }
    options.set_block_based_table_factory(&table);
    skipstone::install(&mut options, &setting.parse()?)?;
    let (file, mut writer) = (tempfile::NamedTempFile::new()?, SstFileWriter::create(&options));
    writer.open(file.path())?;
    (0..KEYS).try_for_each(|index| writer.put(key(index), ""))?;
    writer.finish()?;

    let table = local_source().open(file.path()).map_err(|cause| cause.to_string())?;
    let bytes = fs::read(&file)?;
    let listed = extra_blocks::listed(table.properties()).map_err(|cause| cause.to_string())?;
    let span = |offset: u64, len: u64| offset as usize..(offset + len) as usize;
    let (mut filters, mut property) = (Vec::new(), None);
    if listed.keys.is_some() {
        let blocks = listed.keys.into_iter().chain(listed.ranges);
        filters.extend(blocks.map(|block| span(block.offset, block.len.into())));
        let encoded = listed.encode();
        let start = bytes.windows(PROPERTY_LEN).position(|window| window == encoded);
        property = start.filter(|_| !checksums).map(|start| start..start + PROPERTY_LEN);
    } else {
        let parts = table.filter_partitions().map_err(|cause| cause.to_string())?;
        filters.extend(parts.iter().map(|part| span(part.location.offset, part.location.len)));
    }
    let end = if checksums { bytes.len() } else { filters[filters.len() - 1].end };
    let changeable = (filters[0].start..end).chain(property.clone().unwrap_or_default()).collect();
    let checked = checksums || setting != "stock:10";
    Ok(Sample { bytes, changeable, property, checked })
}

/// The first byte picks a table, and its top bit has the checksum of the property repaired. Each three bytes
/// after it give a place, and bits to flip.
pub fn table(bytes: &[u8]) -> bool {
    let Some((&choice, changes)) = bytes.split_first() else { return false };
    let sample = &SAMPLES[usize::from(choice) % SAMPLES.len()];
    let mut table = sample.bytes.clone();
    for &[low, high, bits] in changes.as_chunks().0 {
        let place = usize::from(u16::from_le_bytes([low, high])) % sample.changeable.len();
        table[sample.changeable[place]] ^= bits;
    }
    if let Some(property) = sample.property.clone().filter(|_| choice >= 0x80) {
        let sealed = sealed_property(&table[property.clone()]);
        table[property].copy_from_slice(&sealed);
    }
    let file =
        tempfile::NamedTempFile::new().and_then(|file| fs::write(&file, table).map(|()| file));
    let file = file.expect("cannot write a temporary file");
    let Ok(table) = local_source().open(file.path()) else { return false };
    let has_extra_block = use_extra_blocks(&*table);
    let Ok(filter) = TableFilter::read(&*table) else { return has_extra_block };
    for key in (0..KEYS).step_by(7).map(key) {
        let answer = filter.ask_key(key.as_bytes(), KeyHash::of(&key), &Order::Bytewise);
        assert!(answer != Answer::Absent || !sample.checked, "lost {key}");
    }
    filter.expected_fp_rate().is_finite()
}

/// Says whether either block could be read. Our own checksums always cover them.
fn use_extra_blocks(table: &dyn TableFile) -> bool {
    let keys = extra_blocks::read_keys(table).and_then(Result::ok);
    let ranges = extra_blocks::read_ranges(table).and_then(Result::ok);
    for key in (0..KEYS).step_by(7).map(key) {
        assert!(keys.as_ref().is_none_or(|filter| filter.may_contain(&key)), "lost {key}");
        assert!(ranges.as_ref().is_none_or(|filter| filter.may_contain_prefix(&key)), "lost {key}");
    }
    keys.is_some() || ranges.is_some()
}
