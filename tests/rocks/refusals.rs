//! What Skipstone will not do, and how the user hears of it.

use rocksdb::{BlockBasedOptions, CuckooTableOptions, DB, Options};
use skipstone::{Db, Error, Unusable, install};

use crate::fixture::*;

fn make_case_blind(options: &mut Options) {
    let compare = |a: &[u8], b: &[u8]| a.to_ascii_lowercase().cmp(&b.to_ascii_lowercase());
    options.set_comparator("case-blind", Box::new(compare));
}

#[test]
fn a_comparator_that_may_alias_keys_is_refused_by_name() {
    let (folder, mut options) = (folder(), options());
    make_case_blind(&mut options);
    let errors = [
        install(&mut options, &bloom()).unwrap_err(),
        Db::open(&options, &folder, &bloom()).unwrap_err(),
    ];
    for error in errors.map(|error| error.to_string()) {
        assert!(error.contains("case-blind") && error.contains("assume_bytewise_equality"));
    }
}

#[test]
fn a_comparator_set_after_install_loses_no_key() {
    let (folder, mut options) = (folder(), options());
    let filters = install(&mut options, &bloom()).unwrap();
    make_case_blind(&mut options);
    flush_keys(&DB::open(&options, &folder).unwrap(), 0..50);

    let mut stock = options_with(|table| table.set_bloom_filter(10.0, false));
    make_case_blind(&mut stock);
    flush_keys(&DB::open(&stock, &folder).unwrap(), 50..100);
    let db = DB::open(&options, &folder).unwrap();
    check_keys(100, |key| db.get(key.to_uppercase()).unwrap().is_some());
    assert_eq!(filters.stats().tables().next().unwrap().unusable, Some(Unusable::Comparator));
}

#[test]
fn a_vouched_for_comparator_is_gated_in_its_own_order() {
    for mut options in [options(), options_with(partitioned)] {
        options.set_comparator("backwards", Box::new(|a, b| b.cmp(a)));
        let folder = folder();
        let db = Db::open(&options, &folder, &bloom().assume_bytewise_equality(true)).unwrap();
        (0..3).for_each(|third| flush_keys(&db, third * 1000..third * 1000 + 1000));
        assert_gated(&db, 3000, gated(&db));
    }
}

#[test]
fn an_audit_catches_a_wrong_vouch_and_switches_the_gate_off() {
    for batched in [false, true] {
        let (folder, mut options) = (folder(), options());
        make_case_blind(&mut options);
        let config = config("bloom:30").assume_bytewise_equality(true).audit(1);
        let db = Db::open(&options, &folder, &config).unwrap();
        flush_keys(&db, 0..100);
        check_keys_in_turn(100, gated(&db));
        assert_eq!((gate_stats(&db).audited, gate_stats(&db).mismatches), (100, 0));

        let key = stored(7).to_uppercase();
        let value = if batched { db.multi_get([key]).remove(0) } else { db.get(key) };
        assert!(value.unwrap().is_some());
        assert!(!gate_stats(&db).enabled && gate_stats(&db).mismatches == 1);
        assert!(db.stats().warnings[0].contains("audit"));
        check_keys(100, |key| db.get(key.to_uppercase()).unwrap().is_some());
    }
}

#[test]
fn a_table_format_with_no_filter_block_is_refused() {
    let mut options = options();
    options.set_cuckoo_table_factory(&CuckooTableOptions::default());
    let error = install(&mut options, &bloom()).unwrap_err();
    assert!(matches!(&error, Error::TableFormat { name, .. } if name == "CuckooTable"), "{error}");
}

#[test]
fn replacing_the_table_factory_after_install_is_reported() {
    let (folder, mut options) = (folder(), options());
    let filters = install(&mut options, &bloom()).unwrap();
    options.set_block_based_table_factory(&BlockBasedOptions::default());
    assert!(filters.stats().warnings[0].contains("Call install after"));
    flush_keys(&DB::open(&options, &folder).unwrap(), 0..10);
    assert!(filters.stats().to_string().contains("\"default\" writes tables without Skipstone"));
}
