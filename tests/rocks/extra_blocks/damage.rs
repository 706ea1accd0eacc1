//! An extra block that cannot be trusted answers "maybe", is reported, and is replaced by backfill.

use std::fs;
use std::ops::Range;

use skipstone::{Backfill, Unusable, install};
use skipstone_core::format::extra_blocks::{ExtraBlock, ExtraBlocks};
use tempfile::TempDir;

use super::*;
use crate::trial;

const FEW: u32 = 400;

/// With RocksDB's checksums off, ours are the only guard.
fn unchecked() -> Options {
    changed(uncompacted(options()), "block_based_table_factory={checksum=kNoChecksum}")
}

fn one_table(options: &Options, indices: Range<u32>) -> (TempDir, Vec<u8>) {
    let folder = folder();
    flush_keys(&Db::open(options, &folder, &both()).unwrap(), indices);
    let table = fs::read(&table_files(folder.path())[0]).unwrap();
    (folder, table)
}

fn listed(table: &[u8]) -> ExtraBlocks {
    ExtraBlocks::decode(&table[extra_blocks_property(table).unwrap()]).unwrap()
}

fn span(block: Option<ExtraBlock>) -> Range<usize> {
    let ExtraBlock { offset, len, .. } = block.unwrap();
    offset as usize..offset as usize + len as usize
}

/// Changes the property, and gives it a right checksum.
fn relist(table: &mut [u8], change: impl FnOnce(&mut ExtraBlocks)) {
    let (place, mut blocks) = (extra_blocks_property(table).unwrap(), listed(table));
    change(&mut blocks);
    table[place].copy_from_slice(&blocks.encode());
}

/// Checks every answer. Says whether lookups are filtered, and whether scans are.
fn filtered(db: &DB) -> [bool; 2] {
    let wasted = [check_keys(FEW, plain(db)), check_keys(FEW, scanning_forward(db))];
    wasted.map(|blocks| blocks < u64::from(FEW) / 4)
}

/// Swaps in the table, which must then be reported, and have only the filters that are `left`.
#[track_caller]
fn reason_with(options: &Options, folder: &TempDir, table: &[u8], left: [bool; 2]) -> Unusable {
    fs::write(&table_files(folder.path())[0], table).unwrap();
    let db = Db::open_for_read_only(options, folder, false, &both()).unwrap();
    assert_eq!(filtered(&db), left);
    let stats = db.stats();
    assert!(stats.total.unusable_tables == 1 && stats.to_string().contains(".sst"), "{stats}");
    assert_eq!(stats.total.unfiltered_reads > 0, !left[0]);
    stats.tables().next().unwrap().unusable.clone().unwrap()
}

#[test]
fn a_flipped_bit_in_a_block_costs_only_that_filter() {
    for options in [unchecked(), options()] {
        let (folder, table) = one_table(&options, 0..FEW + 1);
        let blocks = listed(&table);
        for (block, left) in [(blocks.keys, [false, true]), (blocks.ranges, [true, false])] {
            let Range { start, end } = span(block);
            for byte in (start..end - 41).step_by(97).chain((end - 41..end).step_by(4)) {
                let mut damaged = table.clone();
                damaged[byte] ^= 1 << (byte % 8);
                let reason = reason_with(&options, &folder, &damaged, left);
                assert!(matches!(reason, Unusable::Damaged(_)), "{reason}");
            }
        }
    }
}

#[test]
fn a_flipped_bit_in_the_property_costs_both() {
    let (folder, table) = one_table(&unchecked(), 0..FEW + 1);
    for byte in extra_blocks_property(&table).unwrap() {
        let mut damaged = table.clone();
        damaged[byte] ^= 1 << (byte % 8);
        let reason = reason_with(&unchecked(), &folder, &damaged, [false; 2]);
        assert!(matches!(reason, Unusable::Damaged(_)), "{reason}");
    }
}

#[test]
fn a_property_from_a_newer_release_says_maybe() {
    let (folder, mut table) = one_table(&unchecked(), 0..FEW + 1);
    let place = extra_blocks_property(&table).unwrap();
    let (covered, checksum) = table[place].split_at_mut(41);
    covered[40] = 2;
    checksum.copy_from_slice(&crc32fast::hash(covered).to_le_bytes());
    let reason = reason_with(&unchecked(), &folder, &table, [false; 2]);
    assert!(matches!(reason, Unusable::Unknown(_)), "{reason}");
}

