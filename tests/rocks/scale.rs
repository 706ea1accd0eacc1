//! Many tables, many databases and a stalled disk. `benches/database` has the timings.

use std::fs;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use rocksdb::{DB, IngestExternalFileOptions, Options};
use skipstone::{Backfill, Config, Db, MemoryLimit, install};

use crate::fixture::*;
use crate::trial;

fn many_tables() -> Options {
    let mut options = uncompacted(options());
    options.set_max_open_files(40);
    options.set_table_cache_num_shard_bits(0);
    options
}

/// With a memory limit, every filter is loaded whether or not lookups reach its table.
fn all_filters(setting: &str) -> Config {
    config(setting).memory_limit(&MemoryLimit::new(1 << 30))
}

/// Ingests one table for each list of keys.
fn ingest(db: &DB, setting: &str, tables: impl IntoIterator<Item = Vec<u32>>) {
    let (scratch, mut writing, mut how) =
        (folder(), options(), IngestExternalFileOptions::default());
    install(&mut writing, &config(setting)).unwrap();
    how.set_move_files(true);
    let write = |(number, indices): (usize, Vec<u32>)| {
        let (path, mut writer) =
            (scratch.path().join(number.to_string()), rocksdb::SstFileWriter::create(&writing));
        writer.open(&path).unwrap();
        indices.into_iter().for_each(|index| writer.put(stored(index), "value").unwrap());
        writer.finish().unwrap();
        path
    };
    db.ingest_external_file_opts(&how, tables.into_iter().enumerate().map(write).collect())
        .unwrap();
}

fn side_by_side(tables: std::ops::Range<u32>) -> impl Iterator<Item = Vec<u32>> {
    tables.map(|table| Vec::from_iter(table * 10..table * 10 + 10))
}

fn is_stored(key: &str) -> bool {
    key.ends_with(['0', '2', '4', '6', '8'])
}

fn all_loaded(db: &Db) -> bool {
    // Asking is what brings in the filters of cold tables.
    let before = gate_stats(db).stood_aside.total();
    db.keys_may_exist(&Vec::from_iter((0..12_000).map(absent)));
    gate_stats(db).stood_aside.total() == before
        && db.stats().tables().all(|table| table.kind.is_some())
}

#[test]
fn the_index_stays_right_as_hundreds_of_tables_come_overlap_and_go() {
    let (folder, mut rng) = (folder(), Rng::with_seed(trial::seed()));
    let mut options = many_tables();
    options.set_target_file_size_base(1);
    options.set_max_compaction_bytes(1 << 30);
    let db = Db::open(&options, &folder, &config("bloom:30")).unwrap();
    ingest(&db, "bloom:30", side_by_side(0..600));
    // These overlap far more deeply than one part of the index may.
    ingest(&db, "bloom:30", (0..150).map(|table| vec![table, 3000 + table, 6000 + table]));
    let mut keys = 6150;
    for round in 0..12 {
        eventually(|| all_loaded(&db));
        // A read that passes would reopen every table above its key, so only the filters are asked.
        assert_gated(&db, keys, |key| db.keys_may_exist(&[key])[0] && is_stored(key));
        assert_eq!(db.stats().total.tables, db.live_files().unwrap().len() as u64);
        let (from, tables) = (rng.u32(0..keys), rng.u32(1..40));
        if round % 3 == 2 {
            db.compact_range(Some(stored(from)), Some(stored(from + 200)));
        }
        flush_keys(&db, (keys..keys + 10).chain([from]));
        ingest(&db, "bloom:30", side_by_side(keys / 10 + 1..keys / 10 + 1 + tables));
        keys += 10 + 10 * tables;
    }
}

/// Makes whoever next reads this sidecar wait, until the returned call lets them go on.
fn stall(sidecar: &Path) -> impl FnOnce() {
    fs::remove_file(sidecar).unwrap();
    assert!(Command::new("mkfifo").arg(sidecar).status().unwrap().success());
    move || {
        let _both_ends = fs::OpenOptions::new().read(true).write(true).open(sidecar).unwrap();
        fs::remove_file(sidecar).unwrap();
    }
}

#[test]
fn nobody_waits_while_a_large_databases_filters_load_behind_its_open() {
    // The thread that stalls is the whole process's.
    if trial::job().is_none() {
        return drop(trial::output_of_child(&["timeout", "120"], "alone"));
    }
    let folder = folder();
    let db = DB::open(&many_tables(), &folder).unwrap();
    ingest(&db, "bloom:30", side_by_side(0..200));
    ingest(&db, "none", side_by_side(200..201));
    ingest(&db, "bloom:30", side_by_side(201..400));
    drop(db);
    assert_eq!(Backfill::new(&config("bloom:4")).run(&folder).unwrap().built.len(), 1);
    let sidecar = &sidecar_files(folder.path())[0];
    let resume = stall(sidecar);

    let db = Db::open(&many_tables(), &folder, &all_filters("bloom:10")).unwrap();
    eventually(|| db.stats().tables().filter(|table| table.kind.is_some()).count() >= 200);
    flush_keys(&db, 4000..4100);
    db.compact_range(Some(stored(4000)), None::<&str>);
    assert_gated(&db, 2000, gated(&db));
    let before = gate_stats(&db).stood_aside.unfiltered_table;
    assert_eq!(db.keys_may_exist(&[absent(2005), absent(3005), absent(9000)]), [true, true, false]);
    assert_eq!(gate_stats(&db).stood_aside.unfiltered_table, before + 2);

    resume();
    eventually(|| !db.keys_may_exist(&[absent(3005)])[0]);
    assert_gated(&db, 4100, gated(&db));
}

#[test]
fn any_number_of_databases_share_three_threads() {
    if trial::job().is_none() {
        return drop(trial::output_of_child(&[], "alone"));
    }
    let (folder, limit) = (folder(), MemoryLimit::new(1 << 20));
    let open = |(number, rate): (usize, u64)| {
        let path = folder.path().join(number.to_string());
        flush_keys(&DB::open(&options(), &path).unwrap(), 0..5000);
        Db::open(&options(), path, &bloom().backfill(rate).memory_limit(&limit)).unwrap()
    };
    // The first would take days, and must not keep the others waiting.
    let all = Vec::from_iter([1].into_iter().chain([u64::MAX; 19]).enumerate().map(open));
    for db in &all[1..] {
        eventually(|| db.stats().backfill.unwrap().built == 1);
        assert_gated(db, 5000, gated(db));
    }
    assert_eq!((our_threads(), all[0].stats().backfill.unwrap().built), (3, 0));
    drop(all);
    eventually(|| our_threads() == 0);
}
