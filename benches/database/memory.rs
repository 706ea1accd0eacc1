//! Filter memory: under a limit, beside the best that stock RocksDB does in it, and while building.

use std::path::Path;

use rocksdb::{Options, SstFileWriter};
use skipstone::{Config, MemoryLimit};

use crate::child;
use crate::lookups::speed;
use crate::store::{Contender, Filtering, STANDARD, scratch_root, stock};
use crate::timing::{absent_keys, process_memory};

/// Half of 10 bits for each key.
const HALF: usize = STANDARD.keys as usize * 10 / 8 / 2;

/// RocksDB sizes a Ribbon filter by a Bloom filter's bits. This many give 5 real ones.
pub const RIBBON_AT_5_BITS: f64 = 6.9;

fn limited(setting: &str, limit: &MemoryLimit) -> Contender {
    let config = setting.parse::<Config>().unwrap().memory_limit(limit);
    Contender { note: "limited", ..Filtering::Gate(config).into() }
}

pub fn half_the_memory() {
    let indexes =
        stock().open(STANDARD).inner().property_int_value("rocksdb.estimate-table-readers-mem");
    let indexes = indexes.unwrap().unwrap() as usize - 2 * HALF;
    // The others keep their indexes outside the cache, so these get that much more of it.
    let cached =
        Contender { note: "cached", cache_filters: true, cache_bytes: HALF + indexes, ..stock() };
    let contenders = [
        Filtering::Ribbon(RIBBON_AT_5_BITS).into(),
        Filtering::Bloom(5.0).into(),
        Contender { note: "cached, partitioned", partitioned: true, ..cached.clone() },
        cached,
        limited("bloom:10", &MemoryLimit::new(HALF)),
        limited("auto:10", &MemoryLimit::new(HALF)),
    ];
    println!("\nFilters in {HALF} bytes, and indexes in {indexes}");
    speed(STANDARD, &contenders, 40_000);
}

pub fn real_memory() {
    let copy = limited("auto:10", &MemoryLimit::new(0)).copy(STANDARD);
    println!(
        "\n| limit at open | limit later | counted | process, over one with a limit of 0 |\n|---|---|---|---|"
    );
    let mut baseline = None;
    for (first, later) in [(0, 0), (HALF, HALF), (4 * HALF, 4 * HALF), (4 * HALF, HALF)] {
        let job = ["limit", &first.to_string(), &later.to_string(), copy.path().to_str().unwrap()];
        let [counted, real] = child::run(&[], &job);
        println!("| {first} | {later} | {counted} | {} |", real - *baseline.get_or_insert(real));
    }
}

pub fn report_own_memory(first: &str, later: &str, path: &Path) {
    let limit = MemoryLimit::new(first.parse().unwrap());
    let contender = Contender { cache_bytes: 0, ..limited("auto:10", &limit) };
    let store = contender.open_at(contender.options(STANDARD), path);
    limit.set(later.parse().unwrap());
    assert_eq!(store.get(&absent_keys(2000)), 0);
    println!("{} {}", limit.used(), process_memory("RssAnon"));
}

/// The peak is the process's, so run this section alone. The smaller build goes first.
pub fn one_huge_table() {
    for setting in ["bloom:10", "compact:10"] {
        let mut options = Options::default();
        skipstone::install(&mut options, &setting.parse().unwrap()).unwrap();
        let file = tempfile::NamedTempFile::new_in(scratch_root()).unwrap();
        let mut writer = SstFileWriter::create(&options);
        writer.open(file.path()).unwrap();
        (0..100_000_000u64).for_each(|index| writer.put(index.to_be_bytes(), "").unwrap());
        writer.finish().unwrap();
        println!("`{setting}`, 100 million keys: {:.2} GB", process_memory("VmHWM") / 1e9);
    }
}
