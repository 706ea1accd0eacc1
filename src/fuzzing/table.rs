//! The reader that finds a table's filter and its partitions.

use std::fs;
use std::sync::LazyLock;

use rocksdb::{BlockBasedIndexType, BlockBasedOptions, ChecksumType, Options, SstFileWriter};

use crate::filter::hash::KeyHash;
use crate::rocks::order::{BYTEWISE_NAME, Order};
use crate::rocks::table_file::OpenTableFile;
use crate::rocks::table_filter::TableFilter;

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// With RocksDB's checksums off, every change reaches a parser.
static TABLES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let settings = ["bloom:10", "compact:10", "stock:10"].into_iter();
    let kinds =
        settings.flat_map(|setting| [(setting, false, 7), (setting, true, 7), (setting, true, 3)]);
    kinds.map(write_table).collect::<Outcome<_>>().expect("cannot write the tables to change")
});

fn key(index: u32) -> String {
    format!("key{index:04}")
}

fn write_table((setting, partitioned, format_version): (&str, bool, i32)) -> Outcome<Vec<u8>> {
    let (mut table, mut options) = (BlockBasedOptions::default(), Options::default());
    table.set_checksum_type(ChecksumType::NoChecksum);
    table.set_format_version(format_version);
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
    (0..300).try_for_each(|index| writer.put(key(index), ""))?;
    writer.finish()?;
    Ok(fs::read(file)?)
}

/// The first byte picks a table. Each three after it give a place, from its end, and bits to flip.
pub fn table(bytes: &[u8]) -> bool {
    let Some((&choice, changes)) = bytes.split_first() else { return false };
    let mut table = TABLES[usize::from(choice) % TABLES.len()].clone();
    for &[low, high, bits] in changes.as_chunks().0 {
        let place = table.len() - 1 - usize::from(u16::from_le_bytes([low, high])) % table.len();
        table[place] ^= bits;
    }
    let file =
        tempfile::NamedTempFile::new().and_then(|file| fs::write(&file, table).map(|()| file));
    let file = file.expect("cannot write a temporary file");
    let Ok(table) = OpenTableFile::at(file.path()) else { return false };
    std::hint::black_box(table.binding());
    let Ok(filter) = TableFilter::read(&table) else { return false };
    let order = || Order::named(BYTEWISE_NAME).expect("it is built in");
    for key in (0..320).step_by(7).map(key) {
        std::hint::black_box(filter.ask_key(key.as_bytes(), KeyHash::of(&key), order));
    }
    filter.expected_fp_rate().is_finite()
}
