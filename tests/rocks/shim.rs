//! `install`: the policy and the table shim, on every kind of database.

use std::cmp::Ordering;

use rocksdb::{
    ColumnFamilyDescriptor, DB, Direction, IteratorMode, Options, ReadOptions, SliceTransform,
    TransactionDB, TransactionDBOptions,
};
use skipstone::{FilterKind, Filters, Layout, Unusable, install};

use crate::fixture::*;

fn installed(mut options: Options) -> (Options, Filters) {
    let filters = install(&mut options, &bloom()).unwrap();
    (options, filters)
}

#[test]
fn flushed_compacted_and_reopened_tables_skip_reads() {
    let (folder, (options, filters)) = (folder(), installed(options()));
    let db = DB::open(&options, &folder).unwrap();
    flush_keys(&db, (0..4000).step_by(2));
    flush_keys(&db, (1..4000).step_by(2));
    assert_filtered(4000, plain(&db));
    db.compact_range::<&str, &str>(None, None);
    assert_filtered(4000, plain(&db));
    drop(db);

    let db = DB::open(&options, &folder).unwrap();
    assert_filtered(4000, plain(&db));
    assert_filtered(4000, |key| db.multi_get([key, "a"])[0].as_ref().unwrap().is_some());
    let stats = filters.stats();
    assert!(stats.tables().all(|table| table.kind == Some(FilterKind::Skipstone(Layout::Bloom))));
    assert_eq!((stats.total.tables, stats.warnings), (1, vec![]));
}

#[test]
fn without_a_filter_the_same_lookups_read_a_block_each() {
    let folder = folder();
    let db = DB::open(&options(), &folder).unwrap();
    flush_keys(&db, 0..1001);
    assert!(check_keys(1000, plain(&db)) >= 1000);
}

#[test]
fn the_statistics_give_the_true_rate_by_column_family_and_level() {
    let (folder, mut options) = (folder(), options());
    let filters = install(&mut options, &config("bloom:1%")).unwrap();
    let families =
        ["default", "other"].map(|name| ColumnFamilyDescriptor::new(name, options.clone()));
    let db = DB::open_cf_descriptors(&options, &folder, families).unwrap();
    let other = db.cf_handle("other").unwrap();
    (0..=40_000).for_each(|index| db.put_cf(&other, stored(index), "").unwrap());
    db.compact_range_cf::<&str, &str>(&other, None, None);
    flush_keys(&db, 0..10);
    let blocks = check_keys(40_000, |key| db.get_cf(&other, key).unwrap().is_some());

    let stats = filters.stats();
    let [default, other] = &stats.column_families[..] else { panic!("{stats}") };
    assert_eq!(
        (&*default.name, default.counts.probes, default.levels[0].level),
        ("default", 0, Some(0))
    );
    let counts = other.counts;
    assert_eq!((&*other.name, counts.probes), ("other", 80_000));
    assert_eq!(counts.reads_skipped + counts.false_positives, 40_000);
    // A key that falls between two blocks visits both.
    assert!((blocks * 9 / 10..=blocks).contains(&counts.false_positives));
    assert!((0.007..0.013).contains(&counts.fp_rate().unwrap()), "{stats}");
    let level = db.live_files().unwrap().iter().map(|file| file.level as u32).max();
    assert_eq!(other.levels.last().unwrap().level, level);
    assert!((49_000..51_000).contains(&counts.filter_bytes));
    assert_eq!(counts.memory_bytes, counts.filter_bytes);
}

#[test]
fn transaction_read_only_and_secondary_databases_skip_reads() {
    let (primary, secondary, (options, _)) = (folder(), folder(), installed(options()));
    let path = primary.path();
    flush_keys(&DB::open(&options, path).unwrap(), 0..2000);
    assert_filtered(2000, plain(&DB::open_for_read_only(&options, path, false).unwrap()));
    let follower = DB::open_as_secondary(&options, path, secondary.path()).unwrap();

    let db: TransactionDB =
        TransactionDB::open(&options, &TransactionDBOptions::default(), path).unwrap();
    let transaction = db.transaction();
    (2000..4000).for_each(|index| transaction.put(stored(index), "value").unwrap());
    assert_filtered(4000, |key| transaction.get(key).unwrap().is_some());
    transaction.commit().unwrap();
    drop(db);
    // Replaying the log flushes it.
    drop(DB::open(&options, path).unwrap());
    follower.try_catch_up_with_primary().unwrap();
    assert_filtered(4000, plain(&follower));
}

