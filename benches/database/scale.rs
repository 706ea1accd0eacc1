//! Background work beside many tables, and on a slow disk.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use rocksdb::{BottommostLevelCompaction, CompactOptions, DB, Options, SstFileWriter};
use skipstone::{Config, MemoryLimit};
use tempfile::TempDir;

use crate::child;
use crate::lookups::ROUNDS;
use crate::store::{
    Contender, Filtering, STANDARD, Store, gate, put_in_bulk, scratch_root, stock, table_files,
};
use crate::timing::{Key, Rounds, absent_keys, cpu_time, interleave, key, time};
use crate::tools::{SKIPSTONE, run};

/// About as many keys as fit a table of this size.
const TABLE_BYTES: u64 = 24_000;
const TABLE_KEYS: u64 = 200;

const MILLISECONDS: usize = 1_000_000;

fn options(contender: &Contender) -> Options {
    let mut options = contender.options(STANDARD);
    options.set_disable_auto_compactions(true);
    options.set_write_buffer_size(1 << 30);
    options.set_target_file_size_base(TABLE_BYTES);
    options.set_max_compaction_bytes(1 << 40);
    options
}

fn keys(first: u64, count: u64) -> Vec<Key> {
    (first..first + count).map(key).collect()
}

fn flush(db: &DB, keys: &[Key]) {
    put_in_bulk(db, keys, STANDARD.value_len);
    db.flush().unwrap();
}

fn compact(db: &DB, start: &[u8], end: &[u8]) {
    let mut forced = CompactOptions::default();
    forced.set_bottommost_level_compaction(BottommostLevelCompaction::ForceOptimized);
    db.compact_range_opt(Some(start), Some(end), &forced);
}

fn build(contender: &Contender, tables: u64, overlapping: bool) -> TempDir {
    let folder = tempfile::tempdir_in(scratch_root()).unwrap();
    let store = contender.open_at(options(contender), folder.path());
    let flushes = if overlapping { tables } else { 2 };
    let each = tables * TABLE_KEYS / flushes;
    (0..flushes).for_each(|turn| flush(store.inner(), &keys(turn * each, each)));
    if !overlapping {
        compact(store.inner(), b"user", b"uses");
    }
    folder
}

fn compared(rounds: &[Rounds]) -> String {
    let cost = rounds[0].speedup_over(&rounds[1]);
    format!("{:.2}, {:.2} ms: {cost}", rounds[0].median(), rounds[1].median())
}

pub fn tool_on_many_tables() {
    println!("\n| | tables | seconds: `inspect` | `advise` |\n|---|---|---|---|");
    for contender in [stock(), gate("auto:10")] {
        let folder = build(&contender, 18_000, false);
        let commands = ["inspect", "advise"];
        let times =
            interleave(5, 2, |it, _| run(SKIPSTONE, &[commands[it], "{}"], folder.path()).0);
        let (tables, [inspect, advise]) =
            (table_files(folder.path()).count(), [0, 1].map(|it| times[it].median()));
        println!("| {} | {tables} | {inspect:.2} | {advise:.2} |", contender.name());
    }
}

pub fn many_tables() {
    let contenders = [stock(), gate("auto:10")];
    println!("\nStock, then `auto:10`, then our cost over stock's");
    println!("\n| tables | open, 500 files | CPU for an output | for a flush | catching up |");
    println!("|---|---|---|---|---|");
    for (tables, overlapping) in [(1800, false), (18_000, false), (140, true), (1400, true)] {
        let folders = contenders.each_ref().map(|it| build(it, tables, overlapping));
        let open = |which: usize, most_files| {
            let mut options = options(&contenders[which]);
            options.set_max_open_files(most_files);
            contenders[which].open_at(options, folders[which].path())
        };
        let opens = interleave(ROUNDS, 2, |which, _| {
            let mut opened = None;
            time(MILLISECONDS, || opened = Some(open(which, 500)))
        });
        // Only one is open at a time, since two would take more files than many systems allow.
        let (tables, runs) = open(1, -1).shape();
        let outputs = interleave(ROUNDS, 2, |which, round| output_cost(&open(which, -1), round));
        let flushes = interleave(ROUNDS, 2, |which, round| {
            let store = open(which, -1);
            // The first after an open also starts a new MANIFEST.
            flush_steadily(&store, 1, 2 * ROUNDS + round);
            cpu_time(5 * MILLISECONDS, || flush_steadily(&store, 5, round))
        });
        let [opens, outputs, flushes] = [opens, outputs, flushes].map(|it| compared(&it));
        let behind = 100.0 * share_catching_up(&open(1, -1));
        println!("| {tables} in {runs} runs | {opens} | {outputs} | {flushes} | {behind:.3}% |");
    }
}

/// Compacts a new range of keys, beside all the others, into about twenty tables.
fn output_cost(store: &Store, round: usize) -> f64 {
    let (db, zone) = (store.inner(), b'A' + round as u8);
    let mut keys = keys(0, 20 * TABLE_KEYS);
    keys.iter_mut().for_each(|key| key[0] = zone);
    keys.chunks(keys.len() / 2).for_each(|keys| flush(db, keys));
    let before = store.shape().0 - 2;
    let cost = cpu_time(MILLISECONDS, || {
        compact(db, &[zone], &[zone, 0xff]);
        thread::sleep(Duration::from_millis(50));
    });
    cost / (store.shape().0 - before) as f64
}

