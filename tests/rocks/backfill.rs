//! Building sidecars: by a call, and in the background.

use std::fs;

use rocksdb::{BlockBasedOptions, Cache, DB, IteratorMode, ReadOptions, SliceTransform};
use skipstone::{Backfill, Db, install};

use crate::fixture::*;

#[test]
fn each_kind_of_poor_filter_gets_a_sidecar_and_no_table_changes() {
    type Tune = fn(&mut BlockBasedOptions);
    let cases: [(&str, Tune); 6] = [
        ("it has no filter", |_| {}),
        ("its filter is weaker than the setting", |table| table.set_bloom_filter(5.0, false)),
        ("its filter holds only prefixes", |table| {
            table.set_bloom_filter(10.0, false);
            table.set_whole_key_filtering(false);
        }),
        ("its filter is partitioned", |table| {
            table.set_bloom_filter(10.0, false);
            partitioned(table);
        }),
        ("", |table| table.set_bloom_filter(10.0, false)),
        ("", |table| table.set_ribbon_filter(12.0)),
    ];
    for (reason, tune) in cases {
        let (folder, mut options) = (folder(), uncompacted(options_with(tune)));
        options.set_prefix_extractor(SliceTransform::create_fixed_prefix(8));
        flush_tables(&DB::open(&options, &folder).unwrap(), 3, 2000);
        let tables = || {
            table_files(folder.path())
                .iter()
                .map(|file| fs::read(file).unwrap())
                .collect::<Vec<_>>()
        };
        let before = tables();

        let (backfill, needed) = (Backfill::new(&bloom()), if reason.is_empty() { 0 } else { 3 });
        let planned = backfill.clone().dry_run(true).run(&folder).unwrap();
        assert!(planned.built.len() == needed && !folder.path().join("skipstone").exists());
        let report = backfill.run(&folder).unwrap();
        assert!(
            report.built.len() == needed && report.built.iter().all(|table| table.reason == reason)
        );
        assert!(report.bytes_written.abs_diff(planned.bytes_written) <= report.bytes_written / 10);
        assert!(report.wasted_reads_after < 0.04 && tables() == before);
        assert_eq!(backfill.run(&folder).unwrap().unneeded, 3);

        let db = Db::open(&options, &folder, &bloom()).unwrap();
        assert_gated(&db, 6000, gated(&db));
        let stats = db.stats();
        assert_eq!(stats.tables().filter(|table| table.from_sidecar).count(), needed);
        assert_eq!(stats.total.memory_bytes, stats.total.filter_bytes);
    }
}

#[test]
fn a_sidecar_goes_on_serving_prefix_seeks() {
    let folder = folder();
    let mut options = options_with(|table| {
        table.set_whole_key_filtering(false);
        let_prefix_seeks_skip(table);
    });
    options.set_prefix_extractor(SliceTransform::create_fixed_prefix(9));
    let filters = install(&mut options, &bloom()).unwrap();
    flush_keys(
        &DB::open(&options, &folder).unwrap(),
        (0..20_000).filter(|index| index / 50 % 2 == 0),
    );
    assert_eq!(Backfill::new(&bloom()).run(&folder).unwrap().built.len(), 1);
    let db = DB::open(&options, &folder).unwrap();
    for row in 0..399 {
        let mut within = ReadOptions::default();
        within.set_prefix_same_as_start(true);
        let start = stored(row * 50);
        let found = db.iterator_opt(
            IteratorMode::From(start.as_bytes(), rocksdb::Direction::Forward),
            within,
        );
        assert_eq!(found.count(), if row % 2 == 0 { 50 } else { 0 });
    }
    assert!(filters.stats().total.prefix_seeks_skipped > 180);
}

#[test]
fn deleted_keys_stay_deleted() {
    let (folder, options) = (folder(), uncompacted(options()));
    let db = DB::open_cf(&options, &folder, ["default"]).unwrap();
    flush_keys(&db, 0..3000);
    (1000..2000).for_each(|index| db.delete(stored(index)).unwrap());
    db.delete_range_cf(&db.cf_handle("default").unwrap(), stored(2000), stored(3000)).unwrap();
    db.flush().unwrap();
    drop(db);
    assert_eq!(Backfill::new(&bloom()).run(&folder).unwrap().built.len(), 2);
    let db = Db::open(&options, &folder, &bloom()).unwrap();
    assert_gated(&db, 1000, gated(&db));
    assert!(!(1000..3000).any(|index| gated(&db)(&stored(index))));
}

