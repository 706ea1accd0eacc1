//! `skipstone keys`.

use std::io::{self, BufWriter, Write};
use std::num::NonZero;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use bytesize::ByteSize;
use rocksdb::DEFAULT_COLUMN_FAMILY_NAME;
use serde_json::json;

use super::output::{Output, StdoutError, complain};
use super::{database, key_file, memory, progress};
use crate::{Error, KeyJob, KeySource, SetOperation};
use skipstone_core::format::file::{commit, create_atomically};
use skipstone_inspect::text::{escaped, percent, shown};

/// Under a cap on the process's memory, a job gets one thread for each this many bytes of it.
const ADDRESS_SPACE_A_THREAD: u64 = 512 << 20;

/// Count, deduplicate and combine sets of keys that are too large for memory
///
/// Each input is a key file (- for standard input) or a RocksDB directory. The output is a key file.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skipstone keys top addresses.log -k 10
  skipstone keys unique numbers.txt --ints --at-most 1 --memory 1GiB
  skipstone keys intersect old.db new.db -o shared.txt")]
pub(super) struct Keys {
    #[command(subcommand)]
    job: Job,

    /// The memory to stay within, such as 64MiB or 1.5GB
    #[arg(long, global = true, value_name = "SIZE", default_value = "1GiB")]
    memory: ByteSize,

    /// Keys are 32-bit unsigned integers, and are sorted by value
    #[arg(long, global = true, conflicts_with = "hex")]
    ints: bool,

    /// Keys are hex, in key files and in the output
    #[arg(long, global = true)]
    hex: bool,

    /// The column family of an input that is a database
    #[arg(long, global = true, value_name = "NAME", default_value = DEFAULT_COLUMN_FAMILY_NAME)]
    cf: String,

    /// Write to this file, which appears only when it is complete
    #[arg(short, long, global = true, value_name = "FILE")]
    output: Option<PathBuf>,

    /// The most threads to use [default: one a core]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZero<usize>>,

    /// Where to spill [default: TMPDIR]
    #[arg(long, global = true, value_name = "FOLDER")]
    temp_dir: Option<PathBuf>,
}

#[derive(clap::Args)]
struct Pair {
    a: PathBuf,
    b: PathBuf,
}

#[derive(clap::Subcommand)]
enum Job {
    /// The most frequent keys, each with a tab and its count
    Top {
        file: PathBuf,
        /// How many keys to show
        #[arg(short, value_name = "N", default_value_t = 10)]
        k: usize,
    },
    /// The distinct keys, sorted
    Unique {
        file: PathBuf,
        /// Keep only keys that come at most this often; 1 keeps those seen once
        #[arg(long, value_name = "N")]
        at_most: Option<u64>,
    },
    /// The keys in both A and B
    Intersect {
        #[command(flatten)]
        pair: Pair,
        /// Spill nothing: pass B's lines through a Bloom filter of A, unsorted, with a few extra
        #[arg(long)]
        approximate: bool,
    },
    /// The keys in A or B
    Union(Pair),
    /// The keys in A and not in B
    Difference {
        #[command(flatten)]
        pair: Pair,
        /// Also the keys in B and not in A
        #[arg(long)]
        symmetric: bool,
    },
}

