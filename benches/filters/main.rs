//! Filters alone, beside their peers. Sections: `bloom`, `compact`, `standalone`, `ranges`, `size`, `memory` and `rates`.

mod peers;
mod range_filters;
#[path = "../timing/ranges.rs"]
mod ranges;
#[path = "../timing/shapes.rs"]
#[expect(dead_code, reason = "some shapes are only for databases")]
mod shapes;
#[path = "../timing/mod.rs"]
mod timing;

use std::hint::black_box;

use peers::{Peer, refs};
use skipstone::FilterBuilder;
use skipstone_core::filter::kernel::Kernel;
use timing::{absent_keys, interleave, key, process_memory, time, wanted};

const WORDS: &str = "/usr/share/dict/american-english-insane";

fn main() {
    if let Ok(contender) = std::env::var("SKIPSTONE_BENCH_MEMORY_OF") {
        return print_build_memory(&contenders()[contender.parse::<usize>().unwrap()]);
    }
    // `fastbloom` has this rate at 10 bits a key.
    let standalone = vec![Peer::FastBloom, Peer::AtomicFastBloom(0.0082), Peer::Standalone(0.0082)];
    for (section, peers) in
        [("bloom", blooms()), ("compact", compacts()), ("standalone", standalone)]
    {
        if wanted(section, true) {
            speed(&peers, 1_000_000, 21);
            speed(&peers, 30_000_000, 5);
        }
    }
    if wanted("ranges", true) {
        range_filters::beside_grafite();
    }
    if wanted("size", true) {
        size();
    }
    if wanted("memory", true) {
        memory();
    }
    if wanted("rates", true) {
        rates();
    }
}

fn contenders() -> Vec<Peer> {
    blooms().into_iter().chain(compacts()).collect()
}

fn compacts() -> Vec<Peer> {
    let mut peers = vec![Peer::RocksDbRibbon(10.0), Peer::Fuse8];
    peers.extend(Kernel::available().map(|kernel| Peer::ours("compact:7", kernel)));
    peers
}

fn blooms() -> Vec<Peer> {
    let mut peers = vec![Peer::RocksDbBloom(10.0), Peer::Sbbf, Peer::FastBloom];
    peers.extend(Kernel::available().map(|kernel| Peer::ours("bloom:10", kernel)));
    peers
}

fn speed(peers: &[Peer], count: u64, build_rounds: usize) {
    let stored: Vec<_> = (0..count).map(key).collect();
    let stored = refs(&stored);
    let absent = absent_keys(2_000_000);
    let absent = refs(&absent);

    let mut built: Vec<_> = peers.iter().map(|_| None).collect();
    let build = interleave(build_rounds, peers.len(), |peer, _| {
        built[peer] = None;
        time(stored.len(), || built[peer] = Some(peers[peer].build(&stored)))
    });
    let built: Vec<_> = built.into_iter().flatten().collect();
    let single = interleave(21, peers.len(), |peer, _| {
        time(absent.len(), || _ = black_box(built[peer].passes(&absent)))
    });
    let batch = interleave(21, peers.len(), |peer, _| {
        time(absent.len(), || _ = black_box(built[peer].passes_in_batches(&absent)))
    });

    println!("\n{count} keys; ns a key, then speed over the first row\n");
    println!(
        "| filter | bits/key | rate | size over bound | build | probe | batch | build ratio | probe ratio | batch ratio |"
    );
    println!("|---|---|---|---|---|---|---|---|---|---|");
    for (index, (peer, filter)) in peers.iter().zip(&built).enumerate() {
        assert_eq!(filter.passes(&stored), stored.len());
        let bits = filter.bytes() as f64 * 8.0 / count as f64;
        let rate = filter.passes(&absent) as f64 / absent.len() as f64;
        print!(
            "| {} | {bits:.2} | {:.3}% | {:.3} |",
            peer.name(),
            rate * 100.0,
            bits / -rate.log2()
        );
        [&build, &single, &batch]
            .iter()
            .for_each(|times| print!(" {:.1} |", times[index].median()));
        [&build, &single, &batch]
            .iter()
            .for_each(|times| print!(" {} |", times[index].speedup_over(&times[0])));
        println!();
    }
    let ours = peers
        .iter()
        .position(|peer| matches!(peer, Peer::Skipstone(..)))
        .unwrap_or(peers.len() - 1);
    let (name, peer) = (peers[ours].name(), peers[1].name());
    println!("\n{name} over {peer}: probe {}", single[ours].speedup_over(&single[1]));
}

