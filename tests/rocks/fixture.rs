//! Keys, options and measurements that many tests share.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use rocksdb::perf::{PerfContext, PerfMetric, PerfStatsLevel, set_perf_stats};
use rocksdb::{
    BlockBasedIndexType, BlockBasedOptions, DB, DBCompressionType, IteratorMode, Options,
    ReadOptions, SliceTransform, SstFileWriter,
};
use skipstone::{Config, Db, GateStats};
use skipstone_core::format::extra_blocks::{ExtraBlocks, PROPERTY_LEN};
use tempfile::TempDir;

/// Stored keys are even and absent ones odd, so that key ranges alone rule nothing out.
pub fn stored(index: u32) -> String {
    format!("key{:08}", index * 2)
}

pub fn absent(index: u32) -> String {
    format!("key{:08}", index * 2 + 1)
}

pub fn folder() -> TempDir {
    tempfile::tempdir().unwrap()
}

pub fn config(setting: &str) -> Config {
    setting.parse().unwrap()
}

pub fn bloom() -> Config {
    config("bloom:10")
}

pub fn options_with(tune: impl FnOnce(&mut BlockBasedOptions)) -> Options {
    let mut table = BlockBasedOptions::default();
    tune(&mut table);
    let mut options = Options::default();
    options.create_if_missing(true);
    options.create_missing_column_families(true);
    options.set_compression_type(DBCompressionType::None);
    options.set_max_file_opening_threads(1);
    options.set_block_based_table_factory(&table);
    options
}

pub fn options() -> Options {
    options_with(|_| {})
}

pub fn changed(mut options: Options, changes: &str) -> Options {
    skipstone_adapter::binding::saved_options::change(&mut options, changes).unwrap();
    options
}

pub fn newest_format() -> i32 {
    match env!("SKIPSTONE_BUILT_ROCKSDB_VERSION") {
        "11.12.0" => 8,
        _ if cfg!(rocksdb_before_10_4) => 6,
        _ => 7,
    }
}

/// In RocksDB 9, a seek with only `prefix_same_as_start` skips tables only if the user has a filter policy.
pub fn let_prefix_seeks_skip(table: &mut BlockBasedOptions) {
    if cfg!(rocksdb_before_10) {
        table.set_bloom_filter(10.0, false);
    }
}

pub fn partitioned(table: &mut BlockBasedOptions) {
    table.set_index_type(BlockBasedIndexType::TwoLevelIndexSearch);
    table.set_partition_filters(true);
    table.set_block_size(256);
    table.set_metadata_block_size(256);
}

/// Writes one table.
pub fn flush_keys(db: &DB, indices: impl IntoIterator<Item = u32>) {
    indices.into_iter().for_each(|index| db.put(stored(index), "value").unwrap());
    db.flush().unwrap();
}

/// The same in a column family, with the first `count` stored keys.
pub fn flush_family(db: &DB, name: &str, count: u32) {
    let family = db.cf_handle(name).unwrap();
    (0..count).for_each(|index| db.put_cf(&family, stored(index), "value").unwrap());
    db.flush_cf(&family).unwrap();
}

pub fn in_family<'a>(db: &'a DB, name: &'a str) -> impl Fn(&str) -> bool {
    move |key| db.get_cf(&db.cf_handle(name).unwrap(), key).unwrap().is_some()
}

/// Writes a table for ingestion.
pub fn write_table(options: &Options, path: &Path, indices: Range<u32>) {
    let mut writer = SstFileWriter::create(options);
    writer.open(path).unwrap();
    indices.for_each(|index| writer.put(stored(index), "value").unwrap());
    writer.finish().unwrap();
}

pub fn table_files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut tables: Vec<_> =
        paths.filter(|path| path.extension().is_some_and(|ending| ending == "sst")).collect();
    tables.sort();
    tables
}

/// RocksDB's own counts of what `work` did on this thread.
fn perf_counts(work: impl FnOnce()) -> PerfContext {
    set_perf_stats(PerfStatsLevel::EnableCount);
    let mut context = PerfContext::default();
    context.reset();
    work();
    context
}

/// The blocks that `work` visited on this thread, cached or not.
pub fn blocks_visited(work: impl FnOnce()) -> u64 {
    let counts = perf_counts(work);
    counts.metric(PerfMetric::BlockReadCount) + counts.metric(PerfMetric::BlockCacheHitCount)
}

/// The comparisons of keys that `work` made on this thread. For those of memtables, use `open_counting_comparisons`.
pub fn comparisons_made(work: impl FnOnce()) -> u64 {
    perf_counts(work).metric(PerfMetric::UserKeyComparisonCount)
}

/// A memtable's comparisons are not counted under the built-in comparator, so this sets another with the same order.
pub fn open_counting_comparisons(mut options: Options, folder: &TempDir) -> Db {
    options.set_comparator("counted", Box::new(|a: &[u8], b: &[u8]| a.cmp(b)));
    Db::open(&options, folder, &bloom().assume_bytewise_equality(true)).unwrap()
}

