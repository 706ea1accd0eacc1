//! `skipstone build`.

use std::collections::HashSet;
use std::f64::consts::LN_2;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::funnel::Funnel;
use super::key_file;
use super::output::Output;
use super::progress;
use super::size::standalone_layout;
use crate::standalone::SALT;
use crate::standalone::saved::{Extra, Saved};
use crate::{Config, Error, FilterBuilder, GuavaFilter, KeyHash, KeySource};
use skipstone_core::format::file::write_atomically;
use skipstone_inspect::text::{count, percent, shown, size};
use skipstone_keys::source::StopReason;

/// Make a standalone filter file from a file of keys
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skipstone build words.txt -o words.filter --filter compact:0.01%
  skipstone build blocked.txt -o blocked.filter --allow mistakes.txt
  skipstone build ids.txt -o ids.guava --guava --funnel long --filter bloom:0.1%")]
pub(super) struct Build {
    /// One key a line (- for standard input)
    file: PathBuf,

    /// The file to write
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,

    /// Such as bloom:0.1% or compact:12 [default: bloom:10, or with --guava bloom:3%]
    #[arg(long, value_name = "SETTING")]
    filter: Option<String>,

    /// A key file of known false positives, which the filter will rule out unless FILE has them
    #[arg(long, value_name = "FILE", conflicts_with = "guava")]
    allow: Option<PathBuf>,

    /// Write what Guava's BloomFilter.writeTo would
    #[arg(long)]
    guava: bool,

    /// What the keys are to Guava
    #[arg(long, requires = "guava", default_value = "string")]
    funnel: Funnel,

    /// Guava's expectedInsertions [default: the number of keys in FILE]
    #[arg(long, requires = "guava", value_name = "N")]
    expected: Option<u64>,

    /// Keys are hex, with or without 0x
    #[arg(long)]
    hex: bool,
}

struct Built {
    keys: usize,
    bytes: Vec<u8>,
    fp_rate: f64,
}

impl Build {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let bar = progress::bar("building", None);
        let Built { keys, bytes, fp_rate } = if self.guava { self.guava() } else { self.ours() }?;
        write_atomically(&self.output, &[&bytes])
            .with_context(|| format!("cannot write {}", shown(&self.output)))?;
        drop(bar);
        if out.json {
            return out.object(&json!({ "keys": keys, "bytes": bytes.len(), "fp_rate": fp_rate }));
        }
        out.table(
            &[">keys", ">size", ">rate"],
            [vec![count(keys as u64), size(bytes.len() as u64), percent(fp_rate)]],
        )
    }

    fn read<T>(
        &self,
        path: &Path,
        mut convert: impl FnMut(&[u8]) -> Result<T, String>,
    ) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        KeySource::of_file(key_file::open(path, self.hex)?, path).0.for_each(|key| {
            convert(key).map(|item| items.push(item)).map_err(StopReason::BadKey)
        })?;
        Ok(items)
    }

    fn ours(&self) -> Result<Built> {
        ensure!(
            self.file != Path::new("-") || self.allow.as_ref() != Some(&self.file),
            "only one of the inputs can be standard input"
        );
        let config: Config = self.filter.as_deref().unwrap_or("bloom:10").parse()?;
        standalone_layout(&config)?;
        let listed =
            self.allow.as_ref().map(|path| self.read(path, |key| Ok(key.to_vec()))).transpose()?;
        let mut allowed: HashSet<_> = listed.into_iter().flatten().collect();
        let mut hashes = self.read(&self.file, |key| {
            if !allowed.is_empty() {
                allowed.remove(key);
            }
            Ok(KeyHash::of(key))
        })?;
        // The builder counts adjacent repeats once, so the filter is sized for the distinct keys.
        hashes.sort_unstable_by_key(|hash| hash.0);
        let (keys, mut builder) = (hashes.len(), FilterBuilder::new(&config).with_salt(SALT));
        hashes.into_iter().for_each(|hash| builder.add_hash(hash));
        let filter = builder.finish();
        let fp_rate = filter.expected_fp_rate();
        let bytes = if allowed.is_empty() {
            filter.as_bytes().to_vec()
        } else {
            Saved { capacity: filter.entries(), filter, extra: Extra::AllowList(allowed) }
                .to_bytes()
        };
        Ok(Built { keys, bytes, fp_rate })
    }

    fn guava(&self) -> Result<Built> {
        // Not a `Config`, since Guava reaches rates that our Bloom layout cannot.
        let size = self.filter.as_deref().unwrap_or("bloom:3%").trim().strip_prefix("bloom:");
        let rate = size.and_then(|size| match size.strip_suffix('%') {
            Some(percent) => percent.parse().ok().map(|percent: f64| percent / 100.0),
            None => size.parse().ok().map(|bits: f64| (-bits * LN_2 * LN_2).exp()),
        });
        let rate =
            rate.context("Guava has only Bloom filters; use a setting such as bloom:0.1%")?;
        let hashes =
            self.read(&self.file, |key| Ok(GuavaFilter::hash(&self.funnel.encode(key)?)))?;
        let mut filter = GuavaFilter::new(self.expected.unwrap_or(hashes.len() as u64), rate)?;
        hashes.iter().for_each(|&hash| filter.insert_hash(hash));
        let fp_rate = filter.share_of_bits_set().powi(filter.probes.into());
        Ok(Built { keys: hashes.len(), bytes: filter.to_bytes(), fp_rate })
    }
}
