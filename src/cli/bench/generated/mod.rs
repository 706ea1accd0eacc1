//! `skipstone bench` on keys from a file or generated ones, in databases that it builds.

mod race;

use anyhow::{Context, Result, ensure};
use rocksdb::DEFAULT_COLUMN_FAMILY_NAME;
use serde_json::json;

use self::race::{Row, Workload};
use super::Bench;
use crate::cli::key_file;
use crate::cli::output::{Output, complain};
use crate::{Config, KeyHash};
use skipstone_core::filter::kernel::Kernel;
use skipstone_inspect::text::{count, shown, size};

const DEFAULT_COUNT: usize = 1_000_000;
pub(super) const MOST_KEYS: u64 = 100_000_000;

impl Bench {
    pub(super) fn race_on_keys(&self, out: &mut Output) -> Result<()> {
        let workload = Workload::new(self.keys()?);
        let unmatched = self.filter.unmatched(|name| name == DEFAULT_COLUMN_FAMILY_NAME);
        unmatched.iter().for_each(|warning| complain("warning", warning));
        let folder = tempfile::Builder::new()
            .prefix("skipstone-bench-")
            .tempdir()
            .context("cannot make a folder for the databases")?;
        let rows = race::run(
            &workload,
            &Config(self.filter.of(DEFAULT_COLUMN_FAMILY_NAME).clone()),
            folder.path(),
        )
        .with_context(|| format!("cannot run the race in {}", shown(folder.path())))?;
        let (keys, lookups, kernel) =
            (workload.keys() as u64, workload.lookups() as u64, Kernel::fastest());
        if out.json {
            return out.object(&json!({ "keys": keys, "absent_lookups": lookups, "kernel": kernel.to_string(), "rows": rows }));
        }
        out.line(format_args!(
            "{} keys, {} lookups of absent keys, {kernel} kernel\n",
            count(keys),
            count(lookups)
        ))?;
        let cells = |row: &Row| {
            vec![
                row.name.clone(),
                count(row.tables),
                size(row.filter_bytes),
                count(row.data_blocks_read),
                format!("{:.0} ns", row.absent_ns),
                format!("{:.0} ns", row.absent_batch_ns),
                format!("{:.0} ns", row.present_ns),
                format!("{:.0} ns", row.mixed_ns),
                format!("{:.0} ns", row.empty_scan_ns),
            ]
        };
        out.table(
            &[
                "filter",
                ">tables",
                ">size",
                ">data blocks read",
                ">absent key",
                ">in batches",
                ">present key",
                ">half absent",
                ">empty scan",
            ],
            rows.iter().map(cells),
        )?;
        let [none, _, tuned, ours] = &rows;
        let saved = 1.0 - ours.data_blocks_read as f64 / none.data_blocks_read.max(1) as f64;
        if none.data_blocks_read > 0 {
            out.line(format_args!(
                "\nSkipstone read {:.1}% fewer data blocks for absent keys than no filter did.",
                saved * 100.0
            ))?;
        }
        out.line(format_args!(
            "It answered them {:.1} times as fast as RocksDB's tuned Ribbon, and {:.1} times in batches.",
            tuned.absent_ns / ours.absent_ns,
            tuned.absent_batch_ns / ours.absent_batch_ns
        ))?;
        out.line(format_args!(
            "With half of the keys present, it was {:.2} times as fast.",
            tuned.mixed_ns / ours.mixed_ns
        ))?;
        if self.filter.of(DEFAULT_COLUMN_FAMILY_NAME).range_bits.is_none() {
            return out
                .line("Empty scans gain only from range filters: try --filter auto:10+ranges:16.");
        }
        let ratio = tuned.empty_scan_ns / ours.empty_scan_ns;
        out.line(format_args!("With range filters, whose size is not shown, empty scans were {ratio:.1} times as fast."))
    }

    fn keys(&self) -> Result<Vec<Vec<u8>>> {
        let Some(path) = &self.path else {
            let generate = |index: u64| {
                format!("user____{:016x}", KeyHash::of(index.to_le_bytes()).0).into_bytes()
            };
            return Ok((0..self.count.unwrap_or(DEFAULT_COUNT as u64)).map(generate).collect());
        };
        let (mut file, mut keys) = (key_file::open(path, self.hex)?, Vec::new());
        while (keys.len() as u64) < self.count.unwrap_or(MOST_KEYS)
            && let Some((key, _)) = file.next_entry()?
        {
            keys.push(key.to_vec());
        }
        ensure!(!keys.is_empty(), "{} has no keys", shown(path));
        Ok(keys)
    }
}
