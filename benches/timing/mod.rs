//! Interleaved timing. These machines are noisy, so only ratios within a round are compared.

use std::fmt;

/// The standard workload's key: `user____` and 16 hex digits of a hash.
pub type Key = [u8; 24];

pub fn key(index: u64) -> Key {
    let hash = twox_hash::XxHash3_64::oneshot_with_seed(7, &index.to_le_bytes());
    let mut key = *b"user____0000000000000000";
    for (digit, place) in key[8..].iter_mut().enumerate() {
        *place = b"0123456789abcdef"[(hash >> (60 - 4 * digit)) as usize & 15];
    }
    key
}

/// Keys that no workload stores.
pub fn absent_keys(count: usize) -> Vec<Key> {
    (0..count as u64).map(|index| key(index + (1 << 40))).collect()
}

/// Nanoseconds for each of `items`.
pub fn time(items: usize, work: impl FnOnce()) -> f64 {
    let start = std::time::Instant::now();
    work();
    start.elapsed().as_nanos() as f64 / items as f64
}

/// Nanoseconds of CPU, on all of the process's threads, for each of `items`.
#[allow(dead_code, reason = "not every benchmark counts CPU")]
pub fn cpu_time(items: usize, work: impl FnOnce()) -> f64 {
    let start = cpu_time::ProcessTime::now();
    work();
    start.elapsed().as_nanos() as f64 / items as f64
}

/// Nanoseconds of this thread's CPU for each of `items`. It leaves out waits for a core or a disk.
#[allow(dead_code, reason = "not every benchmark counts CPU")]
pub fn thread_time(items: usize, work: impl FnOnce()) -> f64 {
    let start = cpu_time::ThreadTime::now();
    work();
    start.elapsed().as_nanos() as f64 / items as f64
}

/// One contender's result in each round.
#[derive(Clone, Default)]
pub struct Rounds(pub Vec<f64>);

impl Rounds {
    pub fn median(&self) -> f64 {
        Spread::of(self.0.clone()).median
    }

    /// How many times as fast as `peer`, round by round.
    pub fn speedup_over(&self, peer: &Self) -> Spread {
        Spread::of(self.0.iter().zip(&peer.0).map(|(ours, theirs)| theirs / ours).collect())
    }
}

/// Measures each of `contenders` in turn, `rounds` times, starting one further along each time.
pub fn interleave(
    rounds: usize,
    contenders: usize,
    mut measure: impl FnMut(usize, usize) -> f64,
) -> Vec<Rounds> {
    let mut results = vec![Rounds::default(); contenders];
    for round in 0..rounds {
        for turn in 0..contenders {
            let contender = (round + turn) % contenders;
            results[contender].0.push(measure(contender, round));
        }
    }
    results
}

/// A median, with the middle half of the values around it.
pub struct Spread {
    low: f64,
    pub median: f64,
    high: f64,
}

impl Spread {
    fn of(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        Self {
            low: values[last / 4],
            median: values[values.len() / 2],
            high: values[last - last / 4],
        }
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} ({:.2}–{:.2})", self.median, self.low, self.high)
    }
}

/// The words on the command line, without the flags that cargo adds.
pub fn arguments() -> Vec<String> {
    std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect()
}

/// Whether the command line asks for this section. With no section named, the usual ones run.
pub fn wanted(section: &str, usual: bool) -> bool {
    let named = arguments();
    if named.is_empty() { usual } else { named.iter().any(|name| name == section) }
}

/// A line of `/proc/self/status`, such as `VmHWM`, in bytes.
pub fn process_memory(field: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() * 1024.0
}
