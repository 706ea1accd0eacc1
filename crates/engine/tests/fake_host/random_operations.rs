//! Seeded runs of puts, seals, flushes, compactions, trivial moves and ingests, checked against a set of keys.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use skipstone_engine::host::{Comparator, Order};

use crate::checks::key;
use crate::fake::{Db, Key, Options, TableSpec};

const KEY_SPACE: u32 = 100_000;

struct LastByteFirst;

impl Comparator for LastByteFirst {
    fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        a.iter().rev().cmp(b.iter().rev())
    }
}

/// Keys from one stretch of the key space, so that some tables overlap and some do not.
fn random_keys(rng: &mut Rng) -> Vec<Key> {
    let (start, width) = (rng.u32(..KEY_SPACE), 1 << rng.u32(4..16));
    (0..rng.usize(1..80)).map(|_| key(start + rng.u32(..width))).collect()
}

fn random_spec(rng: &mut Rng, keys: Vec<Key>) -> TableSpec {
    TableSpec { filter_blocks: rng.usize(1..4), ..TableSpec::filtered(keys) }
}

/// Makes one change, and returns the keys that it added.
fn change(db: &Db, rng: &mut Rng) -> Vec<Key> {
    match rng.u32(..10) {
        0..3 => {
            let keys = random_keys(rng);
            db.put(&keys);
            return keys;
        }
        3 => {
            let keys = random_keys(rng);
            db.add_table(random_spec(rng, keys.clone()));
            return keys;
        }
        4 | 5 => db.seal(),
        6 => db.flush(),
        _ => {
            let level = rng.usize(..3);
            let Some(table) = rng.choice(db.tables_at(level)) else { return Vec::new() };
            let mut inputs = db.overlapping(&table, level + 1);
            if inputs.is_empty() {
                db.move_trivially(&table, level + 1);
            } else {
                inputs.push(table);
                db.compact(&inputs, level + 1, |keys| {
                    keys.chunks(rng.usize(20..200))
                        .map(|keys| random_spec(rng, keys.to_vec()))
                        .collect()
                });
            }
        }
    }
    Vec::new()
}

fn run(seed: u64, order: Order) {
    let (db, mut rng) =
        (Db::open_with(Options { order, ..Options::default() }), Rng::with_seed(seed));
    let (mut model, mut written) = (BTreeSet::new(), Vec::new());
    // The absent keys that were sought while the gate was up to date, and how many it let through.
    let (mut sought, mut passed_singly, mut passed_in_batches) = (0, 0, 0);
    for step in 0..150 {
        let sends_events = rng.u32(..4) > 0;
        db.send_events(sends_events);
        let mut keys = change(&db, &mut rng);
        model.extend(keys.clone());
        written.extend(keys.clone());

        // The gate may be behind here.
        keys.extend(
            (0..written.len().min(60)).map(|_| written[rng.usize(..written.len())].clone()),
        );
        keys.extend(random_keys(&mut rng));
        rng.shuffle(&mut keys);
        let expected = Vec::from_iter(keys.iter().map(|key| model.contains(key)));
        assert_eq!(db.multi_get(&keys), expected, "seed {seed}, step {step}");
        assert_eq!(
            Vec::from_iter(keys.iter().map(|key| db.get(key))),
            expected,
            "seed {seed}, step {step}"
        );

        if sends_events {
            db.catch_up();
            let mut keys = Vec::from_iter((0..100).map(|_| key(rng.u32(..KEY_SPACE))));
            keys.retain(|key| !model.contains(key));
            let (singles, batch) = keys.split_at(keys.len() / 2);
            let before = db.lookups();
            assert!(!singles.iter().any(|key| db.get(key)));
            let between = db.lookups();
            assert!(!db.multi_get(batch).contains(&true));
            sought += singles.len();
            passed_singly += between - before;
            passed_in_batches += db.lookups() - between;
        }
    }
    db.catch_up();
    assert_eq!(db.gate_passes(&written), written.len(), "seed {seed}");
    assert!(written.iter().all(|key| db.get(key)), "seed {seed}");
    // Each of the tables that cover a key passes it about once in a hundred times.
    let passed = passed_singly.max(passed_in_batches);
    assert!(passed * 10 < sought, "seed {seed}: {passed} of {sought} absent keys passed");

    let stats = db.stats();
    for level in &stats.column_families[0].levels {
        let listed = level.level.map(|level| db.tables_at(level as usize)).unwrap_or_default();
        let listed = BTreeSet::from_iter(listed.iter().map(|table| &table.path));
        assert_eq!(
            BTreeSet::from_iter(level.tables.iter().map(|it| &it.file)),
            listed,
            "seed {seed}"
        );
    }
}

#[test]
fn the_gate_agrees_with_a_model_in_bytewise_order() {
    (0..6).for_each(|seed| run(seed, Order::Bytewise));
}

#[test]
fn the_gate_agrees_with_a_model_in_other_orders() {
    (10..12).for_each(|seed| run(seed, Order::Reversed));
    (20..22).for_each(|seed| run(seed, Order::Custom(Arc::new(LastByteFirst))));
}