/// How near `compact` comes to the bound of log2(1/rate) bits a key, by its measured rate.
fn size() {
    const SIZES: [f64; 5] = [7.0, 7.5, 10.0, 12.5, 16.0];
    let absent = absent_keys(40_000_000);
    println!("\n`compact`: size over the bound, at {SIZES:?} bits a key\n");
    for count in [1_000, 10_000, 100_000, 1_000_000] {
        print!("| {count} |");
        for bits in SIZES {
            let mut builder = FilterBuilder::new(&format!("compact:{bits}").parse().unwrap());
            (0..count).for_each(|index| builder.add(key(index)));
            let filter = builder.finish();
            let passed = absent.iter().filter(|key| filter.may_contain(key)).count();
            let bound = (absent.len() as f64 / passed as f64).log2();
            print!(" {:.3} |", filter.as_bytes().len() as f64 * 8.0 / count as f64 / bound);
        }
        println!();
    }
}

/// Each build runs in a process of its own, so that the peak is its own, in Rust or in C++.
fn memory() {
    println!(
        "\nPeak memory while building for 10,000,000 keys\n\n| filter | bytes a key |\n|---|---|"
    );
    for contender in 0..contenders().len() {
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        assert!(
            child
                .env("SKIPSTONE_BENCH_MEMORY_OF", contender.to_string())
                .status()
                .unwrap()
                .success()
        );
    }
}

fn print_build_memory(peer: &Peer) {
    let peak_bytes = || process_memory("VmHWM");
    let stored: Vec<_> = (0..10_000_000).map(key).collect();
    let stored = refs(&stored);
    let before = peak_bytes();
    black_box(peer.build(&stored));
    println!("| {} | {:.2} |", peer.name(), (peak_bytes() - before) / stored.len() as f64);
}

fn rates() {
    const PROBES: u64 = 20_000_000;
    let text = std::fs::read_to_string(WORDS)
        .expect("install Debian's wamerican-insane, or run ./dev demo once");
    let words: Vec<&str> = text.lines().collect();
    let dictionary = |index: u64| match index as usize / words.len() {
        0 => words[index as usize].as_bytes().to_vec(),
        lap => format!("{} {}", words[index as usize % words.len()], words[lap]).into_bytes(),
    };
    type KeySet<'a> = (&'a str, &'a dyn Fn(u64) -> Vec<u8>);
    let sets: [KeySet<'_>; 3] = [
        ("sequential", &|index| index.to_be_bytes().to_vec()),
        ("hashed", &|index| key(index).to_vec()),
        ("dictionary", &dictionary),
    ];

    println!("\nFalse positives, {} keys\n", words.len());
    println!(
        "| keys | bits/key | RocksDB | Skipstone | over RocksDB | advertised over measured |\n|---|---|---|---|---|---|"
    );
    for (name, make) in sets {
        let keys: Vec<_> = (0..words.len() as u64 + PROBES).map(make).collect();
        let keys = refs(&keys);
        let (stored, absent) = keys.split_at(words.len());
        for bits in [6.0, 10.0, 16.0, 20.0] {
            let mut builder = FilterBuilder::new(&skipstone::Config::bloom(bits).unwrap());
            stored.iter().for_each(|key| builder.add(key));
            let filter = builder.finish();
            let ours = peers::Built::passes(&filter, absent) as f64 / PROBES as f64;
            let stock =
                Peer::RocksDbBloom(bits).build(stored).passes(absent) as f64 / PROBES as f64;
            println!(
                "| {name} | {bits} | {:.4}% | {:.4}% | {:.3} | {:.3} |",
                stock * 100.0,
                ours * 100.0,
                ours / stock,
                filter.expected_fp_rate() / ours
            );
        }
    }
}