impl Keys {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        // A job reserves all of its memory at the start. The libraries and each thread's heap take address
        // space too.
        let cap = memory::cap().unwrap_or(u64::MAX);
        let memory = self.memory.as_u64().min(cap / 4);
        let threads = self.threads.map_or_else(std::thread::available_parallelism, Ok)?;
        let most_threads = NonZero::new(usize::try_from(cap / ADDRESS_SPACE_A_THREAD)?)
            .unwrap_or(NonZero::<usize>::MIN);
        let mut job =
            KeyJob::new(memory.try_into()?)?.integers(self.ints).threads(threads.min(most_threads));
        if let Some(folder) = &self.temp_dir {
            job = job.temp_dir(folder);
        }
        let Some(path) = &self.output else {
            ensure!(
                !out.json,
                "the keys themselves go to standard output, so --json needs -o FILE for them"
            );
            return self
                .write(&job, out.stdout.get_mut(), |cause| StdoutError(cause).into())
                .map(drop);
        };
        let cannot_write = |cause| anyhow!("cannot write {}: {cause}", shown(path));
        let mut file = create_atomically(path).map_err(cannot_write)?;
        let bar = progress::bar("working", None);
        let (keys, fp_rate) = self.write(&job, &mut file, cannot_write)?;
        commit(file, path).map_err(cannot_write)?;
        drop(bar);
        if out.json { out.object(&json!({ "keys": keys, "fp_rate": fp_rate })) } else { Ok(()) }
    }

    fn source(&self, path: &Path) -> Result<KeySource, Error> {
        if path.is_dir() {
            database::warn_of_lost_log(path);
            Ok(KeySource::database(path, &self.cf))
        } else if self.ints {
            KeySource::open(path, false)
        } else {
            Ok(KeySource::of_file(key_file::open(path, self.hex)?, path))
        }
    }

    /// Returns how many keys were written, and the rate of an approximate job.
    fn write(
        &self,
        job: &KeyJob,
        sink: impl Write,
        cannot_write: impl FnOnce(io::Error) -> anyhow::Error,
    ) -> Result<(u64, f64)> {
        let (first, second) = match &self.job {
            Job::Top { file, .. } | Job::Unique { file, .. } => (file, None),
            Job::Intersect { pair, .. } | Job::Union(pair) | Job::Difference { pair, .. } => {
                (&pair.a, Some(&pair.b))
            }
        };
        ensure!(
            second != Some(first) || first != "-",
            "only one of the inputs can be standard input"
        );
        let from_database = first.is_dir() || second.is_some_and(|path| path.is_dir());
        let mut lines = Lines {
            sink: BufWriter::with_capacity(128 << 10, sink),
            hex: self.hex,
            from_database,
            written: 0,
        };
        let (keys, mut fp_rate) = (self.source(first)?, 0.0);
        let line = |key: &[u8]| lines.write(key, None);
        let outcome = match (&self.job, second.map(|path| self.source(path)).transpose()?) {
            (&Job::Top { k, .. }, _) => job.top(keys, k).and_then(|top| {
                top.iter().try_for_each(|(key, times)| lines.write(key, Some(*times))).map_err(|cause| Error::Output { cause })
            }),
            (Job::Intersect { approximate: true, .. }, Some(others)) => job.intersect_approximately(keys, others, line).map(|rate| {
                fp_rate = rate;
                complain("note", format_args!("the false-positive rate is {}: that share of the keys in B alone came through", percent(rate)));
            }),
            (Job::Intersect { .. }, Some(others)) => job.combine(SetOperation::Intersection, keys, others, line),
            (Job::Difference { symmetric: true, .. }, Some(others)) => job.combine(SetOperation::SymmetricDifference, keys, others, line),
            (Job::Difference { .. }, Some(others)) => job.combine(SetOperation::Difference, keys, others, line),
            (_, Some(others)) => job.combine(SetOperation::Union, keys, others, line),
            (&Job::Unique { at_most, .. }, None) => job.unique(keys, at_most, line),
            (_, None) => unreachable!("the other jobs have two inputs"),
        };
        let written = match outcome {
            Err(Error::Output { cause }) => Err(cause),
            other => Ok(other?).and_then(|()| lines.sink.flush()),
        };
        written.map_err(cannot_write)?;
        Ok((lines.written, fp_rate))
    }
}

struct Lines<W: Write> {
    sink: BufWriter<W>,
    hex: bool,
    /// Only a database can have a key with a tab or a newline in it.
    from_database: bool,
    written: u64,
}

impl<W: Write> Lines<W> {
    #[inline(always)]
    fn write(&mut self, key: &[u8], count: Option<u64>) -> io::Result<()> {
        if self.hex {
            write!(self.sink, "0x{}", hex::encode_upper(key))?;
        } else if matches!(key, [] | [.., b'\r'])
            || (self.from_database && (key.contains(&b'\n') || key.contains(&b'\t')))
        {
            return Err(io::Error::other(format!(
                "the key \"{}\" cannot be a line of text; use --hex",
                escaped(key)
            )));
        } else {
            self.sink.write_all(key)?;
        }
        self.written += 1;
        match count {
            Some(count) => writeln!(self.sink, "\t{count}"),
            None => self.sink.write_all(b"\n"),
        }
    }
}