/// Checks that the first `count` stored keys are found and no absent one is. Returns the blocks that
/// the absent ones cost.
pub fn check_keys(count: u32, has: impl Fn(&str) -> bool) -> u64 {
    (0..count).for_each(|index| assert!(has(&stored(index)), "lost {}", stored(index)));
    blocks_visited(|| (0..count).for_each(|index| assert!(!has(&absent(index)))))
}

/// The same, and that filters saved nearly all of the reads.
#[track_caller]
pub fn assert_filtered(count: u32, has: impl Fn(&str) -> bool) {
    let blocks = check_keys(count, has);
    assert!(blocks < u64::from(count) / 8, "{count} absent keys visited {blocks} blocks");
}

/// Takes a stored and an absent key in turn, so that no run of hits lets a lookup skip the gate's check.
pub fn check_keys_in_turn(count: u32, has: impl Fn(&str) -> bool) {
    (0..count).for_each(|index| assert!(has(&stored(index)) && !has(&absent(index)), "{index}"));
}

pub fn plain(db: &DB) -> impl Fn(&str) -> bool {
    |key| db.get(key).unwrap().is_some()
}

pub fn gated(db: &Db) -> impl Fn(&str) -> bool {
    |key| db.get(key).unwrap().is_some()
}

/// This only looks, so a gate that lags goes on lagging.
pub fn gate_stats(db: &Db) -> GateStats {
    db.stats().gate.unwrap()
}

/// Checks every answer, and that the gate itself rejected nearly all of the absent keys.
#[track_caller]
pub fn assert_gated(db: &Db, count: u32, has: impl Fn(&str) -> bool) {
    let before = gate_stats(db).rejected;
    check_keys(count, has);
    let rejected = gate_stats(db).rejected - before;
    assert!(rejected > u64::from(count) * 9 / 10, "rejected {rejected} of {count}: {}", db.stats());
}

/// A filter that is loaded in the background reaches the statistics first, and the gate a moment later. This waits
/// until the gate rules out nearly all of the first `count` absent keys.
#[track_caller]
pub fn wait_for_gate(db: &Db, count: u32) {
    let keys = Vec::from_iter((0..count).map(absent));
    eventually(|| db.keys_may_exist(&keys).iter().filter(|&&may| may).count() < keys.len() / 20);
}

/// Where the first Bloom block of ours lies in a table's bytes.
pub fn bloom_block(table: &[u8]) -> Range<usize> {
    let end = table.windows(5).position(|window| window == b"\0SKIP").unwrap() + 5;
    let lines = u32::from_le_bytes(table[end - 25..end - 21].try_into().unwrap());
    end - 41 - 64 * lines as usize..end
}

/// Waits for a background thread. The deadline only turns a hang into a failure.
#[track_caller]
pub fn eventually(holds: impl Fn() -> bool) {
    let start = std::time::Instant::now();
    while !holds() {
        assert!(start.elapsed().as_secs() < 60, "it never happened");
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

/// Writes `tables` tables side by side.
pub fn flush_tables(db: &DB, tables: u32, keys_each: u32) {
    (0..tables).for_each(|table| flush_keys(db, table * keys_each..(table + 1) * keys_each));
}

pub fn uncompacted(mut options: Options) -> Options {
    options.set_disable_auto_compactions(true);
    options
}

pub fn with_prefixes(mut options: Options, len: usize) -> Options {
    options.set_prefix_extractor(SliceTransform::create_fixed_prefix(len));
    options
}

/// Skipstone's threads in this process.
pub fn our_threads() -> usize {
    let tasks = fs::read_dir("/proc/self/task").unwrap().flatten();
    let names = tasks.filter_map(|task| fs::read_to_string(task.path().join("comm")).ok());
    names.filter(|name| name.starts_with("skipstone")).count()
}

/// Flips a bit in the filter of a database's first table.
pub fn damage_first_filter(database: &Path) {
    change_file(&table_files(database)[0], |table| table[bloom_block(table).start] ^= 1);
}

pub fn sidecar_files(database: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(database.join("skipstone")).into_iter().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

/// FIFO compaction, which deletes the oldest tables once all of them pass `size_limit`.
pub fn fifo(options: Options, size_limit: u64) -> Options {
    let limit = format!("compaction_options_fifo={{max_table_files_size={size_limit}}}");
    changed(options, &format!("compaction_style=kCompactionStyleFIFO;{limit}"))
}

/// Takes in the one key, and those that start with it.
pub fn around(key: &str) -> ReadOptions {
    let mut how = ReadOptions::default();
    how.set_iterate_range(rocksdb::PrefixRange(key));
    how
}

pub fn scanning_forward(db: &DB) -> impl Fn(&str) -> bool {
    |key| db.iterator_opt(IteratorMode::Start, around(key)).next().is_some()
}

/// Where the value of the property that lists a table's extra blocks lies in its bytes.
pub fn extra_blocks_property(table: &[u8]) -> Option<Range<usize>> {
    let start = table.windows(PROPERTY_LEN).rposition(|it| ExtraBlocks::decode(it).is_ok())?;
    Some(start..start + PROPERTY_LEN)
}

pub fn change_file(path: &Path, change: impl FnOnce(&mut [u8])) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}
