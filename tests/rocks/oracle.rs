//! The same random operations on `Db` and on plain RocksDB must give the same answers.

use std::path::Path;

use fastrand::Rng;
use rocksdb::{
    DB, DBCompactionStyle, IteratorMode, MergeOperands, Options, ReadOptions, SliceTransform,
    WriteBatch,
};
use skipstone::{ColumnFamilyDescriptor, Db};

use crate::fixture::*;

const FAMILIES: [&str; 3] = ["default", "one", "two"];
const SETTINGS: [&str; 6] =
    ["auto:10", "bloom:2", "bloom:22.5", "compact:6.5", "stock:10", "bloom:8,none"];
const KEYS: u32 = 20_000;

fn with_merges(mut options: Options) -> Options {
    options.set_merge_operator_associative(
        "append",
        |_: &[u8], old: Option<&[u8]>, new: &MergeOperands| {
            Some(old.into_iter().chain(new).flatten().copied().collect())
        },
    );
    options
}

fn random_options(rng: &mut Rng, style: DBCompactionStyle) -> Options {
    let prefixes = rng.u8(0..3) == 0;
    let mut options = with_merges(options_with(|table| {
        if rng.bool() {
            partitioned(table);
        }
        table.set_whole_key_filtering(!prefixes || rng.bool());
        table.set_cache_index_and_filter_blocks(rng.bool());
        table.set_block_cache(&rocksdb::Cache::new_lru_cache(1 << rng.u32(12..24)));
    }));
    if prefixes {
        options.set_prefix_extractor(SliceTransform::create_fixed_prefix(rng.usize(8..11)));
    }
    options.set_compaction_style(style);
    options.set_max_open_files(if rng.bool() { -1 } else { 20 });
    options.set_write_buffer_size(64 << 10);
    options.set_max_write_buffer_number(rng.i32(2..5));
    options.set_min_write_buffer_number_to_merge(rng.i32(1..3));
    options.set_target_file_size_base(8 << 10);
    options.set_max_bytes_for_level_base(32 << 10);
    options
}

fn open_subject(rng: &mut Rng, path: &Path, style: DBCompactionStyle) -> Db {
    let families =
        FAMILIES.map(|name| ColumnFamilyDescriptor::new(name, random_options(rng, style)));
    let config = config(rng.choice(SETTINGS).unwrap()).audit(rng.u32(0..3) * 50);
    Db::open_cf_descriptors(&random_options(rng, style), path, families, &config).unwrap()
}

fn write(seed: u64, db: &DB, scratch: &Path) {
    let mut rng = Rng::with_seed(seed);
    let family = db.cf_handle(rng.choice(FAMILIES).unwrap()).unwrap();
    let (index, value) = (rng.u32(0..KEYS), seed.to_string().repeat(rng.usize(0..8)));
    match rng.u32(0..1000) {
        0..600 => db.put_cf(&family, stored(index), value).unwrap(),
        600..700 => db.merge_cf(&family, stored(index), value).unwrap(),
        700..850 => db.delete_cf(&family, stored(index)).unwrap(),
        850..990 => {
            let mut batch = WriteBatch::default();
            batch.put_cf(&family, stored(index), &value);
            if rng.u8(0..10) == 0 {
                batch.delete_range_cf(&family, stored(index), stored(index + rng.u32(1..100)));
            }
            batch.put(stored(rng.u32(0..KEYS)), &value);
            db.write(batch).unwrap();
        }
        990..996 => db.flush_cf(&family).unwrap(),
        996 => db.compact_range_cf(&family, Some(stored(index)), None::<&str>),
        _ => {
            let (file, mut options) = (scratch.join("outside"), options());
            if rng.bool() {
                skipstone::install(&mut options, &bloom()).unwrap();
            }
            write_table(&options, &file, index..index + rng.u32(1..50));
            db.ingest_external_file_cf(&family, vec![file]).unwrap();
        }
    }
}

fn compare_reads(rng: &mut Rng, subject: &Db, oracle: &DB, how: [&ReadOptions; 2]) {
    let name = rng.choice(FAMILIES).unwrap();
    let (ours, theirs) = (subject.cf_handle(name).unwrap(), oracle.cf_handle(name).unwrap());
    let keys: Vec<_> = (0..rng.usize(1..40)).map(|_| stored(rng.u32(0..KEYS))).collect();
    let expected: Vec<_> = keys.iter().map(|key| oracle.get_cf_opt(&theirs, key, how[1])).collect();
    let found: Vec<_> = match rng.u8(0..3) {
        0 => keys.iter().map(|key| subject.get_cf_opt(&ours, key, how[0])).collect(),
        1 => subject.multi_get_cf_opt(keys.iter().map(|key| (&ours, key)), how[0]),
        _ => (subject.batched_multi_get_cf_opt(&ours, &keys, false, how[0]).into_iter())
            .map(|value| value.map(|value| value.map(|value| value.to_vec())))
            .collect(),
    };
    assert_eq!(found, expected, "{keys:?} in {name}");
}

/// Returns how many keys the gate rejected.
fn run(seed: u64, style: DBCompactionStyle) -> u64 {
    let (mut rng, folder, mut rejected) = (Rng::with_seed(seed), folder(), 0);
    let plain = with_merges(options());
    let families = FAMILIES.map(|name| (name, plain.clone()));
    let oracle = DB::open_cf_with_opts(&plain, folder.path().join("oracle"), families).unwrap();
    for _reopen in 0..4 {
        let subject = open_subject(&mut rng, &folder.path().join("subject"), style);
        let (now, snapshots) = (ReadOptions::default(), [subject.snapshot(), oracle.snapshot()]);
        let then = snapshots.each_ref().map(|snapshot| {
            let mut then = ReadOptions::default();
            then.set_snapshot(snapshot);
            then
        });
        for _ in 0..2500 {
            let seed = rng.u64(..);
            [&subject, &oracle].into_iter().for_each(|db| write(seed, db, folder.path()));
            match rng.u8(0..8) {
                0 => compare_reads(&mut rng, &subject, &oracle, then.each_ref()),
                1 | 2 => compare_reads(&mut rng, &subject, &oracle, [&now; 2]),
                _ => {}
            }
        }
        assert!(
            subject.full_iterator(IteratorMode::Start).eq(oracle.iterator(IteratorMode::Start))
        );
        assert_eq!(gate_stats(&subject).mismatches, 0);
        rejected += gate_stats(&subject).rejected;
    }
    rejected
}

#[test]
fn levelled_compaction_agrees_with_plain_rocksdb() {
    assert!((0..2).map(|seed| run(seed, DBCompactionStyle::Level)).sum::<u64>() > 10_000);
}

#[test]
fn universal_compaction_agrees_with_plain_rocksdb() {
    assert!((2..4).map(|seed| run(seed, DBCompactionStyle::Universal)).sum::<u64>() > 10_000);
}
