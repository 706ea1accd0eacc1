//! Range filters alone. Grafite takes only integers, and ranges up to a length that it is told.

use std::hint::black_box;

use fastrand::Rng;
use skipstone::RangeFilterBuilder;

use crate::ranges::{self, Range, SHAPES};
use crate::shapes::Shape;
use crate::timing::{interleave, time};

const QUERIES: usize = 200_000;

struct Built {
    name: &'static str,
    bytes: usize,
    build_ns: f64,
    passes: Box<dyn Fn(&Range) -> bool>,
}

fn ours(keys: &[Vec<u8>]) -> Built {
    let mut filter = None;
    let build_ns = time(keys.len(), || {
        let mut builder = RangeFilterBuilder::new(&"auto:10+ranges:16".parse().unwrap());
        keys.iter().for_each(|key| builder.add(key));
        filter = builder.finish().ok();
    });
    let filter = filter.unwrap();
    let bytes = filter.as_bytes().len();
    Built {
        name: "Skipstone",
        bytes,
        build_ns,
        passes: Box::new(move |[from, to]| filter.may_contain_range(from, to)),
    }
}

fn grafite(keys: &[Vec<u8>]) -> Built {
    let number = |key: &Vec<u8>| u64::from_be_bytes(key[..].try_into().unwrap());
    let mut filter = None;
    let build_ns = time(keys.len(), || {
        let hasher = grafite::PairwiseIndependentHasher::new_with_space_budget(keys.len(), 16, 32);
        filter = Some(grafite::RangeFilter::new(keys.iter().map(number), hasher.unwrap()));
    });
    let filter = filter.unwrap();
    let bytes = filter.ef.heap_size();
    Built {
        name: "Grafite",
        bytes,
        build_ns,
        passes: Box::new(move |[from, to]| filter.query(number(from)..number(to))),
    }
}

/// Each filter has a tenth of the workload's keys, as a middle level would.
pub fn beside_grafite() {
    println!(
        "\n| | | bits a key | passed, drawn | beside a key | probe | build |\n|---|---|---|---|---|---|---|"
    );
    for shape in SHAPES.into_iter().chain([Shape::Paths]) {
        let (mut rng, mut keys) = (Rng::with_seed(1), shape.keys((0..ranges::KEYS).step_by(10)));
        keys.sort_unstable();
        // Copied in order, as a table's keys lie.
        let keys = keys.clone();
        let is_empty = |[from, to]: &Range| {
            keys.get(keys.partition_point(|key| key < from)).is_none_or(|key| key >= to)
        };
        let drawn = std::iter::repeat_with(|| ranges::drawn(shape, &mut rng));
        let drawn = Vec::from_iter(drawn.filter(is_empty).take(QUERIES));
        let near = Vec::from_iter(
            keys.iter().step_by(20).map(|key| ranges::beside(shape, key)).filter(is_empty),
        );
        let mut all = vec![ours(&keys)];
        all.extend(matches!(shape, Shape::Integers).then(|| grafite(&keys)));
        let rate = |built: &Built, ranges: &[Range]| {
            100.0 * ranges.iter().filter(|range| (built.passes)(range)).count() as f64
                / ranges.len() as f64
        };
        let probes = interleave(7, all.len(), |at, _| {
            time(QUERIES, || _ = black_box(rate(&all[at], &drawn)))
        });
        for (built, probe) in all.iter().zip(probes) {
            println!(
                "| {shape:?} | {} | {:.1} | {:.2}% | {:.1}% | {:.0} ns | {:.0} ns |",
                built.name,
                built.bytes as f64 * 8.0 / keys.len() as f64,
                rate(built, &drawn),
                rate(built, &near),
                probe.median(),
                built.build_ns
            );
        }
    }
}