#[test]
fn a_table_that_cannot_be_read_to_its_end_gets_no_sidecar() {
    let folder = folder();
    flush_tables(&DB::open(&options(), &folder).unwrap(), 2, 2000);
    let table = &table_files(folder.path())[0];
    let mut bytes = fs::read(table).unwrap();
    bytes[20_000] ^= 1;
    fs::write(table, bytes).unwrap();
    let report = Backfill::new(&bloom()).run(&folder).unwrap();
    assert!(
        report.failed[0].file == *table && report.failed[0].reason.contains("checksum mismatch")
    );
    assert_eq!((report.built.len(), sidecar_files(folder.path()).len()), (1, 1));

    let db = Db::open(&options(), &folder, &bloom().backfill(u64::MAX)).unwrap();
    eventually(|| db.stats().backfill.unwrap().failed == 1);
    assert!(db.stats().to_string().contains("cannot be read to its end"));
}

#[test]
fn backfills_are_safe_beside_each_other_and_a_live_writer() {
    let folder = folder();
    let db = Db::open(&options(), &folder, &config("none")).unwrap();
    flush_keys(&db, 0..100);
    std::thread::scope(|scope| {
        let writer =
            scope.spawn(|| (0..40).for_each(|table| flush_keys(&db, (table..20_000).step_by(40))));
        while !writer.is_finished() {
            let backfill = || Backfill::new(&bloom()).run(&folder).unwrap();
            let other = scope.spawn(backfill);
            assert!(backfill().failed.is_empty() && other.join().unwrap().failed.is_empty());
            check_keys(100, gated(&db));
        }
    });
    db.wait_for_compact(&Default::default()).unwrap();
    Backfill::new(&bloom()).run(&folder).unwrap();
    assert_eq!(sidecar_files(folder.path()).len() as u64, db.stats().total.tables);
    eventually(|| db.stats().total.unusable_tables == 0);
    wait_for_gate(&db, 20_000);
    assert_gated(&db, 20_000, gated(&db));
}

#[test]
fn the_background_backfill_covers_old_and_ingested_tables_and_spares_the_cache() {
    let (folder, cache) = (folder(), Cache::new_lru_cache(8 << 20));
    let (path, outside) = (folder.path().join("db"), folder.path().join("outside"));
    let options = uncompacted(options_with(|table| table.set_block_cache(&cache)));
    flush_tables(&DB::open(&options, &path).unwrap(), 3, 5000);
    let config = bloom().backfill(u64::MAX);
    let db = Db::open(&options, &path, &config).unwrap();
    write_table(&options, &outside, 15_000..20_000);
    db.ingest_external_file(vec![outside]).unwrap();
    let cached = cache.get_usage();
    eventually(|| {
        db.stats().backfill.is_some_and(|progress| (progress.built, progress.waiting) == (4, 0))
    });
    assert!(cache.get_usage() <= cached && db.stats().backfill.unwrap().bytes_read > 300_000);
    assert_gated(&db, 20_000, gated(&db));
}

#[test]
fn the_background_backfill_keeps_to_its_rate_starts_with_the_worst_and_stops_at_close() {
    let folder = folder();
    let weak = options_with(|table| table.set_bloom_filter(4.0, false));
    flush_keys(&DB::open(&weak, &folder).unwrap(), 0..20_000);
    flush_keys(&DB::open(&options(), &folder).unwrap(), 0..20);
    let reader =
        Db::open_for_read_only(&options(), &folder, false, &bloom().backfill(u64::MAX)).unwrap();

    // At this rate the large table would take a minute to reach the first pause's end.
    let db = Db::open(&options(), &folder, &bloom().backfill(1000)).unwrap();
    eventually(|| db.stats().backfill.unwrap().bytes_read > 60_000);
    let filled: Vec<_> = db.stats().tables().map(|table| table.from_sidecar).collect();
    assert_eq!((filled, db.stats().backfill.unwrap().waiting), (vec![false, true], 1));
    drop(db);
    assert_eq!(
        (sidecar_files(folder.path()).len(), reader.stats().backfill.unwrap().built),
        (1, 0)
    );
}

#[test]
fn tables_from_before_timestamps_were_switched_on_lose_no_key() {
    let partitions = || {
        options_with(|table| {
            table.set_bloom_filter(10.0, false);
            partitioned(table);
        })
    };
    let folder = folder();
    flush_keys(&DB::open(&partitions(), &folder).unwrap(), 0..3000);
    let stamped = "comparator=leveldb.BytewiseComparator.u64ts;persist_user_defined_timestamps=false;allow_concurrent_memtable_write=false";
    let (options, mut now) = (changed(partitions(), stamped), ReadOptions::default());
    now.set_timestamp([0xff; 8]);
    for rate in [0, u64::MAX] {
        let db = Db::open(&options, &folder, &bloom().backfill(rate)).unwrap();
        eventually(|| db.stats().tables().all(|table| table.from_sidecar == (rate > 0)));
        check_keys(3000, |key| db.get_opt(key, &now).unwrap().is_some());
        assert!(db.stats().total.reads_skipped > 2800);
    }
}