#[test]
fn a_table_from_sst_file_writer_carries_its_filter_in() {
    let (folder, (options, filters)) = (folder(), installed(options()));
    let file = folder.path().join("outside");
    write_table(&options, &file, 0..2000);
    let db = DB::open(&options, folder.path().join("db")).unwrap();
    db.ingest_external_file(vec![file]).unwrap();
    assert_filtered(2000, plain(&db));
    assert_eq!(filters.stats().column_families.last().unwrap().name, "default");
}

#[test]
fn partitioned_filters_skip_reads() {
    let (folder, (options, _)) = (folder(), installed(options_with(partitioned)));
    let db = DB::open(&options, &folder).unwrap();
    flush_keys(&db, 0..5000);
    let table = std::fs::read(&table_files(folder.path())[0]).unwrap();
    assert!(table.windows(5).filter(|window| window == b"\0SKIP").count() > 10);
    assert_filtered(5000, plain(&db));
}

#[test]
fn prefix_seeks_skip_tables_and_find_every_key() {
    for case in 0..8 {
        let (whole_keys, partitions, few_files) = (case & 1 == 0, case & 2 != 0, case & 4 != 0);
        let mut options = options_with(|table| {
            table.set_whole_key_filtering(whole_keys);
            table.set_cache_index_and_filter_blocks(few_files);
            let_prefix_seeks_skip(table);
            if partitions {
                partitioned(table);
            }
        });
        options.set_max_open_files(if few_files { 20 } else { -1 });
        options.set_prefix_extractor(SliceTransform::create_fixed_prefix(11));
        let (folder, (options, filters)) = (folder(), installed(options));
        let db = DB::open(&options, &folder).unwrap();
        // One row is wide enough to span several partitions, and both tables.
        let columns = |row: u32| if row == 200 { 1500 } else { 2 };
        let cells: Vec<_> = (0..=600)
            .flat_map(|row| (0..columns(row)).map(move |n| format!("{}/{n:04}", stored(row))))
            .collect();
        for half in cells.chunks(cells.len() / 2) {
            half.iter().for_each(|cell| db.put(cell, "value").unwrap());
            db.flush().unwrap();
        }
        let seek = |target: &str| {
            let mut within = ReadOptions::default();
            within.set_prefix_same_as_start(true);
            let from = IteratorMode::From(target.as_bytes(), Direction::Forward);
            db.iterator_opt(from, within).next().map(|entry| entry.unwrap().0)
        };
        for cell in &cells {
            assert_eq!(seek(cell).as_deref(), Some(cell.as_bytes()), "case {case}");
            assert!(db.get(cell).unwrap().is_some(), "case {case}");
        }
        let before = filters.stats().total;
        let blocks =
            blocks_visited(|| (0..600).for_each(|row| assert_eq!(seek(&absent(row)), None)));
        (0..600).for_each(|row| assert_eq!(db.get(absent(row) + "/0000").unwrap(), None));
        let after = filters.stats().total;
        assert!(after.prefix_seeks_skipped - before.prefix_seeks_skipped > 550, "case {case}");
        assert!(after.reads_skipped - before.reads_skipped > 550, "case {case}");
        assert!(few_files || partitions || blocks < 60, "case {case}: {blocks} blocks");
    }
}

#[test]
fn a_filter_of_prefixes_is_not_taken_for_one_of_whole_keys() {
    for setting in ["bloom:10", "stock:10"] {
        let (folder, mut writing) =
            (folder(), options_with(|table| table.set_whole_key_filtering(false)));
        writing.set_prefix_extractor(SliceTransform::create_fixed_prefix(8));
        install(&mut writing, &config(setting)).unwrap();
        flush_keys(&DB::open(&writing, &folder).unwrap(), 0..1001);
        let db = skipstone::Db::open(&options(), &folder, &bloom()).unwrap();
        check_keys_in_turn(1000, gated(&db));
        assert_eq!(gate_stats(&db).stood_aside.unfiltered_table, 2000);
    }
}

