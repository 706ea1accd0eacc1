//! A thread whose lookups keep finding their keys leaves probes out. It must make them again once they save work.

use skipstone::Db;

use crate::fixture::*;

const KEYS: u32 = 1000;

#[test]
fn a_table_is_probed_again_once_it_lacks_a_key_that_has_a_merge_operand_elsewhere() {
    let (folder, mut options) = (folder(), options());
    options.set_merge_operator_associative("constant", |_, _, _| Some(b"merged".into()));
    let db = Db::open(&options, &folder, &bloom()).unwrap();
    flush_keys(&db, 0..=KEYS);
    (0..KEYS).for_each(|index| db.merge(absent(index), "").unwrap());
    (0..KEYS).for_each(|index| assert!(gated(&db)(&stored(index))));

    let blocks = blocks_visited(|| (0..KEYS).for_each(|index| assert!(gated(&db)(&absent(index)))));
    assert!(blocks < u64::from(KEYS) / 8, "{KEYS} merged keys visited {blocks} blocks");
}

#[test]
fn a_memtable_is_probed_again_though_every_other_search_is_of_one_that_has_the_key() {
    // The first memtable is sealed and not flushed.
    let sizes = "write_buffer_size=1M;max_write_buffer_number=4;min_write_buffer_number_to_merge=3";
    let folder = folder();
    let db = open_counting_comparisons(changed(options(), sizes), &folder);
    (0..KEYS).for_each(|index| db.put(stored(index), "").unwrap());
    db.put("filler", vec![0; 2 << 20]).unwrap();
    (KEYS..2 * KEYS).for_each(|index| db.put(stored(index), "").unwrap());
    assert_eq!(db.property_int_value("rocksdb.num-immutable-mem-table"), Ok(Some(1)));

    // On a new thread: some hits in the newer memtable, and then the comparisons of hits in the older one.
    let comparisons_after = |hits: u32| {
        let count = || {
            (KEYS..KEYS + hits).for_each(|index| assert!(gated(&db)(&stored(index))));
            comparisons_made(|| (0..KEYS).for_each(|index| assert!(gated(&db)(&stored(index)))))
        };
        std::thread::scope(|scope| scope.spawn(count).join().unwrap())
    };
    let always_probed = comparisons_after(0);
    assert!(always_probed > u64::from(KEYS));
    for hits in [200, 201] {
        let comparisons = comparisons_after(hits);
        assert!(comparisons < always_probed * 11 / 10, "{comparisons} against {always_probed}");
    }
}
