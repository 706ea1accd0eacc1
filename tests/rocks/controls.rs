//! Changing the gate, the memory limit and the audit of a running database, and leaving a column family off.

use rocksdb::{DB, ErrorKind};
use skipstone::{ColumnFamilyDescriptor, Config, Db, MemoryLimit, install};

use crate::fixture::*;

const KEYS: u32 = 16_000;

fn number(db: &DB, name: &str) -> u64 {
    db.property_int_value(format!("skipstone.{name}").as_str()).unwrap().unwrap()
}

#[test]
fn set_options_switches_the_gate_and_the_audit() {
    let folder = folder();
    let db = Db::open(&options(), &folder, &bloom()).unwrap();
    flush_keys(&db, 0..1000);
    db.set_options(&[("skipstone.gate", "false"), ("write_buffer_size", "1000000")]).unwrap();
    assert_filtered(1000, plain(&db));
    assert_eq!(["gate-enabled", "gate-rejected"].map(|it| number(&db, it)), [0, 0]);
    assert!(newest_options(folder.path()).contains("write_buffer_size=1000000\n"));
    assert!(!newest_options(folder.path()).contains("skipstone"));

    db.set_options(&[("skipstone.gate", "true"), ("skipstone.audit", "10")]).unwrap();
    assert_gated(&db, 1000, plain(&db));
    let audited = number(&db, "gate-audited");
    assert!((90..=101).contains(&audited), "{audited}");
    db.set_audit(0);
    assert_gated(&db, 1000, gated(&db));
    assert_eq!(number(&db, "gate-audited"), audited);
}

fn newest_options(folder: &std::path::Path) -> String {
    std::fs::read_to_string(skipstone_adapter::offline::last_run::newest_options(folder).unwrap())
        .unwrap()
}

#[test]
fn a_bad_value_is_refused_and_changes_nothing() {
    let folder = folder();
    let db = Db::open(&options(), &folder, &bloom()).unwrap();
    flush_keys(&db, 0..1000);
    let before = newest_options(folder.path());
    for (name, value, cause) in [
        ("skipstone.memory", "lots", "not a size"),
        ("skipstone.memory", "-1", "not a size"),
        ("skipstone.audit", "0.5", "not a count"),
        ("skipstone.filter", "auto:12", "skipstone.gate, skipstone.memory and skipstone.audit"),
        ("max_write_buffer_number", "many", "max_write_buffer_number"),
    ] {
        let changes =
            [("skipstone.gate", "false"), ("write_buffer_size", "1000000"), (name, value)];
        let error = db.set_options(&changes).unwrap_err();
        assert!(
            error.kind() == ErrorKind::InvalidArgument && error.as_ref().contains(cause),
            "{error}"
        );
    }
    assert!(db.set_options(&[("skipstone.gate", "off?")]).is_err() && db.set_options(&[]).is_err());
    assert_eq!((newest_options(folder.path()), db.stats().memory_limit), (before, None));
    assert_gated(&db, 1000, gated(&db));
}

#[test]
fn a_database_that_opened_with_no_memory_limit_can_be_given_one() {
    for cached in [false, true] {
        let (folder, options) =
            (folder(), options_with(|table| table.set_cache_index_and_filter_blocks(cached)));
        let db = Db::open(&uncompacted(options), &folder, &config("compact:16")).unwrap();
        flush_tables(&db, 8, KEYS / 8);
        let full = db.stats().total.memory_bytes;

        db.set_options(&[("skipstone.memory", "16KB")]).unwrap();
        let stats = db.stats();
        assert!((12_000..=16_000).contains(&stats.total.memory_bytes), "{stats}");
        assert_eq!(
            (stats.memory_limit, stats.total.shed_bytes),
            (Some(16_000), full - stats.total.memory_bytes)
        );
        assert_gated(&db, KEYS, gated(&db));
        flush_keys(&db, KEYS..2 * KEYS);
        eventually(|| db.stats().total.memory_bytes <= 16_000);

        db.set_memory_limit(None);
        let stats = db.stats();
        assert!(stats.total.memory_bytes > 3 * full / 2 && stats.warnings.is_empty(), "{stats}");
        assert_eq!((stats.memory_limit, stats.total.shed_bytes), (None, 0));
        assert_gated(&db, 2 * KEYS, gated(&db));
    }
}

#[test]
fn a_limit_from_the_config_is_the_one_that_changes_even_in_a_database_that_only_reads() {
    let (folder, limit) = (folder(), MemoryLimit::new(1 << 20));
    flush_keys(&Db::open(&options(), &folder, &config("compact:16")).unwrap(), 0..KEYS);
    let db =
        Db::open_for_read_only(&options(), &folder, false, &Config::default().memory_limit(&limit))
            .unwrap();
    db.set_options(&[("skipstone.memory", "20000")]).unwrap();
    assert!(limit.bytes() == 20_000 && (15_000..=20_000).contains(&limit.used()), "{limit:?}");
    assert_gated(&db, KEYS, gated(&db));
}

#[test]
fn a_column_family_that_is_off_runs_as_stock_with_no_warning() {
    let options = options_with(|table| table.set_bloom_filter(16.0, false));
    let families = || ["default", "events", "users"].map(|name| (name, options.clone()));
    for setting in
        ["auto:16;events=off;default=off;later=off", "off+audit:1000;users=auto:16;later=off"]
    {
        let folder = folder();
        let described =
            families().map(|(name, options)| ColumnFamilyDescriptor::new(name, options));
        #[cfg_attr(
            feature = "multi-threaded-cf",
            expect(unused_mut, reason = "create_cf takes &self")
        )]
        let mut db =
            Db::open_cf_descriptors(&options, &folder, described, &config(setting)).unwrap();
        db.create_cf("later", &options).unwrap();
        for name in ["default", "events", "later"] {
            flush_family(&db, name, 1000);
            assert_filtered(1000, in_family(&db, name));
        }
        let stats = db.stats();
        assert!(stats.warnings.is_empty() && stats.total.tables == 0, "{stats}");
        assert_eq!(gate_stats(&db).rejected, 0);
        flush_family(&db, "users", 1000);
        assert_gated(&db, 1000, in_family(&db, "users"));
        drop(db);

        let stock =
            DB::open_cf_with_opts_for_read_only(&options, &folder, families(), false).unwrap();
        assert_filtered(1000, in_family(&stock, "events"));
    }
    assert!("off+ranges:16".parse::<Config>().is_err());
}

#[test]
fn under_install_a_column_family_that_is_off_writes_stock_tables() {
    let (folder, stock) = (folder(), options_with(|table| table.set_bloom_filter(16.0, false)));
    let mut options = stock.clone();
    let filters = install(&mut options, &config("auto:16;default=off")).unwrap();
    flush_keys(&DB::open(&options, &folder).unwrap(), 0..1000);
    assert_eq!(filters.stats().warnings, [""; 0]);
    assert_filtered(1000, plain(&DB::open(&stock, &folder).unwrap()));
}
