//! Short bounded scans, with range filters and without.

use fastrand::Rng;
use rocksdb::ReadOptions;

use crate::lookups::{ROUNDS, print_races, race};
use crate::ranges::{self, Range, SHAPES};
use crate::shapes::Shape;
use crate::store::{Contender, STANDARD, Store, Workload, gate, load, put_in_bulk, stock};
use crate::writing::in_runs;

const EACH: usize = 4000;

/// The longest prefix that most of a shape's ranges keep to.
fn best_prefix(shape: Shape) -> usize {
    match shape {
        Shape::Addresses => 20,
        Shape::Integers => 7,
        Shape::Series => 14,
        _ => 44,
    }
}

fn rows((store, prefix): &(Store, Option<usize>), range: &Range) -> usize {
    count_rows(store, *prefix, range)
}

/// Makes an iterator, and reads all of its rows. `prefix` is the length of the store's extractor.
pub fn count_rows(store: &Store, prefix: Option<usize>, [from, to]: &Range) -> usize {
    let mut how = ReadOptions::default();
    if let Some(len) = prefix {
        let within = from.len() >= len && (to.starts_with(&from[..len]) || from.len() == len);
        how.set_prefix_same_as_start(within);
        how.set_total_order_seek(!within);
    }
    how.set_iterate_upper_bound(&to[..]);
    let mut rows = store.inner().raw_iterator_opt(how);
    rows.seek(from);
    let count = std::iter::from_fn(|| rows.valid().then(|| rows.next())).count();
    rows.status().unwrap();
    count
}

pub fn all_shapes() {
    let contenders =
        [stock(), gate("auto:10+ranges:16"), Contender { note: "with a prefix", ..stock() }];
    for shape in SHAPES {
        println!("\n{shape:?}");
        let workload = Workload { shape, keys: ranges::KEYS, ..STANDARD };
        if !contenders[1].folder(workload).exists() {
            let (_, whole) = load(workload, &contenders[..2], put_in_bulk);
            print_races(&contenders[..2], &[("loading in sorted batches", in_runs(&whole, 25))]);
        }
        let open_all = |open: fn(&Contender, Workload) -> Store| {
            let with_prefix = contenders.iter().zip([None, None, Some(best_prefix(shape))]);
            Vec::from_iter(with_prefix.map(|(it, prefix_len)| {
                (open(it, Workload { prefix_len, ..workload }), prefix_len)
            }))
        };
        compare(shape, &contenders, &open_all(Contender::open_live), &open_all(Contender::open));
    }
}

/// The `idle` stores are the same, with nothing in their memtables.
fn compare(
    shape: Shape,
    contenders: &[Contender],
    stores: &[(Store, Option<usize>)],
    idle: &[(Store, Option<usize>)],
) {
    let mut rng = Rng::with_seed(1);
    let stored = shape.keys((0..ROUNDS * EACH).map(|_| rng.u64(0..ranges::KEYS)));
    let full = Vec::from_iter(stored.iter().map(|key| ranges::around(shape, key, &mut rng)));
    let full = Vec::from_iter(full.into_iter().filter(|range| rows(&stores[0], range) <= 100));
    let is_empty = |range: &Range| rows(&stores[0], range) == 0;
    let drawn = std::iter::repeat_with(|| ranges::drawn(shape, &mut rng));
    let empty = Vec::from_iter(drawn.filter(is_empty).take(ROUNDS * EACH));
    let near = stored.iter().map(|key| ranges::beside(shape, key));
    let near = Vec::from_iter(near.filter(is_empty).take(EACH));

    let scan = |finds: bool| {
        move |store: &_, ranges: &[Range]| {
            assert!(ranges.iter().all(|it| (rows(store, it) > 0) == finds))
        }
    };
    let absent = shape.absent(ROUNDS * 50_000);
    let columns = [
        ("empty", race(stores, &empty, scan(false))),
        ("with an empty memtable", race(idle, &empty, scan(false))),
        ("with rows", race(stores, &full, scan(true))),
        ("absent key", race(stores, &absent, |(store, _), keys| assert_eq!(store.get(keys), 0))),
    ];
    print_races(contenders, &columns);

    // With the gate off, every table that a range falls in is asked.
    let db = stores[1].0.gated().unwrap();
    db.set_gate_enabled(false);
    let [drawn, near] = [&empty, &near].map(|ranges| {
        let before = db.stats().total;
        scan(false)(&stores[1], ranges);
        let after = db.stats().total;
        let skipped = after.range_seeks_skipped - before.range_seeks_skipped;
        100.0 - 100.0 * skipped as f64 / (after.range_seeks - before.range_seeks) as f64
    });
    let bits = db.stats().total.range_filter_bytes as f64 * 8.0 / ranges::KEYS as f64;
    println!(
        "{bits:.1} bits a key. A table passes {drawn:.2}% of drawn ranges, and {near:.0}% beside a key"
    );
}
