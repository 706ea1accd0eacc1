//! RocksDB's own `db_stress`, unmodified and preloaded. It checks every read against its expected state.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use fastrand::Rng;
use skipstone::{Backfill, Config, FilterBuilder};

use crate::forgery::bind_to_table_of;
use crate::{installed, metric, outcome, preloaded, rocksdb_is_before, run, trial};

/// Each flag with the values to draw from. No faults are injected: without assertions it cannot tell them from real ones.
const CHOICES: &str = "
    read_fault_one_in=0 metadata_read_fault_one_in=0 metadata_write_fault_one_in=0
    progress_reports=0
    threads=3 max_key=5000,40000,200000 value_size_mult=8 column_families=1,3 clear_column_family_one_in=0
    write_buffer_size=65536,262144 target_file_size_base=32768,262144 max_bytes_for_level_base=262144
    compression_type=none,lz4 compaction_style=0,0,1 level_compaction_dynamic_level_bytes=0,1
    open_files=-1,-1,40 mmap_read=0,1 cache_index_and_filter_blocks=0,1 cache_size=8388608
    bloom_bits=0,10 partition_filters=0,0,1 index_type=0,2 optimize_filters_for_hits=0,0,1
    format_version=5,6,7 prefix_size=-1,-1,5,7,8 memtable_whole_key_filtering=0,1
    memtable_prefix_bloom_size_ratio=0,0.1 allow_concurrent_memtable_write=0,1 enable_blob_files=0,0,1
    use_merge=0,1 use_put_entity_one_in=0,0,5 use_multiget=0,1 use_get_entity=0,0,1
    use_multi_get_entity=0,0,1 key_may_exist_one_in=20 acquire_snapshot_one_in=100 snapshot_hold_ops=500
    verify_iterator_with_expected_state_one_in=3 flush_one_in=500,5000 compact_range_one_in=0,3000
    compact_files_one_in=0,3000 set_options_one_in=0,2000 ingest_external_file_one_in=0,500
    checkpoint_one_in=0,5000 get_property_one_in=1000 reopen=0,2 nooverwritepercent=1
    readpercent=40 prefixpercent=10 writepercent=30 delpercent=4 delrangepercent=1 iterpercent=15";

/// What a round adds to those, in turn. The rest of each line is what `db_stress` then requires.
const KINDS: [&str; 5] = [
    "",
    "use_txn=1 txn_write_policy=0,1,2 use_put_entity_one_in=0 use_get_entity=0 use_multi_get_entity=0
     ingest_external_file_one_in=0 delrangepercent=0 delpercent=5 checkpoint_one_in=0",
    "column_families=4 clear_column_family_one_in=1500 threads=1 ingest_external_file_one_in=0
     acquire_snapshot_one_in=0 checkpoint_one_in=0 reopen=0",
    "use_txn=1 use_optimistic_txn=1 ingest_external_file_one_in=0 delrangepercent=0 delpercent=5",
    "test_batches_snapshots=1 prefix_size=5,7 ingest_external_file_one_in=0 delrangepercent=0
     delpercent=5 verify_iterator_with_expected_state_one_in=0 use_put_entity_one_in=0",
];

const SETTINGS: [&str; 7] = [
    "auto:10",
    "auto:10+ranges:16",
    "auto:10+ranges:16+stock",
    "bloom:8+ranges:6+audit:10",
    "compact:12+ranges:16+memory:20KiB",
    "bloom:10,none+ranges:16+backfill:1GiB",
    "stock:10",
];

type Flags = BTreeMap<&'static str, &'static str>;

fn draw(choices: &'static str, rng: &mut Rng) -> Flags {
    let flags = choices.split_whitespace().map(|flag| flag.split_once('=').unwrap());
    flags
        .map(|(name, values)| (name, rng.choice(Vec::from_iter(values.split(','))).unwrap()))
        .collect()
}

/// In these releases `db_stress` crashes, with no Skipstone too, unless it keeps its expected state in files.
fn needs_expected_files() -> bool {
    !rocksdb_is_before([10, 1]) && rocksdb_is_before([11, 8])
}

fn draw_round(kind: &'static str, rng: &mut Rng) -> Flags {
    let mut flags = draw(CHOICES, rng);
    flags.extend(draw(kind, rng));
    if flags["prefix_size"] == "-1" {
        flags
            .extend(draw("prefixpercent=0 readpercent=50 memtable_prefix_bloom_size_ratio=0", rng));
    }
    if needs_expected_files() {
        flags.insert("clear_column_family_one_in", "0");
    }
    if rocksdb_is_before([10, 4]) {
        flags.insert("format_version", flags["format_version"].min("6"));
        // A universal compaction of theirs deadlocks with itself under the other write policies.
        if flags["compaction_style"] == "1" {
            flags.insert("txn_write_policy", "0");
        }
    }
    // Its listener sleeps whenever a blob file is opened, so with few open files a round of scans takes many minutes.
    if flags["open_files"] != "-1" && flags.contains_key("test_batches_snapshots") {
        flags.insert("enable_blob_files", "0");
    }
    if flags["partition_filters"] == "1" {
        flags.insert("index_type", "2");
    }
    flags
}

