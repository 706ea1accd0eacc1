//! A setting for each column family.
#![cfg_attr(feature = "multi-threaded-cf", expect(unused_mut, reason = "create_cf takes &self"))]

use rocksdb::{DB, Options};
use skipstone::{Backfill, Config, Db, Stats, install};

use crate::fixture::*;

const KEYS: u32 = 20_000;
const SETTING: &str = "bloom:6; utxo=compact:16; old=stock:12; log=none";
const NAMES: [&str; 4] = ["default", "utxo", "old", "log"];

/// The kind of a column family's one filter, and its bits a key.
fn filter_of(stats: &Stats, name: &str) -> String {
    let family = stats.column_families.iter().find(|family| family.name == name).unwrap();
    let table = family.levels.iter().flat_map(|level| &level.tables).next().unwrap();
    let bits = family.counts.memory_bytes as f64 * 8.0 / f64::from(KEYS);
    table.kind.map_or("none".to_owned(), |kind| format!("{kind:?}:{bits:.0}"))
}

#[track_caller]
fn assert_as_set(stats: &Stats) {
    let expected = ["Skipstone(Bloom):6", "Skipstone(Compact):16", "RocksDbBloom:12", "none"];
    assert_eq!(NAMES.map(|name| filter_of(stats, name)), expected);
    assert_eq!(stats.warnings, [""; 0]);
}

fn exact() -> Options {
    options_with(|table| table.set_optimize_filters_for_memory(false))
}

#[test]
fn each_column_family_gets_its_own_filter_also_when_it_is_created_later() {
    let folder = folder();
    let first = [("default", exact()), ("old", exact()), ("log", exact())];
    let mut db = Db::open_cf_with_opts(&options(), &folder, first, &config(SETTING)).unwrap();
    assert!(db.stats().warnings.concat().contains("\"utxo\" has a setting, but"));
    db.create_cf("utxo", &exact()).unwrap();
    NAMES.into_iter().for_each(|name| flush_family(&db, name, KEYS));
    assert_as_set(&db.stats());
    assert_gated(&db, KEYS, in_family(&db, "utxo"));
    db.drop_cf("utxo").unwrap();
    assert_eq!(db.stats().warnings.len(), 1);
}

#[test]
fn so_it_does_with_install_which_sees_the_names_at_a_flush() {
    let (folder, mut options) = (folder(), exact());
    let filters = install(&mut options, &config(SETTING)).unwrap();
    let first = ["default", "old", "log"].map(|name| (name, options.clone()));
    let mut db = DB::open_cf_with_opts(&options, &folder, first).unwrap();
    flush_family(&db, "old", KEYS);
    eventually(|| filters.stats().warnings.concat().contains("\"utxo\" has a setting, but"));
    assert_eq!(filters.stats().warnings.len(), 1);
    db.create_cf("utxo", &options).unwrap();
    ["utxo", "default", "log"].into_iter().for_each(|name| flush_family(&db, name, KEYS));
    assert_as_set(&filters.stats());
    assert_filtered(KEYS, in_family(&db, "utxo"));
}

#[test]
fn backfill_heeds_them_offline_and_in_the_background() {
    let setting = config("bloom:6;utxo=compact:16;log=none;typo=none");
    for offline in [true, false] {
        let (folder, names) = (folder(), ["default", "utxo", "log"]);
        let stock = DB::open_cf(&options(), &folder, names).unwrap();
        names.into_iter().for_each(|name| flush_family(&stock, name, KEYS));
        drop(stock);
        if offline {
            let report = Backfill::new(&setting).run(&folder).unwrap();
            assert!(report.built.len() == 2 && report.warnings.concat().contains("\"typo\""));
        }
        let setting = setting.clone().backfill(if offline { 0 } else { 1 << 30 });
        let db = Db::open_cf(&options(), &folder, names, &setting).unwrap();
        eventually(|| {
            names.map(|name| filter_of(&db.stats(), name))
                == ["Skipstone(Bloom):6", "Skipstone(Compact):16", "none"]
        });
    }
}

/// With the promise, a case-blind comparator would lose keys.
#[test]
fn a_comparator_promise_holds_for_its_own_column_family_alone() {
    let ordered = |compare: fn(&[u8], &[u8]) -> std::cmp::Ordering| {
        let mut options = options();
        options.set_comparator("own", Box::new(compare));
        options
    };
    let promised = bloom().assume_bytewise_equality(true);
    let settings: [Config; 3] = [
        config("bloom:10;exact=bloom:10+bytewise"),
        config("bloom:10+bytewise;blind=bloom:10"),
        bloom().column_family("exact", promised),
    ];
    for (setting, gated) in settings.iter().flat_map(|it| [(it, true), (it, false)]) {
        let blind = ordered(|a, b| a.to_ascii_lowercase().cmp(&b.to_ascii_lowercase()));
        let (folder, mut families) =
            (folder(), [("exact", ordered(<[u8]>::cmp)), ("blind", blind)]);
        let check = |db: &DB| {
            ["exact", "blind"].into_iter().for_each(|name| flush_family(db, name, 1000));
            assert_filtered(1000, in_family(db, "exact"));
            check_keys(1000, |key| in_family(db, "blind")(&key.to_uppercase()));
        };
        if gated {
            let db = Db::open_cf_with_opts(&options(), &folder, families, setting).unwrap();
            check(&db);
            assert!(gate_stats(&db).rejected > 900);
            assert!(db.stats().warnings.concat().contains("\"blind\" is not gated"));
        } else {
            families.iter_mut().for_each(|(_, options)| drop(install(options, setting).unwrap()));
            check(&DB::open_cf_with_opts(&options(), &folder, families).unwrap());
        }
    }
}
