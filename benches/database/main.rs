//! Whole databases, beside stock RocksDB. Name sections on the command line to run only those.
//! The databases stay in `target/tmp/databases` for the next run, and `writes` makes them afresh.
//! The section `targets` runs alone, and the words beside it pick its rows.

mod backfill;
mod child;
mod concurrency;
mod footprint;
mod live;
mod lookups;
mod memory;
mod paths;
mod plot;
mod predictions;
#[path = "../timing/ranges.rs"]
mod ranges;
mod scale;
mod scans;
#[path = "../timing/shapes.rs"]
#[expect(dead_code, reason = "one shape is only for filters alone")]
mod shapes;
mod store;
mod targets;
#[path = "../timing/mod.rs"]
mod timing;
mod tools;
mod writing;

use store::{Contender, Filtering, STANDARD, Workload, gate, stock, tuned};
use timing::{time, wanted};

fn main() {
    if let Some(job) = child::job() {
        return match Vec::from_iter(job.iter().map(String::as_str))[..] {
            ["limit", first, later, path] => memory::report_own_memory(first, later, path.as_ref()),
            ["footprint", shape, engine] => footprint::report_own_footprint(shape, engine),
            ["slow", engine, folder] => scale::report_own_delays(engine, folder.as_ref()),
            ["targets", group, side, path] => {
                targets::memory::report_own_use(group, side, path.as_ref())
            }
            _ => panic!("there is no job {job:?}"),
        };
    }
    if wanted("targets", false) {
        return targets::run();
    }
    let again = Contender { note: "again", ..stock() };
    let shim: Contender = Filtering::Shim("bloom:10".parse().unwrap()).into();
    let ours = [gate("bloom:10"), gate("bloom:16"), gate("auto:10")];
    let with_stock = [&[stock()][..], &ours].concat();
    let all = [&[stock(), again, shim.clone(), gate("stock:10")][..], &ours].concat();

    let section = |name: &str, usual: bool, run: &dyn Fn()| {
        if wanted(name, usual) {
            println!("\n## {name}");
            run();
        }
    };
    section("floor", true, &cache_miss);
    section("tuned", true, &|| {
        live::lookups(STANDARD, &[tuned(), stock(), gate("auto:10"), gate("bloom:16")])
    });
    section("shapes", true, &live::other_keys);
    section("mixes", true, &live::mixes);
    section("predictions", true, &predictions::run);
    section("repeats", true, &live::repeated_false_positives);
    section("scans", true, &scans::all_shapes);
    section("puts", true, &writing::puts);
    section("dedup", true, &writing::deduplication);
    section("waste", true, &writing::waste_by_chance);
    section("writes", true, &|| {
        writing::loading(&[
            stock(),
            gate("auto:10"),
            gate("auto:10+stock"),
            gate("auto:10+ranges:16"),
        ])
    });
    section("reads", true, &|| {
        lookups::speed(STANDARD, &all, 200_000);
        lookups::other_reads(STANDARD, &all);
    });
    let pair = [stock(), gate("auto:10")];
    section("paths", true, &|| paths::lookups_and_scans(&pair));
    section("transactions", true, &|| paths::transactions(&pair));
    section("prefixes", true, &|| paths::prefix_seeks(&pair));
    section("footprint", true, &footprint::peaks);
    section("tables", true, &scale::many_tables);
    section("set-limit", true, &scale::changing_the_limit);
    section("slow-disk", true, &scale::slow_disk);
    section("costs", true, &|| {
        lookups::costs(STANDARD, &[&[Filtering::None.into()][..], &with_stock].concat());
    });
    section("threads", true, &|| {
        concurrency::two_readers(STANDARD, &with_stock);
        concurrency::during_writes(STANDARD, &with_stock);
    });
    section("large", true, &|| {
        let large = |contender: Contender| Contender {
            partitioned: true,
            cache_filters: true,
            cache_bytes: 256 << 20,
            max_open_files: 128,
            ..contender
        };
        lookups::speed(STANDARD, &[stock(), gate("stock:10"), gate("bloom:10")].map(large), 20_000);
    });
    section("direct", true, &|| {
        let direct = |contender: &Contender| Contender { direct_io: true, ..contender.clone() };
        lookups::speed(STANDARD, &with_stock.iter().map(direct).collect::<Vec<_>>(), 20_000);
    });
    section("1m", true, &|| {
        let workload = Workload { keys: 1_000_000, flush_every: 40_000, ..STANDARD };
        lookups::speed(workload, &with_stock, 200_000);
    });
    section("plot", true, &plot::memory_against_waste);
    section("limit", true, &|| {
        memory::half_the_memory();
        memory::real_memory();
    });
    section("advise", true, &tools::advice);
    section("inspect", true, &tools::inspection);
    section("small-tables", true, &scale::tool_on_many_tables);
    section("backfill", true, &backfill::against_compaction);
    section("one-table", false, &memory::one_huge_table);
    section("100m", false, &|| {
        let workload = Workload {
            keys: 100_000_000,
            value_len: 4,
            flush_every: 2_000_000,
            table_bytes: 160 << 20,
            ..STANDARD
        };
        lookups::speed(workload, &with_stock, 200_000);
    });
}

/// The floor under any lookup: one load that misses the cache and depends on the one before.
fn cache_miss() {
    for bytes in [12 << 20, 1 << 30] {
        let mut next: Vec<[usize; 8]> = (0..bytes / 64).map(|line| [line; 8]).collect();
        let mut rng = fastrand::Rng::with_seed(1);
        // Sattolo's shuffle, which leaves one cycle through every line.
        (1..next.len()).rev().for_each(|line| next.swap(line, rng.usize(0..line)));
        let chase = || _ = std::hint::black_box((0..4_000_000).fold(0, |line, _| next[line][0]));
        println!("one miss in {} MiB: {:.0} ns", bytes >> 20, time(4_000_000, chase));
    }
}
