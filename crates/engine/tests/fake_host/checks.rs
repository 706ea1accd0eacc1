//! The keys that tests use, and the assertions that they share.

use std::ops::Range;
use std::time::{Duration, Instant};

use crate::fake::{Family, Key};

/// Only a test that fails waits this long.
pub const DEADLINE: Duration = Duration::from_secs(30);

/// Two runs of keys that do not overlap, for [`stored`] and [`absent`].
pub const LOW: Range<u32> = 0..1000;
pub const HIGH: Range<u32> = 1000..2000;

/// The gate checks this many hits in a row. It does not check the rest, nor the miss that follows them.
pub const CHECKED_HITS: usize = 32;

pub fn key(number: u32) -> Key {
    format!("{number:08}").into_bytes()
}

/// One even key for each number in `run`.
pub fn stored(run: Range<u32>) -> Vec<Key> {
    run.map(|number| key(2 * number)).collect()
}

/// The odd keys between those of [`stored`]. A table's range does not rule them out, so only a filter can.
pub fn absent(run: Range<u32>) -> Vec<Key> {
    (run.start..run.end - 1).map(|number| key(2 * number + 1)).collect()
}

#[track_caller]
pub fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_done() {
        assert!(start.elapsed() < DEADLINE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Filters of 10 bits a key pass about 1% of absent keys, and this allows 5%.
pub fn is_few(passed: usize, of: usize) -> bool {
    passed * 20 <= of
}

/// What the lookups of some absent keys cost.
#[derive(Debug)]
pub struct Cost {
    pub keys: usize,
    /// The keys that the gate let through to the database.
    pub lookups: usize,
    pub table_reads: usize,
}

/// Asserts that every stored key of `run` is found and no absent one is. Returns the cost of the absent ones.
#[track_caller]
pub fn check_answers(family: &Family, run: Range<u32>) -> Cost {
    for key in stored(run.clone()) {
        assert!(family.get(&key), "{} was lost", key.escape_ascii());
    }
    let (keys, lookups, table_reads) = (absent(run), family.lookups(), family.table_reads());
    assert!(!keys.iter().any(|key| family.get(key)));
    Cost {
        keys: keys.len(),
        lookups: family.lookups() - lookups,
        table_reads: family.table_reads() - table_reads,
    }
}

/// The answers are right, and the gate stops nearly all absent keys.
#[track_caller]
pub fn assert_gated(family: &Family, run: Range<u32>) {
    let cost = check_answers(family, run);
    assert!(is_few(cost.lookups, cost.keys) && is_few(cost.table_reads, cost.keys), "{cost:?}");
}

/// The answers are right, the gate stops no key, and the table shim saves nearly all reads.
#[track_caller]
pub fn assert_only_shim_filters(family: &Family, run: Range<u32>) {
    let cost = check_answers(family, run);
    assert!(cost.lookups == cost.keys && is_few(cost.table_reads, cost.keys), "{cost:?}");
}

/// The answers are right, and every absent key costs a read of a table.
#[track_caller]
pub fn assert_unfiltered(family: &Family, run: Range<u32>) {
    let cost = check_answers(family, run);
    assert!(cost.lookups == cost.keys && cost.table_reads == cost.keys, "{cost:?}");
}

/// Waits for the background threads alone to make the gate stop nearly all absent keys.
#[track_caller]
pub fn wait_until_gated(family: &Family, run: Range<u32>) {
    let keys = absent(run.clone());
    wait_until("the gate rejects absent keys", || is_few(family.gate_passes(&keys), keys.len()));
    assert_gated(family, run);
}