#[test]
fn a_truncated_or_misplaced_block_says_maybe_and_backfill_replaces_it() {
    type Harm = fn(&mut [u8]);
    let [no_keys, no_ranges, neither] = [[false, true], [true, false], [false; 2]];
    let harms: [(Harm, [bool; 2]); 9] = [
        (|table| relist(table, |it| it.keys.as_mut().unwrap().len -= 1), no_keys),
        (|table| relist(table, |it| it.keys.as_mut().unwrap().len = 3), no_keys),
        (|table| relist(table, |it| it.keys.as_mut().unwrap().len = u32::MAX), no_keys),
        (|table| relist(table, |it| it.keys.as_mut().unwrap().offset = 0), no_keys),
        (|table| relist(table, |it| it.ranges.as_mut().unwrap().len /= 2), no_ranges),
        (|table| relist(table, |it| it.ranges.as_mut().unwrap().offset = u64::MAX), no_ranges),
        (|table| relist(table, |it| (it.keys, it.ranges) = (it.ranges, it.keys)), neither),
        (|table| relist(table, |it| it.entries += 1), neither),
        (
            |table| {
                let block = span(listed(table).keys);
                table[block.start + 100..block.end].fill(0);
            },
            no_keys,
        ),
    ];
    for (case, (harm, left)) in harms.into_iter().enumerate() {
        println!("case {case}");
        let (folder, mut table) = one_table(&unchecked(), 0..FEW + 1);
        harm(&mut table);
        reason_with(&unchecked(), &folder, &table, left);

        let db = Db::open(&unchecked(), &folder, &both()).unwrap();
        assert_eq!(Backfill::new(&both()).run(&folder).unwrap().built.len(), 1);
        eventually(|| db.stats().total.unusable_tables == 0 && db.stats().warnings.is_empty());
        db.flush().unwrap();
        assert_eq!(filtered(&db), [true; 2]);
        assert!(Backfill::new(&both()).run(&folder).unwrap().built.is_empty());
    }
}

#[test]
fn a_sound_block_of_another_table_hides_no_key() {
    // Bloom filters of equally many keys have the same length.
    let write = |indices: Range<u32>| {
        let folder = folder();
        let setting = config("bloom:10+stock+ranges:16");
        flush_keys(&Db::open(&unchecked(), &folder, &setting).unwrap(), indices);
        (fs::read(&table_files(folder.path())[0]).unwrap(), folder)
    };
    let ((mut table, folder), (other, _)) = (write(0..FEW + 1), write(1000..1000 + FEW + 1));
    let place = span(listed(&table).keys);
    table[place].copy_from_slice(&other[span(listed(&other).keys)]);
    let reason = reason_with(&unchecked(), &folder, &table, [false, true]);
    assert!(reason.to_string().contains("not the one"), "{reason}");
}

#[test]
fn stock_rocksdbs_filter_serves_in_place_of_a_damaged_one() {
    let stock = options_with(|table| table.set_bloom_filter(10.0, false));
    let (folder, mut table) = one_table(&stock, 0..FEW + 1);
    let block = span(listed(&table).keys);
    table[block.start] ^= 1;
    reason_with(&stock, &folder, &table, [true; 2]);
    assert_filtered(FEW, plain(&DB::open(&stock, &folder).unwrap()));
}

#[test]
fn a_failed_read_of_a_block_or_a_sidecar_is_tried_again() {
    if let Some(path) = trial::job() {
        let mut options = options();
        let filters = install(&mut options, &both()).unwrap();
        let db = DB::open(&options, path).unwrap();
        filtered(&db);
        eventually(|| filters.stats().total.unusable_tables == 0 && filtered(&db) == [true; 2]);
        return eventually(|| filters.stats().warnings.is_empty());
    }
    // Each case gives a database, the file whose read is to fail, and the offset of that read.
    let in_table = |block: fn(ExtraBlocks) -> Option<ExtraBlock>| {
        let (folder, table) = one_table(&options(), 0..FEW + 1);
        let file = table_files(folder.path()).remove(0);
        (folder, file, span(block(listed(&table))).start)
    };
    let in_sidecar = |index: usize| {
        let folder = folder();
        flush_keys(&DB::open(&options(), &folder).unwrap(), 0..FEW + 1);
        Backfill::new(&both()).run(&folder).unwrap();
        let file = sidecar_files(folder.path()).remove(index);
        (folder, file, 0)
    };
    let cases = [in_table(|it| it.keys), in_table(|it| it.ranges), in_sidecar(0), in_sidecar(1)];
    let name = std::thread::current().name().unwrap().to_owned();
    let run = |(database, file, offset): &(TempDir, std::path::PathBuf, usize)| {
        let scratch = folder();
        let log = scratch.path().join("log");
        let traced = |fault: &str| {
            let [file, log, job] = [file, &log, database.path()].map(|it| it.to_str().unwrap());
            trial::output_of_child(&["strace", "-f", "-o", log, "-P", file, "-e", fault], job);
            fs::read_to_string(log).unwrap()
        };
        let (reads, wanted) = (traced("trace=pread64"), format!(", {offset})"));
        let mut reads = reads.lines().filter(|line| line.contains("pread64("));
        let nth = 1 + reads.position(|line| line.contains(&wanted)).unwrap();
        let reads = traced(&format!("inject=pread64:error=EIO:when={nth}"));
        assert!(reads.lines().any(|line| line.contains(&wanted) && line.contains("INJECTED")));
    };
    // The cases mostly wait, so they run side by side. A child finds its test by its thread's name.
    std::thread::scope(|scope| {
        for case in &cases {
            std::thread::Builder::new()
                .name(name.clone())
                .spawn_scoped(scope, || run(case))
                .unwrap();
        }
    });
}
