//! `skipstone advise`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use bytesize::ByteSize;

use super::output::{Output, complain};
use super::target::Scope;
use super::{key_file, many};
use skipstone_adapter::offline::places::databases_in;
use skipstone_inspect::advice::{Advice, Alternative, FamilyAdvice, RangeAdvice, advise};
use skipstone_inspect::model::Report;
use skipstone_inspect::target::InspectTarget;
use skipstone_inspect::text::{escaped, shown, significant, size};

/// A larger sample is thinned to about this many keys.
const SAMPLE: usize = 200_000;

/// Weigh filter memory against wasted reads, and name the best setting with Skipstone and without
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skipstone advise seen.db
  skipstone advise seen.db --memory 512MiB --absent misses.txt")]
pub(super) struct Advise {
    /// The database's directory, or a folder of databases
    db: PathBuf,

    /// The memory to spend on filters, such as 64MiB or 1.5GB [default: about what they take now]
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,

    /// A sample of the absent keys that are looked up, one a line [default: they fall as stored keys do]
    #[arg(long, value_name = "FILE")]
    absent: Option<PathBuf>,

    /// The sample's keys are hex, with or without 0x
    #[arg(long, requires = "absent")]
    hex: bool,

    #[command(flatten)]
    scope: Scope,
}

impl Advise {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let (sample, databases) = (self.sample()?, databases_in(&self.db));
        if !databases.is_empty() {
            let headings = [">memory", ">wasted reads", "best setting", ">would waste"];
            return many::report(out, &databases, (&headings, summary), |path, _| {
                self.advise(path, &sample)
            });
        }
        let advice = self.advise(&self.db, &sample)?;
        if out.json { out.object(&advice) } else { print(out, &advice) }
    }

    fn sample(&self) -> Result<Vec<Vec<u8>>> {
        let Some(path) = &self.absent else { return Ok(Vec::new()) };
        let (mut file, mut keys) = (key_file::open(path, self.hex)?, Vec::new());
        let (mut seen, mut step) = (0usize, 1);
        while let Some((key, _)) = file.next_entry()? {
            keys.extend(seen.is_multiple_of(step).then(|| key.to_vec()));
            seen += 1;
            if keys.len() == 2 * SAMPLE {
                (keys, step) = (keys.into_iter().step_by(2).collect(), 2 * step);
            }
        }
        ensure!(!keys.is_empty(), "{} has no keys", shown(path));
        keys.sort_unstable();
        Ok(keys)
    }

    fn advise(&self, path: &Path, sample: &[Vec<u8>]) -> Result<Advice> {
        let target = InspectTarget::rocksdb();
        let report =
            self.scope.scan(path, "reading filters", |scan| Report::of(&target, scan, sample))?;
        let damaged = report.tables.iter().filter(|table| table.is_damaged()).count();
        if damaged > 0 {
            let advice = "`skipstone verify` lists them";
            complain(
                "warning",
                format_args!("damaged tables or filters in {}: {damaged}; {advice}", shown(path)),
            );
        }
        Ok(advise(&report, self.memory.map(|memory| memory.as_u64())))
    }
}

fn cells(option: &Alternative) -> Vec<String> {
    vec![size(option.filter_bytes), significant(option.wasted_reads_per_absent_key)]
}

fn summary(advice: &Advice) -> Vec<String> {
    let best =
        advice.options.iter().find(|option| option.setting.as_ref() == Some(&advice.recommended));
    let wasted = best.map(|best| significant(best.wasted_reads_per_absent_key));
    [cells(&advice.options[0]), vec![advice.recommended.clone(), wasted.unwrap_or_default()]]
        .concat()
}

fn print(out: &mut Output, advice: &Advice) -> Result<()> {
    let row = |option: &Alternative| {
        [vec![option.setting.clone().unwrap_or_else(|| "as it is".to_owned())], cells(option)]
            .concat()
    };
    out.table(
        &["setting", ">memory", ">wasted reads for an absent key"],
        advice.options.iter().map(row),
    )?;

    let row = |FamilyAdvice { name, now, stock, skipstone }: &FamilyAdvice| {
        let wasted = [now, stock, skipstone].map(|it| significant(it.wasted_reads_per_absent_key));
        [&[escaped(name), size(stock.filter_bytes)][..], &wasted].concat()
    };
    out.line("")?;
    let headings = ["column family", ">memory", ">wasted now", ">stock at its best", ">Skipstone"];
    out.table(&headings, advice.column_families.iter().map(row))?;
    // Every column family gets the same bits a key, and so the same options.
    if let Some(options) =
        advice.column_families.first().and_then(|family| family.stock.setting.as_ref())
    {
        out.line(format_args!("\nTo stay on stock RocksDB, give each column family these options, and compact:\n  {options}"))?;
    }

    let (lines, setting) = (&advice.lines, &advice.recommended);
    out.line(format_args!(
        "\nWith Skipstone:\n  Rust     {}\n  C        {}\n  preload  {}",
        lines.rust, lines.c, lines.preload
    ))?;
    out.line(format_args!("It reaches new tables. For the existing ones, run `skipstone backfill DB --filter {setting}`."))?;
    let RangeAdvice { setting, filter_bytes, .. } = &advice.ranges;
    if *filter_bytes == 0 {
        return Ok(());
    }
    let bytes = size(*filter_bytes);
    out.line(format_args!(
        "If bounded scans often find nothing, use {setting}, which takes up to {bytes} more."
    ))
}