/// Ten small flushes a second, each of which overlaps the whole tree.
fn flush_steadily(store: &Store, flushes: u64, round: usize) {
    for turn in 0..flushes {
        let first = STANDARD.keys + (100 * round as u64 + turn) * TABLE_KEYS;
        let spent = time(1, || flush(store.inner(), &keys(first, TABLE_KEYS)));
        thread::sleep(
            Duration::from_millis(100).saturating_sub(Duration::from_nanos(spent as u64)),
        );
    }
}

fn share_catching_up(store: &Store) -> f64 {
    let behind = || store.stats().unwrap().gate.unwrap().stood_aside.catching_up;
    let (absent, before, mut lookups) = (absent_keys(1_000_000), behind(), 0);
    thread::scope(|scope| {
        let writer = scope.spawn(|| flush_steadily(store, 50, ROUNDS));
        for keys in absent.chunks(100).cycle().take_while(|_| !writer.is_finished()) {
            assert_eq!(store.get(keys), 0);
            lookups += keys.len();
        }
    });
    (behind() - before) as f64 / lookups as f64
}

pub fn changing_the_limit() {
    println!("\n| ms of CPU to set the limit to | a half | a tenth | 0 | a tenth | all |");
    println!("|---|---|---|---|---|---|");
    for setting in ["auto:10", "bloom:10"] {
        for tables in [1800, 18_000] {
            let (folder, limit) = (build(&gate(setting), tables, false), MemoryLimit::new(1 << 40));
            let config = setting.parse::<Config>().unwrap().memory_limit(&limit);
            let contender: Contender = Filtering::Gate(config).into();
            let store = contender.open_at(options(&contender), folder.path());
            print!("| `{setting}`, {} tables |", store.shape().0);
            let all = limit.used();
            for bytes in [all / 2, all / 10, 0, all / 10, 2 * all] {
                print!(" {:.0} |", cpu_time(MILLISECONDS, || limit.set(bytes)));
                assert!(limit.used() <= bytes);
            }
            assert_eq!(limit.used(), all);
            println!();
        }
    }
}

pub fn slow_disk() {
    let delay = "inject=pread64:delay_exit=2000";
    let strace = ["strace", "-f", "--seccomp-bpf", "-o/dev/null", "-epread64", "-e", delay];
    println!("\n| tables ingested, with reads of 2 ms | worst put | worst `stats()` | reopening |");
    println!("|---|---|---|---|");
    for tables in [40, 400] {
        let mut results = [(); 3].map(|()| vec![Rounds::default(); 2]);
        interleave(5, 2, |which, _| {
            let folder = tempfile::tempdir_in(scratch_root()).unwrap();
            write_tables(which, tables, folder.path());
            let job = ["slow", ["stock", "gated"][which], folder.path().to_str().unwrap()];
            let figures = child::run::<3>(&strace, &job);
            results.iter_mut().zip(figures).for_each(|(all, figure)| all[which].0.push(figure));
            0.0
        });
        let [puts, stats, opens] = results;
        let stats = stats[1].0.iter().copied().fold(0.0, f64::max);
        println!("| {tables} | {} | {stats:.2} ms | {} |", compared(&puts), compared(&opens));
    }
}

fn write_tables(which: usize, tables: u64, folder: &Path) {
    let mut options = stock().options(STANDARD);
    if which == 1 {
        skipstone::install(&mut options, &"auto:10".parse().unwrap()).unwrap();
    }
    let mut all = keys(0, tables * TABLE_KEYS);
    all.sort_unstable();
    for (number, keys) in all.chunks(TABLE_KEYS as usize).enumerate() {
        let mut writer = SstFileWriter::create(&options);
        writer.open(folder.join(format!("{number}.sst"))).unwrap();
        keys.iter().for_each(|key| writer.put(key, "value").unwrap());
        writer.finish().unwrap();
    }
}

/// One column family takes puts, and is flushed every 1 MiB, while the other ingests.
pub fn report_own_delays(engine: &str, folder: &Path) {
    let contender = if engine == "stock" { stock() } else { gate("auto:10") };
    let mut options = options(&Contender { max_open_files: 64, ..contender.clone() });
    options.set_write_buffer_size(1 << 20);
    options.create_missing_column_families(true);
    let open = || contender.open_families(options.clone(), &folder.join("db"), &["ingesting"]);
    let (store, done) = (open(), AtomicBool::new(false));
    let worst = |pause: Duration, work: &dyn Fn(u64)| {
        let turns = (STANDARD.keys..).take_while(|_| !done.load(Ordering::Relaxed));
        let timed = |turn| (time(MILLISECONDS, || work(turn)), thread::sleep(pause)).0;
        turns.map(timed).fold(0.0, f64::max)
    };
    let [put, stats] = thread::scope(|scope| {
        let (db, pause) = (store.inner(), Duration::from_micros(100));
        let put = |turn| db.put(key(turn), [0; 1000]).unwrap();
        let puts = scope.spawn(move || worst(pause, &put));
        let store = &store;
        let stats = scope.spawn(move || worst(100 * pause, &|_| drop(store.stats())));
        let family = db.cf_handle("ingesting").unwrap();
        db.ingest_external_file_cf(&family, table_files(folder).collect()).unwrap();
        // This outlasts the loading of the filters.
        thread::sleep(Duration::from_secs(6));
        done.store(true, Ordering::Relaxed);
        [puts, stats].map(|thread| thread.join().unwrap())
    });
    drop(store);
    let mut opened = None;
    println!("{put} {stats} {}", time(MILLISECONDS, || opened = Some(open())));
}
