//! Short bounded scans, with each memtable half full.

use fastrand::Rng;

use super::reads::{open_cached, open_uncached};
use super::report::{Row, Target};
use super::{named, ours, scaled, sizes, standard};
use crate::ranges::{self, Range, SHAPES};
use crate::scans::count_rows;
use crate::shapes::Shape;
use crate::store::{Workload, gate, stock};

const WITH_RANGES: &str = "auto:10+ranges:16";

/// Each shape needs databases of its own. So a group usually runs only the shape on which
/// Skipstone does worst in the section `scans`.
fn shapes(worst: Shape) -> Vec<Shape> {
    if named("all-shapes") { SHAPES.to_vec() } else { vec![worst] }
}

/// Every block is cached, so that reading blocks does not hide what the filters cost. The peer has
/// Bloom filters, but these scans ask no filter of RocksDB's, so tuning it would change nothing.
pub fn with_rows() {
    let peer = stock();
    for shape in shapes(Shape::Addresses) {
        let workload = Workload { shape, ..standard(3) };
        let theirs = open_cached(&peer, workload);
        for contender in [ours(), gate(WITH_RANGES)] {
            let (store, mut rng) = (open_cached(&contender, workload), Rng::with_seed(1));
            let draw = |_| loop {
                let range = ranges::around(shape, &shape.key(rng.u64(..workload.keys)), &mut rng);
                if let rows @ 1..=100 = count_rows(&theirs, None, &range) {
                    break (range, rows);
                }
            };
            let work = format!("scans of 1 to 100 rows, {shape:?}, 3M, {}", contender.name());
            let row = Row { group: "scans", work: &work, peer: &peer, target: Target::Speed(0.95) };
            row.race([&theirs, &store], scaled(2000), draw, |store, scans: &[(Range, usize)]| {
                assert!(scans.iter().all(|(range, rows)| count_rows(store, None, range) == *rows));
            });
        }
    }
}

/// `Db` has no iterators of its own, so these take the same route from Rust, C and C++.
pub fn empty() {
    let peer = stock();
    for millions in sizes() {
        for shape in shapes(Shape::Urls) {
            let (workload, mut rng) = (Workload { shape, ..standard(millions) }, Rng::with_seed(1));
            let stores = [&peer, &gate(WITH_RANGES)].map(|it| open_uncached(it, workload));
            let draw = |_| loop {
                let range = ranges::drawn_among(shape, workload.keys, &mut rng);
                if count_rows(&stores[0], None, &range) == 0 {
                    break range;
                }
            };
            let work = format!("an empty scan, {shape:?}, {millions}M, `{WITH_RANGES}`");
            let target = Target::Speed(10.0);
            let row = Row { group: "empty-scan", work: &work, peer: &peer, target };
            row.race(stores.each_ref(), scaled(1500), draw, |store, ranges: &[Range]| {
                assert!(ranges.iter().all(|range| count_rows(store, None, range) == 0));
            });
        }
    }
}
