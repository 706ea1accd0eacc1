//! The lifetimes of all that crosses between Rust and C++.

use std::fs;
use std::path::Path;
use std::process::Command;

use rocksdb::{Cache, DB, IteratorMode, Options, SliceTransform, TransactionDB};
use skipstone::{Backfill, Config, Db, Error, MemoryLimit, install};

use crate::fixture::*;
use crate::trial;

const KEYS: u32 = 200;
const SETTINGS: [&str; 5] = ["auto:10", "compact:12", "stock:10", "none", "bloom:10"];

/// Bits of `round` choose the configuration.
fn setup(round: u32, cache: &Cache) -> (Options, Config) {
    let mut options = uncompacted(options_with(|table| {
        table.set_block_cache(cache);
        table.set_cache_index_and_filter_blocks(round & 1 != 0);
        if round & 2 != 0 {
            partitioned(table);
        }
    }));
    options.set_write_buffer_size(64 << 10);
    options.set_keep_log_file_num(1);
    if round & 4 != 0 {
        options.set_prefix_extractor(SliceTransform::create_fixed_prefix(11));
        options.set_max_open_files(20);
    }
    let config = config(SETTINGS[round as usize % SETTINGS.len()]).backfill(1 << 30).audit(7);
    let limit = MemoryLimit::charged_to_block_cache(4000);
    (options, if round & 8 != 0 { config.memory_limit(&limit) } else { config })
}

/// Opens, uses and closes the database. The options and the config go before it is used.
fn open_use_and_close(round: u32, path: &Path, cache: &Cache) -> u64 {
    let (mut options, config) = setup(round, cache);
    let work = |db: &DB, has: &dyn Fn(&str) -> bool| {
        flush_keys(db, 0..KEYS);
        let (snapshot, mut cursor) = (db.snapshot(), db.full_iterator(IteratorMode::Start));
        let pinned = db.get_pinned(stored(0)).unwrap().unwrap();
        db.compact_range::<&str, &str>(None, None);
        Backfill::new(&bloom()).run(path).unwrap();
        check_keys(KEYS, has);
        assert!(db.multi_get([stored(1), absent(1)]).iter().all(Result::is_ok));
        assert!(&*pinned == b"value" && cursor.next().is_some());
        assert!(snapshot.get(stored(2)).unwrap().is_some());
    };
    if round % 3 < 2 {
        #[allow(unused_mut, reason = "with `multi-threaded-cf`, column families need no `mut`")]
        let mut db = Db::open(&options, path, &config).unwrap();
        assert!(matches!(Db::open(&options, path, &config), Err(Error::Open { .. })));
        db.create_cf("passing", &options).unwrap();
        drop((options, config));
        db.put_cf(&db.cf_handle("passing").unwrap(), "key", "value").unwrap();
        work(&db, &gated(&db));
        db.drop_cf("passing").unwrap();
        return gate_stats(&db).rejected;
    }
    let filters = install(&mut options, &config).unwrap();
    if round.is_multiple_of(2) {
        let db = DB::open(&options, path).unwrap();
        drop((options, config));
        work(&db, &plain(&db));
    } else {
        let db: TransactionDB = TransactionDB::open(&options, &Default::default(), path).unwrap();
        drop((options, config));
        check_keys(KEYS, |key| db.transaction().get(key).unwrap().is_some());
    }
    // This handle has outlived its database.
    filters.stats().total.reads_skipped
}

/// Half of the rounds use a cache that outlives them, and the rest one that goes with the database.
fn reopen(rounds: u32, path: &Path, lasting: &Cache) {
    let idle = lasting.get_pinned_usage();
    let saved: u64 = (0..rounds)
        .map(|round| match round / 3 % 2 {
            0 => open_use_and_close(round, path, lasting),
            _ => open_use_and_close(round, path, &Cache::new_lru_cache(1 << 20)),
        })
        .sum();
    assert!(saved > u64::from(rounds * KEYS) / 2, "{saved}");
    eventually(|| lasting.get_pinned_usage() == idle && our_threads() == 0);
    // The cache frees what is left in it only now, when every database has gone.
    lasting.clone().set_capacity(0);
    lasting.clone().set_capacity(1 << 20);
}

#[test]
fn valgrind_finds_no_bad_access_and_no_leak() {
    let Some(rounds) = trial::job() else {
        let valgrind = [
            "valgrind",
            "--error-exitcode=99",
            "--fair-sched=yes",
            "--leak-check=full",
            "--errors-for-leak-kinds=definite,indirect",
            "--show-leak-kinds=definite,indirect",
        ];
        return drop(trial::output_of_child(&valgrind, trial::length("16", "1000")));
    };
    reopen(rounds.parse().unwrap(), folder().path(), &Cache::new_lru_cache(1 << 20));
}

/// Valgrind does not count memory that a global still points to.
#[cfg(target_env = "gnu")]
#[test]
fn reopening_grows_neither_the_heap_nor_the_open_files() {
    unsafe extern "C" {
        safe fn mallinfo2() -> Heap;
    }
    #[repr(C)]
    struct Heap([usize; 10]);

    if trial::job().is_none() {
        let printed =
            trial::output_of_child(&["GLIBC_TUNABLES=glibc.malloc.tcache_count=0"], "alone");
        return print!("{printed}");
    }
    let (folder, cache) = (folder(), Cache::new_lru_cache(1 << 20));
    let usage = || {
        let Heap([_, _, _, _, mapped, _, _, in_use, ..]) = mallinfo2();
        (mapped + in_use, fs::read_dir("/proc/self/fd").unwrap().count())
    };
    reopen(30, folder.path(), &cache);
    let (before, rounds) = (usage(), trial::length(60, 1000));
    reopen(rounds, folder.path(), &cache);
    let after = usage();
    println!("heap bytes and open files: {before:?}, and {after:?} after {rounds} reopens");
    assert!(after.0 < before.0 + (32 << 10) && after.1 == before.1);
}

/// Only a shared library can be swapped after the build.
#[test]
fn a_library_of_another_version_is_refused() {
    if trial::job().is_some() {
        let error = install(&mut options(), &bloom()).unwrap_err();
        return assert!(matches!(&error, Error::RocksDbVersion { found, .. } if found == "99.0.0"));
    }
    if !fs::read_to_string("/proc/self/maps").unwrap().contains("librocksdb.so") {
        return eprintln!("left out: RocksDB is linked statically");
    }
    let folder = folder();
    let source = "#include <string>
        namespace rocksdb { std::string GetRocksVersionAsString(bool) { return \"99.0.0\"; } }";
    fs::write(folder.path().join("newer.cc"), source).unwrap();
    let mut compile = Command::new("c++");
    compile.current_dir(&folder).args(["-shared", "-fPIC", "newer.cc", "-o", "newer.so"]);
    assert!(compile.status().unwrap().success());
    trial::output_of_child(
        &[&format!("LD_PRELOAD={}/newer.so", folder.path().display())],
        "swapped",
    );
}
