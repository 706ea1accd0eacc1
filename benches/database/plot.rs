//! Filter memory against wasted reads, for every contender, drawn as `docs/memory.svg`.

use std::fmt::Write;

use crate::lookups::cost;
use crate::memory::RIBBON_AT_5_BITS;
use crate::store::{Contender, Filtering, RIBBON_AT_10_BITS, STANDARD, gate};

pub fn memory_against_waste() {
    let series: [(&str, &str, Vec<Contender>); 5] = [
        ("RocksDB Bloom", "#777", [5.0, 10.0].map(|bits| Filtering::Bloom(bits).into()).into()),
        (
            "RocksDB Ribbon",
            "#c46a10",
            [RIBBON_AT_5_BITS, RIBBON_AT_10_BITS].map(|bits| Filtering::Ribbon(bits).into()).into(),
        ),
        ("bloom", "#2f9e6e", ["bloom:10", "bloom:16"].map(gate).into()),
        ("compact", "#8a4fbf", ["compact:5", "compact:10"].map(gate).into()),
        ("auto", "#1769aa", ["auto:5", "auto:10"].map(gate).into()),
    ];
    let x = |bits: f64| 70.0 + (bits - 4.0) * 42.0;
    let y = |reads: f64| 20.0 - reads.log10() * 100.0;
    let mut svg = String::from(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 640 370' font-family='sans-serif' font-size='13'>\n\
         <rect width='640' height='370' fill='#fff'/>\n\
         <text x='340' y='362' text-anchor='middle'>filter memory, in bits a key</text>\n\
         <text transform='translate(16 170) rotate(-90)' text-anchor='middle'>wasted reads for an absent key</text>\n",
    );
    for reads in [1.0, 0.1, 0.01, 0.001] {
        let y = y(reads);
        writeln!(svg, "<path d='M70 {y}H620' stroke='#ddd'/><text x='64' y='{y}' dy='4' text-anchor='end'>{reads}</text>").unwrap();
    }
    for bits in (4..=16).step_by(2).map(f64::from) {
        writeln!(svg, "<text x='{}' y='340' text-anchor='middle'>{bits}</text>", x(bits)).unwrap();
    }

    println!("\n| | filter bytes | wasted reads |\n|---|---|---|");
    for ((name, colour, contenders), row) in series.into_iter().zip(0..) {
        let mut line = String::new();
        for contender in contenders {
            let (store, reads) = cost(STANDARD, &contender);
            println!("| {} | {} | {reads:.5} |", contender.name(), store.filter_bytes());
            let (x, y) = (x(store.filter_bytes() as f64 * 8.0 / STANDARD.keys as f64), y(reads));
            writeln!(svg, "<circle cx='{x:.1}' cy='{y:.1}' r='4' fill='{colour}'/>").unwrap();
            write!(line, "{x:.1},{y:.1} ").unwrap();
        }
        writeln!(svg, "<polyline points='{line}' stroke='{colour}' fill='none'/>").unwrap();
        writeln!(svg, "<text x='500' y='{}' fill='{colour}'>● {name}</text>", 42 + 17 * row)
            .unwrap();
    }
    std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/memory.svg"), svg + "</svg>\n")
        .unwrap();
}
