//! `skipstone get`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rocksdb::DEFAULT_COLUMN_FAMILY_NAME;
use serde_json::json;

use super::asked_keys::AskedKeys;
use super::output::Output;
use super::{database, progress};
use crate::{ColumnFamilyDescriptor, Config, Db};
use skipstone_adapter::binding::reading::{Reading, ReadingPlan, read_options};
use skipstone_inspect::text::{count, escaped, shown};

/// Look keys up, read-only, and count the data blocks that it took
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skipstone get seen.db https://example.org/
  skipstone get seen.db --keys candidates.txt --json")]
pub(super) struct Get {
    /// The database's directory
    db: PathBuf,

    #[command(flatten)]
    keys: AskedKeys,

    /// The column family
    #[arg(long, value_name = "NAME", default_value = DEFAULT_COLUMN_FAMILY_NAME)]
    cf: String,
}

impl Get {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let (db, reading) = &self.open()?;
        database::warn_of_lost_log(&self.db);
        let (options, newest) = (&reading.options, read_options(&reading.live));
        let family = db.cf_handle(&self.cf).context("the column family was not opened")?;
        let before = database::data_blocks_read(options);

        let bar = progress::bar("looking up", None);
        let (mut lookups, mut found, mut results) = (0, 0, Vec::new());
        self.keys.for_each(|key, listed| {
            let value = db.get_pinned_cf_opt(&family, key, &newest);
            let value = value.with_context(|| {
                format!("cannot look up {} in {}", self.keys.show(key), shown(&self.db))
            })?;
            lookups += 1;
            found += u64::from(value.is_some());
            if listed {
                results.push((self.keys.show(key), value.map(escaped)));
            }
            Ok(())
        })?;
        drop(bar);

        let blocks = database::data_blocks_read(options) - before;
        let stats = db.stats();
        database::warn_of_unusable_filters(&stats);
        let (rejected, total) = (stats.gate.map_or(0, |gate| gate.rejected), stats.total);
        if out.json {
            let results: Vec<_> =
                results.iter().map(|(key, value)| json!({ "key": key, "value": value })).collect();
            return out.object(&json!({
                "lookups": lookups,
                "found": found,
                "data_blocks_read": blocks,
                "rejected_by_gate": rejected,
                "reads_skipped": total.reads_skipped,
                "false_positives": total.false_positives,
                "results": results,
            }));
        }
        for (key, value) in &results {
            match value {
                Some(value) => {
                    out.line(format!("found   {key}\t{value}").trim_end_matches('\t'))?
                }
                None => out.line(format_args!("absent  {key}"))?,
            }
        }
        out.table(
            &[
                ">lookups",
                ">found",
                ">rejected by the gate",
                ">false positives",
                ">data blocks read",
            ],
            [[lookups, found, rejected, total.false_positives, blocks].map(count).to_vec()],
        )
    }

    fn open(&self) -> Result<(Db, Reading)> {
        // RocksDB counts data blocks at the cache, so there must be one.
        let table_options = "no_block_cache=false;block_cache=1G";
        let plan = ReadingPlan {
            folder: &self.db,
            family: &self.cf,
            others: &[],
            table_options,
            values: true,
        };
        let (db, reading) = plan.open_with(|reading| {
            reading.options.enable_statistics();
            // The default column family is opened too, perhaps with a stand-in for its comparator.
            let config = database::off_for(
                Config::default().assume_bytewise_equality(true),
                &reading.other_formats,
            );
            let families = reading
                .families
                .iter()
                .map(|(name, own)| ColumnFamilyDescriptor::new(name, own.clone()));
            Db::open_cf_descriptors_read_only(
                &reading.options,
                &reading.folder,
                families,
                false,
                &config,
            )
            .map_err(database::cause_of)
        })?;
        ensure!(
            reading.live.order().is_some(),
            "cannot look keys up in {}: only the application has its comparator {:?}",
            shown(&self.db),
            reading.live.comparator
        );
        Ok((db.with_all_filters(), reading))
    }
}
