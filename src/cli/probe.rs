//! `skipstone probe`.

use std::collections::BTreeSet;
use std::ffi::OsString;

use anyhow::Result;
use serde_json::{Value, json};

use super::asked_keys::{AskedKeys, BadKey};
use super::funnel::Funnel;
use super::output::{Output, complain};
use super::target::Target;
use skipstone_inspect::probe::{Extent, Question, Reply, probe};
use skipstone_inspect::target::InspectTarget;
use skipstone_inspect::text::{count, escaped, shown};

/// Keys are asked in batches of about this size, so that a file of any length fits in memory.
const BATCH_BYTES: usize = 32 << 20;

/// Ask the filters alone about keys, and show which tables say "maybe"
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skipstone probe seen.db https://example.org/
  skipstone probe seen.db --prefix https://example.org/
  skipstone probe seen.db --hex 0x6b6579
  skipstone probe seen.db --keys candidates.txt --json")]
pub(super) struct Probe {
    #[command(flatten)]
    target: Target,

    #[command(flatten)]
    keys: AskedKeys,

    /// Ask the range filters whether any key starts with each KEY
    #[arg(long, conflicts_with = "guava")]
    prefix: bool,

    /// Ask the range filters whether any key is at least KEY and less than END
    #[arg(long, value_name = "END", conflicts_with_all = ["guava", "prefix"])]
    until: Option<OsString>,

    /// What the keys are to Guava
    #[arg(long, requires = "guava", default_value = "string")]
    funnel: Funnel,
}

#[derive(Default)]
struct Totals {
    probed: u64,
    maybe: u64,
    results: Vec<Value>,
    warnings: BTreeSet<String>,
}

impl Probe {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let target = self.target.open(&self.target.path)?;
        let (mut totals, mut batch, mut bytes) = (Totals::default(), Vec::new(), 0);
        let extent = match &self.until {
            Some(end) => Extent::Until(self.keys.decode(end)?),
            None if self.prefix => Extent::Prefix,
            None => Extent::Key,
        };
        self.keys.for_each(|key, in_detail| {
            if bytes >= BATCH_BYTES {
                self.ask(&target, &std::mem::take(&mut batch), &mut totals, out)?;
                bytes = 0;
            }
            bytes += key.len() + size_of::<(Question, Reply)>();
            let label = in_detail.then(|| self.keys.show(key));
            let key = self.funnel.encode(key).map_err(BadKey)?.into_owned();
            batch.push(Question { key, extent: extent.clone(), label });
            Ok(())
        })?;
        self.ask(&target, &batch, &mut totals, out)?;

        let Totals { probed, maybe, results, warnings } = totals;
        warnings.iter().for_each(|warning| complain("warning", warning));
        if out.json {
            return out.object(&json!({ "probed": probed, "maybe": maybe, "results": results, "warnings": warnings }));
        }
        out.table(
            &[">probed", ">maybe", ">ruled out"],
            [[probed, maybe, probed - maybe].map(count).to_vec()],
        )
    }

    fn ask(
        &self,
        target: &InspectTarget,
        batch: &[Question],
        totals: &mut Totals,
        out: &mut Output,
    ) -> Result<()> {
        let (replies, warnings) =
            self.target
                .scope
                .scan(&self.target.path, "asking filters", |scan| probe(target, scan, batch))?;
        totals.warnings.extend(warnings);
        let word = |maybe: bool| if maybe { "maybe" } else { "no" };
        for (question, Reply { maybe, tables }) in batch.iter().zip(replies) {
            totals.probed += 1;
            totals.maybe += u64::from(maybe);
            let Some(key) = &question.label else { continue };
            if out.json {
                totals.results.push(json!({ "key": key, "maybe": maybe, "tables": tables }));
                continue;
            }
            out.line(format_args!("{:<7}{key}", word(maybe)))?;
            for table in tables {
                let place = table.column_family.zip(table.level);
                let place = place.map(|(family, level)| format!(" ({family}, level {level})"));
                let reason = table.reason.map(|reason| format!(": {reason}"));
                let detail = escaped(place.unwrap_or_default() + &reason.unwrap_or_default());
                out.line(format_args!("  {:<7}{}{detail}", word(table.maybe), shown(&table.file)))?;
            }
        }
        Ok(())
    }
}
