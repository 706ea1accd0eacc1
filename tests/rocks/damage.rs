//! A filter that cannot be trusted answers "maybe", and is reported.

use std::fs;

use rocksdb::{BlockBasedOptions, ChecksumType, DB, Options};
use skipstone::{Db, Unusable, install};
use tempfile::TempDir;

use crate::fixture::*;

/// With RocksDB's checksums off, ours is the only guard.
fn unchecked(table: &mut BlockBasedOptions) {
    table.set_checksum_type(ChecksumType::NoChecksum);
}

fn one_table(options: &Options, keys: u32) -> (TempDir, Vec<u8>) {
    let folder = folder();
    flush_keys(&Db::open(options, &folder, &bloom()).unwrap(), 0..keys + 1);
    let table = fs::read(&table_files(folder.path())[0]).unwrap();
    (folder, table)
}

/// Swaps in the table, checks every key through the gate, and gives the reported reason.
fn reason_with(options: &Options, folder: &TempDir, table: &[u8], keys: u32) -> Unusable {
    fs::write(&table_files(folder.path())[0], table).unwrap();
    let db = Db::open_for_read_only(options, folder, false, &bloom()).unwrap();
    check_keys(keys, gated(&db));
    let stats = db.stats();
    assert!(stats.total.unfiltered_reads > 0 && stats.total.unusable_tables == 1, "{stats}");
    assert!(stats.to_string().contains(".sst"));
    stats.tables().next().unwrap().unusable.clone().unwrap()
}

#[test]
fn no_flipped_bit_hides_a_key() {
    for (options, stride) in [(options_with(unchecked), 1), (options(), 13)] {
        let (folder, table) = one_table(&options, 20);
        let block = bloom_block(&table);
        for bit in (block.start * 8..block.end * 8).step_by(stride) {
            let mut damaged = table.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            let reason = reason_with(&options, &folder, &damaged, 20);
            assert!(matches!(reason, Unusable::Damaged(_) | Unusable::Unknown(_)), "{reason}");
        }
    }
}

#[test]
fn a_block_from_a_newer_release_says_maybe() {
    let options = options_with(unchecked);
    let (folder, table) = one_table(&options, 200);
    let block = bloom_block(&table);
    for (from_end, field) in [(10, "version"), (11, "layout"), (12, "hash")] {
        let mut newer = table.clone();
        newer[block.start..block.end - 41].fill(0);
        newer[block.end - from_end] = 99;
        let checksum = crc32fast::hash(&newer[block.start..block.end - 9]);
        newer[block.end - 9..block.end - 5].copy_from_slice(&checksum.to_le_bytes());
        let reason = reason_with(&options, &folder, &newer, 200);
        assert!(matches!(&reason, Unusable::Unknown(cause) if cause.contains(field)), "{reason}");
    }
}

#[test]
fn one_bad_partition_does_not_spoil_the_others() {
    let options = options_with(partitioned);
    let (folder, mut table) = one_table(&options, 5000);
    let block = bloom_block(&table);
    table[block.start..block.end - 41].fill(0);
    assert!(matches!(reason_with(&options, &folder, &table, 5000), Unusable::Damaged(_)));
    let db = Db::open(&options, &folder, &bloom()).unwrap();
    assert_gated(&db, 5000, gated(&db));
}

#[test]
fn damage_is_caught_in_a_filter_that_is_left_to_the_block_cache() {
    for tune in [unchecked, |_: &mut BlockBasedOptions| {}] {
        let mut options = options_with(|table| {
            tune(table);
            table.set_cache_index_and_filter_blocks(true);
        });
        options.set_max_open_files(20);
        let (folder, mut table) = one_table(&options, 200);
        let block = bloom_block(&table);
        table[block.start..block.end - 41].fill(0);
        fs::write(&table_files(folder.path())[0], table).unwrap();
        let filters = install(&mut options, &bloom()).unwrap();
        let db = DB::open(&options, &folder).unwrap();
        check_keys(200, plain(&db));
        let stats = filters.stats();
        assert!(stats.tables().all(|table| table.left_to_block_cache && table.unusable.is_some()));
        assert_eq!(stats.total.unfiltered_reads, 400);
    }
}