fn db_stress(setting: &str, flags: &Flags, folder: &Path, more: &str) -> Command {
    fs::create_dir_all(folder.join("expected")).unwrap();
    let mut command = preloaded(installed("db_stress"), setting);
    command.current_dir(folder).env("SKIPSTONE_METRICS", "metrics");
    // Older releases have no such flags.
    command.args([
        "--undefok=remote_compaction_worker_threads,compression_manager",
        "--remote_compaction_worker_threads=0",
    ]);
    command.args(["--db=db", "--destroy_db_initially=0"]);
    // The expected state outlives a kill, but not a column family, and batches keep none.
    let keeps_state =
        flags["clear_column_family_one_in"] == "0" && !flags.contains_key("test_batches_snapshots");
    if keeps_state || needs_expected_files() {
        command.arg("--expected_values_dir=expected");
    }
    command
        .args(flags.iter().map(|(name, value)| format!("--{name}={value}")))
        .args(more.split(' '));
    command
}

fn table_names(folder: &Path) -> impl Iterator<Item = OsString> {
    let entries = fs::read_dir(folder.join("db")).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name()).filter(|name| name.as_encoded_bytes().ends_with(b".sst"))
}

/// Kills it once it has begun to write `tables` tables, so that it is at work however slow the machine is.
/// The deadline only turns a hang into a failure.
fn kill(mut command: Command, folder: &Path, tables: usize) {
    let mut seen = BTreeSet::from_iter(table_names(folder));
    let (enough, deadline) = (seen.len() + tables, Instant::now() + Duration::from_secs(300));
    let file = File::create(folder.join("log")).unwrap();
    let mut child = command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
    while seen.len() < enough && child.try_wait().unwrap().is_none() && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
        seen.extend(table_names(folder));
    }
    let ended = child.try_wait().unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    let printed = String::from_utf8_lossy(&fs::read(folder.join("log")).unwrap()).into_owned();
    assert!(ended.is_none() && !printed.contains("Verification failed"), "{printed}\n{command:?}");
    assert!(seen.len() >= enough, "it stopped writing tables: {printed}\n{command:?}");
}

#[test]
fn random_options_with_kills_never_stray_from_the_expected_state() {
    let mut rejected: BTreeMap<&str, u64> = BTreeMap::new();
    for seed in (trial::seed()..).take(trial::length(KINDS.len(), 200)) {
        let (mut rng, folder) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let flags = draw_round(KINDS[seed as usize % KINDS.len()], &mut rng);
        // Its seed chooses the keys that get a SingleDelete, so every run on one database must have the same.
        let round_seed = rng.u32(1..);
        let command = |rng: &mut Rng, more: &str| {
            let more = format!("--seed={round_seed} {more}");
            let mut command =
                db_stress(rng.choice(SETTINGS).unwrap(), &flags, folder.path(), &more);
            command.env("TEST_TMPDIR", folder.path());
            command
        };
        println!("seed {seed}");
        for _ in 0..if flags["clear_column_family_one_in"] == "0" { trial::length(1, 3) } else { 0 }
        {
            let endless = command(&mut rng, "--reopen=0 --ops_per_thread=1000000000");
            kill(endless, folder.path(), rng.usize(3..15));
        }
        // With batches, each operation is made on ten keys.
        let long = if flags.contains_key("test_batches_snapshots") { 6000 } else { 30_000 };
        run(&mut command(&mut rng, &format!("--ops_per_thread={}", trial::length(6000, long))));
        let metrics = folder.path().join("metrics");
        assert_eq!(metric(&metrics, &["gate_mismatches_total"]), 0);
        *rejected.entry("tables, by range").or_default() +=
            metric(&metrics, &["range_seeks_skipped"]);
        for kind in ["get", "multi_get", "entity", "transaction", "prefix_seek", "range_seek"] {
            let parts = ["gate_reads_total", "rejected", &format!("kind=\"{kind}\"")];
            *rejected.entry(kind).or_default() += metric(&metrics, &parts);
        }
    }
    println!("rejected by the gate: {rejected:?}");
    let kinds = rejected.values().filter(|&&keys| keys > 0).count();
    assert!(rejected["get"] > 1000 && kinds >= trial::length(3, 6), "{rejected:?}");
}

/// Gives a sidecar an empty filter.
fn forge(sidecar: &Path) {
    let empty = FilterBuilder::new(&Config::default()).finish();
    fs::write(sidecar, bind_to_table_of(&fs::read(sidecar).unwrap(), empty.as_bytes())).unwrap();
}

#[test]
fn a_planted_false_absent_fails_it() {
    let folder = tempfile::tempdir().unwrap();
    // By default it mixes every codec that its RocksDB has, and the RocksDB that backfills may lack one.
    let flags = "read_fault_one_in=0 metadata_read_fault_one_in=0 compression_manager=none
        threads=1 column_families=1 clear_column_family_one_in=0 max_key=5000 ops_per_thread=5000 reopen=0
        write_buffer_size=65536 bloom_bits=0 prefix_size=-1 prefixpercent=0 iterpercent=0 delpercent=0";
    let (flags, db) = (draw(flags, &mut Rng::new()), folder.path().join("db"));
    run(&mut db_stress("", &flags, folder.path(), "--readpercent=0 --writepercent=100"));
    let failed = Backfill::new(&Config::default()).run(&db).unwrap().failed;
    assert!(failed.is_empty(), "{failed:?}");

    let reading = "--readpercent=100 --writepercent=0 --disable_auto_compactions=1";
    run(&mut db_stress("auto:10", &flags, folder.path(), reading));
    assert!(metric(&folder.path().join("metrics"), &["gate_keys_total", "rejected"]) > 500);
    fs::read_dir(db.join("skipstone")).unwrap().for_each(|entry| forge(&entry.unwrap().path()));
    let (succeeded, _, errors) = outcome(&mut db_stress("auto:10", &flags, folder.path(), reading));
    assert!(!succeeded && errors.contains("Verification failed"), "{errors}");
}
