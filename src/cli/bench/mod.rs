//! `skipstone bench`.

mod existing;
mod generated;
mod ribbon;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use bytesize::ByteSize;

use super::output::Output;
use super::target::Scope;
use crate::Config;

/// Measure what Skipstone gains over stock RocksDB, on your database or on a file of keys
///
/// Given a database, it races three read-only opens of it: as it is, as stock RocksDB at its best, and with
/// Skipstone. It changes none of its files, and works beside a live writer. The reads come from --trace. With
/// none they are drawn at --absent-share, or at the share that the statistics in the LOG show.
///
/// Given keys, it loads them with values of 100 bytes into four databases: with no filter, RocksDB's Bloom,
/// its Ribbon, and Skipstone. The keys are held in memory.
///
/// RocksDB at its best has Ribbon filters of the same size as Skipstone's, and a Bloom filter in its
/// memtable. Temporary files go in TMPDIR.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skipstone bench seen.db --trace reads.trace
  skipstone bench seen.db --absent-share 0.75
  skipstone bench /usr/share/dict/words
  skipstone bench --count 5000000 --filter auto:10+ranges:16")]
pub(super) struct Bench {
    /// A database's directory, or a file with one key a line (- for standard input). Without it, keys are generated
    path: Option<PathBuf>,

    /// Replay the reads in this trace of the database, from RocksDB's StartTrace
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,

    /// The share of the database's lookups that are of absent keys, from 0 to 1
    #[arg(long, value_name = "SHARE", conflicts_with = "trace", value_parser = share)]
    absent_share: Option<f64>,

    /// The database's block cache [default: as its LOG says, up to 256 MiB]
    #[arg(long, value_name = "SIZE")]
    block_cache: Option<ByteSize>,

    /// About how long to spend on the database's reads
    #[arg(long, value_name = "N", default_value = "15", value_parser = seconds)]
    seconds: Duration,

    /// Use at most this many keys [default: 20000000 of a database, all of a file, or 1000000 generated]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=generated::MOST_KEYS))]
    count: Option<u64>,

    /// Skipstone's filter. RocksDB's get as many bytes
    #[arg(long, value_name = "SETTING", default_value_t)]
    filter: Config,

    /// The file's keys are hex, with or without 0x
    #[arg(long)]
    hex: bool,

    #[command(flatten)]
    scope: Scope,
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("it must be from 0 to 1, such as 0.75")
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.1..=3600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("it must be from 0.1 to 3600")
}

impl Bench {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        if let Some(folder) = self.path.as_deref().filter(|path| path.is_dir()) {
            return self.race_on_database(folder, out);
        }
        let needs_database = self.trace.is_some()
            || self.absent_share.is_some()
            || self.block_cache.is_some()
            || self.scope.cf.is_some();
        ensure!(
            !needs_database,
            "--trace, --absent-share, --block-cache and --cf need a database's directory"
        );
        self.race_on_keys(out)
    }
}