#[test]
fn a_filter_miss_does_not_skip_a_range_tombstone() {
    let (folder, (options, filters)) = (folder(), installed(options()));
    let db = DB::open_cf_with_opts(&options, &folder, [("default", options.clone())]).unwrap();
    let family = db.cf_handle("default").unwrap();
    let assert_gone = || {
        assert_eq!(db.get("m").unwrap(), None);
        assert_eq!(db.multi_get(["b", "m"]), [Ok(None), Ok(None)]);
        assert!(db.batched_multi_get_cf(&family, ["m"], false)[0].as_ref().unwrap().is_none());
    };
    for neighbour in [None, Some("zz")] {
        db.put("m", "value").unwrap();
        db.flush().unwrap();
        db.delete_range_cf(&family, "a", "z").unwrap();
        neighbour.inspect(|key| db.put(key, "value").unwrap());
        assert_gone();
        db.flush().unwrap();
        assert_gone();
        assert_eq!(filters.stats().total.unusable_tables, 0);
    }
}

#[test]
fn every_setting_at_its_limits_survives_a_flush_and_a_compaction() {
    let sizes = [
        "auto:1",
        "auto:32",
        "bloom:1",
        "bloom:40",
        "compact:1",
        "compact:32",
        "stock:1",
        "stock:40",
    ];
    let rates = ["bloom:99.9%", "bloom:0.0001%", "compact:99.9%", "compact:0.0001%"];
    for setting in sizes.into_iter().chain(rates) {
        let (folder, mut options) = (folder(), options());
        let filters = install(&mut options, &config(setting)).unwrap();
        let db = DB::open(&options, &folder).unwrap();
        flush_keys(&db, 0..1001);
        flush_keys(&db, 500..501);
        check_keys(1000, plain(&db));
        db.compact_range::<&str, &str>(None, None);
        check_keys(1000, plain(&db));
        let total = filters.stats().total;
        assert!(total.reads_skipped > 500 && total.unusable_tables == 0, "{setting}: {total:?}");
    }
}

#[test]
fn single_and_batch_reads_hash_the_key_without_its_timestamp() {
    fn bare(key: &[u8], stamped: bool) -> &[u8] {
        &key[..key.len() - if stamped { 8 } else { 0 }]
    }
    let newest_first = |a: &[u8], b: &[u8]| -> Ordering {
        bare(a, true).cmp(bare(b, true)).then_with(|| b[b.len() - 8..].cmp(&a[a.len() - 8..]))
    };
    for mut options in [options(), options_with(partitioned)] {
        options.set_comparator_with_ts(
            "stamped",
            8,
            Box::new(newest_first),
            Box::new(|a, b| a.cmp(b)),
            Box::new(|a, a_stamped, b, b_stamped| bare(a, a_stamped).cmp(bare(b, b_stamped))),
        );
        let folder = folder();
        let db = skipstone::Db::open(&options, &folder, &bloom().assume_bytewise_equality(true))
            .unwrap();
        (0..2000).for_each(|index| db.put_with_ts(stored(index), 5u64.to_be_bytes(), "v").unwrap());
        db.flush().unwrap();
        let mut at_nine = ReadOptions::default();
        at_nine.set_timestamp(9u64.to_be_bytes());
        let family = db.cf_handle("default").unwrap();
        assert_filtered(2000, |key| db.get_opt(key, &at_nine).unwrap().is_some());
        assert_filtered(2000, |key| {
            let values = db.batched_multi_get_cf_opt(&family, [key], false, &at_nine);
            values[0].as_ref().unwrap().is_some()
        });
        assert!(db.stats().warnings[0].contains("timestamps"));
    }
}

#[test]
fn one_set_of_options_serves_databases_whose_file_numbers_collide() {
    let (folders, (options, _)) = ([folder(), folder()], installed(options()));
    let [first, second] = folders.each_ref().map(|folder| DB::open(&options, folder).unwrap());
    flush_keys(&first, 0..1000);
    flush_keys(&second, 0..2000);
    assert_filtered(1000, plain(&first));
    assert_filtered(2000, plain(&second));
}

#[test]
fn the_users_other_options_survive() {
    let cache = rocksdb::Cache::new_lru_cache(1 << 20);
    let mut options = options_with(|table| {
        table.set_block_cache(&cache);
        table.set_block_size(777);
    });
    options.set_optimize_filters_for_hits(true);
    let (folder, (options, filters)) = (folder(), installed(options));
    let db = DB::open(&options, &folder).unwrap();
    flush_keys(&db, 0..1000);
    flush_keys(&db, 0..1000);
    db.compact_range::<&str, &str>(None, None);
    check_keys(1000, plain(&db));
    assert!(cache.get_usage() > 10_000);
    assert!(
        std::fs::read_to_string(folder.path().join("LOG")).unwrap().contains("block_size: 777")
    );
    assert_eq!(filters.stats().tables().next().unwrap().unusable, Some(Unusable::Missing));
}
