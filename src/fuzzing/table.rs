//! The reader that finds a table's filter and its partitions.

use std::fs;
use std::ops::Range;
use std::sync::LazyLock;

use rocksdb::{BlockBasedIndexType, BlockBasedOptions, ChecksumType, Options, SstFileWriter};

use crate::filter::hash::KeyHash;
use crate::rocks::sst::block::Answer;
use crate::rocks::sst::file::OpenTableFile;
use crate::rocks::sst::filter::TableFilter;
use crate::rocks::sst::order::{BYTEWISE_NAME, Order};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

const KEYS: u32 = 300;

struct Sample {
    bytes: Vec<u8>,
    /// RocksDB's own parsers trust what passed its checksums. With those off, only the filter changes.
    changeable: Range<usize>,
    /// Whether some checksum, RocksDB's or ours, covers the filter.
    checked: bool,
}

static SAMPLES: LazyLock<Vec<Sample>> = LazyLock::new(|| {
    let settings = ["bloom:10", "compact:10", "stock:10"].into_iter();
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
    crate::install(&mut options, &setting.parse()?)?;
    let (file, mut writer) = (tempfile::NamedTempFile::new()?, SstFileWriter::create(&options));
    writer.open(file.path())?;
    (0..KEYS).try_for_each(|index| writer.put(key(index), ""))?;
    writer.finish()?;

    let parts = OpenTableFile::at(file.path()).and_then(|table| table.filter_parts());
    let (parts, bytes) = (parts.map_err(|cause| cause.to_string())?, fs::read(file)?);
    let (first, last) = (parts[0].place, parts[parts.len() - 1].place);
    let end = if checksums { bytes.len() } else { (last.offset + last.len) as usize };
    let checked = checksums || setting != "stock:10";
    Ok(Sample { bytes, changeable: first.offset as usize..end, checked })
}

/// The first byte picks a table. Each three after it give a place, and bits to flip.
pub fn table(bytes: &[u8]) -> bool {
    let Some((&choice, changes)) = bytes.split_first() else { return false };
    let sample = &SAMPLES[usize::from(choice) % SAMPLES.len()];
    let mut table = sample.bytes.clone();
    let changeable = &mut table[sample.changeable.clone()];
    for &[low, high, bits] in changes.as_chunks().0 {
        changeable[usize::from(u16::from_le_bytes([low, high])) % changeable.len()] ^= bits;
    }
    let file =
        tempfile::NamedTempFile::new().and_then(|file| fs::write(&file, table).map(|()| file));
    let file = file.expect("cannot write a temporary file");
    let Ok(table) = OpenTableFile::at(file.path()) else { return false };
    std::hint::black_box(table.binding());
    let Ok(filter) = TableFilter::read(&table) else { return false };
    let order = || Order::named(BYTEWISE_NAME).expect("it is built in");
    for key in (0..KEYS).step_by(7).map(key) {
        let answer = filter.ask_key(key.as_bytes(), KeyHash::of(&key), order);
        assert!(answer != Answer::Absent || !sample.checked, "lost {key}");
    }
    filter.expected_fp_rate().is_finite()
}
