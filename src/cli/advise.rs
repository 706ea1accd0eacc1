//! `skipstone advise`.

use std::path::PathBuf;

use anyhow::Result;
use bytesize::ByteSize;

use super::output::{Output, complain};
use super::target::Scope;
use crate::inspect::advice::{Alternative, RangeAdvice, advise};
use crate::inspect::model::Report;
use crate::inspect::target::InspectTarget;
use crate::text::{significant, size};

/// Weigh filter memory against wasted reads, and name the setting to use
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skipstone advise seen.db
  skipstone advise seen.db --memory 512MiB")]
pub(super) struct Advise {
    /// The database's directory
    db: PathBuf,

    /// The memory to spend on filters, such as 64MiB or 1.5GB [default: about what they take now]
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,

    #[command(flatten)]
    scope: Scope,
}

impl Advise {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let target = InspectTarget::rocksdb();
        let report =
            self.scope.scan(&self.db, "reading filters", |scan| Report::of(&target, scan))?;
        let damaged = report.tables.iter().filter(|table| table.is_damaged()).count();
        if damaged > 0 {
            complain(
                "warning",
                format_args!("damaged tables or filters: {damaged}; `skipstone verify` lists them"),
            );
        }
        let advice = advise(&report, self.memory.map(|memory| memory.as_u64()));
        if out.json {
            return out.object(&advice);
        }
        let cells = |option: &Alternative| {
            let setting = option.setting.clone().unwrap_or_else(|| "as it is".to_owned());
            vec![
                setting,
                size(option.filter_bytes),
                significant(option.wasted_reads_per_absent_key),
            ]
        };
        out.table(
            &["setting", ">memory", ">wasted reads for an absent key"],
            advice.options.iter().map(cells),
        )?;
        let setting = &advice.recommended;
        out.line(format_args!("\nUse:\n  let config: skipstone::Config = {setting:?}.parse()?;"))?;
        if let Some(bytes) = advice.memory_limit {
            out.line(format_args!(
                "  let config = config.memory_limit(&skipstone::MemoryLimit::new({bytes}));"
            ))?;
        }
        out.line(format_args!("It reaches new tables. For the existing ones, run `skipstone backfill --filter {setting}`."))?;
        let RangeAdvice { setting, filter_bytes, .. } = &advice.ranges;
        if *filter_bytes == 0 {
            return Ok(());
        }
        let bytes = size(*filter_bytes);
        out.line(format_args!(
            "If bounded scans often find nothing, use {setting}, which takes up to {bytes} more."
        ))
    }
}
