//! `skipstone backfill`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::output::{Output, complain};
use super::target::Scope;
use crate::{BackfillTable, Config};
use skipstone_adapter::offline::backfill::BackfillJob;
use skipstone_adapter::offline::last_run::LastRun;
use skipstone_inspect::text::{count, shown, significant, size};

/// Build sidecar filters for tables that lack a good one, rewriting no table
///
/// It is safe while the database runs, and can be stopped and run again.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skipstone backfill seen.db --dry-run
  skipstone backfill seen.db --filter compact:12")]
pub(super) struct Backfill {
    /// The database's directory
    db: PathBuf,

    /// The filter that each table should have, such as auto:10, bloom:0.1% or 'auto:10;utxo=compact:16'
    #[arg(long, value_name = "SETTING", default_value_t)]
    filter: Config,

    /// Show the cost and the expected saving, and write nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    scope: Scope,
}

impl Backfill {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let backfill =
            BackfillJob { settings: &self.filter, dry_run: self.dry_run, replace_all: false };
        let report = self.scope.scan(&self.db, "backfilling", |scan| backfill.run(scan))?;
        report.warnings.iter().for_each(|warning| complain("warning", warning));
        if !report.built.is_empty() && LastRun::of(&self.db).was_stock() {
            complain(
                "warning",
                "the database last ran without Skipstone, and only Skipstone reads sidecars",
            );
        }
        for BackfillTable { file, reason, .. } in &report.failed {
            complain("warning", format_args!("{} gets no sidecar, as {reason}", shown(file)));
        }
        let (built, skipped) =
            (report.built.len() as u64, report.unneeded + report.failed.len() as u64);
        if out.json {
            let entry = |table: &BackfillTable| json!({ "file": table.file.to_string_lossy(), "reason": table.reason });
            let list = |tables: &[BackfillTable]| tables.iter().map(entry).collect::<Value>();
            return out.object(&json!({
                "dry_run": self.dry_run,
                "built": if self.dry_run { 0 } else { built },
                "skipped": skipped,
                "removed": report.removed,
                "bytes_read": report.bytes_read,
                "bytes_written": report.bytes_written,
                "wasted_reads_before": report.wasted_reads_before,
                "wasted_reads_after": report.wasted_reads_after,
                "sidecars": list(&report.built),
                "unneeded": list(&report.skipped),
                "failures": list(&report.failed),
            }));
        }
        let headings = if self.dry_run {
            [">to build", ">skipped", ">to read", ">to write"]
        } else {
            [">built", ">skipped", ">read", ">written"]
        };
        out.table(
            &headings,
            [vec![
                count(built),
                count(skipped),
                size(report.bytes_read),
                size(report.bytes_written),
            ]],
        )?;
        let mut by_reason: BTreeMap<&str, (u64, &Path)> = BTreeMap::new();
        for BackfillTable { file, reason, .. } in &report.skipped {
            by_reason.entry(reason).or_insert((0, file)).0 += 1;
        }
        for (reason, (tables, first)) in by_reason {
            out.line(format_args!(
                "Skipped {}, such as {}: {reason}.",
                count(tables),
                shown(first)
            ))?;
        }
        if report.removed > 0 {
            out.line(format_args!(
                "\nSidecars of dead tables removed: {}.",
                count(report.removed)
            ))?;
        }
        out.line(format_args!(
            "\nWasted reads for an absent key: {} before, and {} after.",
            significant(report.wasted_reads_before),
            significant(report.wasted_reads_after)
        ))
    }
}
