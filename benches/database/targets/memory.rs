//! Memory and bytes read, each measured in a child process that opens one database.

use std::path::Path;

use rocksdb::{BottommostLevelCompaction, CompactOptions};
use tempfile::TempDir;

use super::report::{Row, Target};
use super::{kept, ours, scaled, small_key, small_rows, write};
use crate::child;
use crate::store::{Contender, STANDARD, Workload, stock};
use crate::timing::{Rounds, process_memory};

/// Small rows in the order of their keys, so that a lookup of a new key reaches no old table.
#[derive(Clone, Copy)]
struct Tables {
    count: u64,
    keys_each: u64,
    /// Lookups ask only for keys of this many of the newest tables.
    read: u64,
}

impl Tables {
    fn of(group: &str) -> Self {
        match group {
            "cold-cache" => Self { count: 56, keys_each: scaled(250_000) as u64, read: 3 },
            _ => Self {
                count: scaled(2000).max(100) as u64,
                keys_each: scaled(10_000) as u64,
                read: 10,
            },
        }
    }

    fn keys(self) -> u64 {
        self.count * self.keys_each
    }

    fn copy(self, contender: &Contender) -> TempDir {
        kept(&format!("sorted-{}", self.count), contender, |path| {
            let store = contender.open_at(contender.options(LARGE_TABLES), path);
            for first in (0..self.keys()).step_by(self.keys_each as usize) {
                write(store.inner(), small_rows(first..first + self.keys_each), false);
                store.settle();
            }
        })
    }
}

/// No table of [`Tables`] fills a memtable of this size.
const LARGE_TABLES: Workload = Workload { table_bytes: 64 << 20, ..STANDARD };

fn contenders() -> [Contender; 2] {
    [stock(), ours()]
}

/// The megabytes of memory and of reads in each round, and the trees. The peer is first in each.
fn measure(group: &str, rounds: usize) -> ([Rounds; 2], [Rounds; 2], [(usize, usize); 2]) {
    let (mut memory, mut read, mut trees): ([Rounds; 2], [Rounds; 2], [_; 2]) = Default::default();
    for _ in 0..rounds {
        for (side, contender) in contenders().iter().enumerate() {
            let copy = Tables::of(group).copy(contender);
            let job = ["targets", group, &side.to_string(), copy.path().to_str().unwrap()];
            let [bytes_held, bytes_read, tables, runs] = child::run(&[], &job);
            memory[side].0.push(bytes_held / 1e6);
            read[side].0.push(bytes_read / 1e6);
            trees[side] = (tables as usize, runs as usize);
        }
    }
    (memory, read, trees)
}

pub fn mostly_cold_tables(group: &str) {
    let setting = match group {
        "cold-cache" => {
            "filters in a 32 MiB block cache, the newest 750,000 of 14M keys read twice"
        }
        _ => "`max_open_files=64`, ten of 2,000 tables read twice",
    };
    let (memory, read, trees) = measure(group, 3);
    for (what, rounds) in [("heap", memory), ("bytes read, with the open", read)] {
        let work = format!("{what}: {setting}");
        let row = Row { group, work: &work, peer: &stock(), target: Target::Cost(1.25) };
        row.print(&rounds, "MB", trees);
    }
}

/// One round is enough, as the peak hardly varies.
pub fn one_large_table() {
    let (memory, _, trees) = measure("build", 1);
    let work = "peak memory, compacting 20M keys into one table";
    let row = Row { group: "build", work, peer: &stock(), target: Target::Cost(1.5) };
    row.print(&memory, "MB", trees);
}

/// What this process has read through system calls, from the page cache or from a disk.
fn bytes_read() -> f64 {
    let counters = std::fs::read_to_string("/proc/self/io").unwrap();
    counters.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse().unwrap()
}

/// The child's side of [`measure`]. Memory is counted over what the process held before the open.
pub fn report_own_use(group: &str, side: &str, path: &Path) {
    let (tables, plain) = (Tables::of(group), contenders()[side.parse::<usize>().unwrap()].clone());
    let contender = match group {
        "cold-cache" => Contender { cache_filters: true, cache_bytes: scaled(32 << 20), ..plain },
        "open-files" => Contender { max_open_files: 64, ..plain },
        _ => plain,
    };
    let newest = tables.keys() - tables.read * tables.keys_each..tables.keys();
    let mut keys = Vec::from_iter(newest.map(small_key));
    let mut options = contender.options(LARGE_TABLES);
    if group == "build" {
        options.set_target_file_size_base(4 << 30);
    }

    let (heap, resident, read) = (process_memory("RssAnon"), process_memory("VmRSS"), bytes_read());
    let store = contender.open_at(options, path);
    let memory = if group == "build" {
        let mut how = CompactOptions::default();
        how.set_bottommost_level_compaction(BottommostLevelCompaction::ForceOptimized);
        store.inner().compact_range_opt(None::<&[u8]>, None::<&[u8]>, &how);
        let peak = process_memory("VmHWM") - resident;
        assert_eq!((store.shape(), store.get(&keys)), ((1, 1), keys.len()));
        peak
    } else {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2 {
            rng.shuffle(&mut keys);
            assert_eq!(store.get(&keys), keys.len());
        }
        process_memory("RssAnon") - heap
    };
    let (read, (tables, runs)) = (bytes_read() - read, store.shape());
    println!("{memory} {read} {tables} {runs}");
}
