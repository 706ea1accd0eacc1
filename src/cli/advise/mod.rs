//! `skipstone advise`.

mod lookups;
mod printing;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use serde::Serialize;

use self::lookups::{Lookups, Outcomes};
use super::output::{Output, complain};
use super::target::Scope;
use super::traced_reads::TracedReads;
use super::{key_file, many};
use skipstone_adapter::offline::backfill::BackfillJob;
use skipstone_adapter::offline::last_run::LastRun;
use skipstone_adapter::offline::logged_traffic::LoggedTraffic;
use skipstone_adapter::offline::manifest;
use skipstone_adapter::offline::places::{backup, databases_in};
use skipstone_inspect::advice::{Advice, Traffic, advise, wasted_reads};
use skipstone_inspect::model::Report;
use skipstone_inspect::target::InspectTarget;
use skipstone_inspect::text::{percent, shown};
use skipstone_inspect::ways_in::Lines;

/// A larger sample is thinned to about this many keys.
const SAMPLE: usize = 200_000;

/// Weigh filter memory against wasted reads, and name the best setting with Skipstone and without
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skipstone advise seen.db
  skipstone advise seen.db --memory 512MiB --absent misses.txt
  skipstone advise seen.db --trace reads.trace")]
pub(super) struct Advise {
    /// The database's directory, or a folder of databases
    db: PathBuf,

    /// The memory to spend on filters, such as 64MiB or 1.5GB [default: about what they take now]
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,

    /// A sample of the absent keys that are looked up, one a line [default: they fall as stored keys do]
    #[arg(long, value_name = "FILE")]
    absent: Option<PathBuf>,

    /// A trace from RocksDB's StartTrace, whose lookups weigh the column families
    #[arg(long, value_name = "FILE", conflicts_with = "absent")]
    trace: Option<PathBuf>,

    /// The sample's keys are hex, with or without 0x
    #[arg(long, requires = "absent")]
    hex: bool,

    #[command(flatten)]
    scope: Scope,
}

/// The advice, with what it rests on and how to take it.
#[derive(Serialize)]
struct Answer {
    #[serde(flatten)]
    advice: Advice,
    /// The share of all lookups that are of absent keys, if the trace or the LOG shows it.
    absent_share: Option<f64>,
    /// What an absent key wastes once `backfill` has run with the recommended setting. `None` for a backup.
    wasted_reads_after_backfill: Option<f64>,
    rocksdb_version: Option<String>,
    lines: Lines,
    notes: Vec<String>,
}

impl Advise {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let (sample, databases) = (self.sample()?, databases_in(&self.db));
        if !databases.is_empty() {
            ensure!(
                self.trace.is_none(),
                "a trace is of one database, such as {}",
                shown(&databases[0])
            );
            let headings = [">memory", ">wasted reads", "best setting", ">would waste"];
            return many::report(out, &databases, (&headings, printing::summary), |path, _| {
                self.advise(path, &sample)
            });
        }
        let answer = self.advise(&self.db, &sample)?;
        if out.json { out.object(&answer) } else { printing::print(out, &answer) }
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
        Ok(keys)
    }

    fn lookups(&self, path: &Path, sample: &[Vec<u8>]) -> Result<Lookups> {
        if self.trace.is_none() && sample.is_empty() {
            return Ok(Lookups::default());
        }
        let all = manifest::read_with(path, &self.scope.table_dir)?.families;
        let chosen = Vec::from_iter(all.iter().filter(|family| self.scope.covers(&family.name)));
        match &self.trace {
            Some(trace) => Lookups::of_trace(path, &chosen, TracedReads::of(trace, path, &all)?),
            None => Lookups::of_sample(path, &chosen, sample),
        }
    }

    fn advise(&self, path: &Path, sample: &[Vec<u8>]) -> Result<Answer> {
        let (target, lookups) = (InspectTarget::rocksdb(), self.lookups(path, sample)?);
        let report = self
            .scope
            .scan(path, "reading filters", |scan| Report::of(&target, scan, &lookups.samples))?;
        let damaged = report.tables.iter().filter(|table| table.is_damaged()).count();
        if damaged > 0 {
            let advice = "`skipstone verify` lists them";
            complain(
                "warning",
                format_args!("damaged tables or filters in {}: {damaged}; {advice}", shown(path)),
            );
        }
        let mut notes = [&*lookups.notes, &*report.notes].concat();
        if report.tables.is_empty() {
            notes.push("It has no tables yet, so these figures say nothing.".to_owned());
        }
        let (traffic, absent_share) = self.traffic(path, &report, &lookups, &mut notes);
        let advice = advise(&report, &traffic, self.memory.map(|memory| memory.as_u64()));

        if advice.memory_limit.is_some() {
            notes.push("The advised filters take more than that memory, so the setting has a limit that shrinks them.".to_owned());
        }

        let job = BackfillJob {
            settings: &advice.recommended.parse()?,
            dry_run: true,
            replace_all: false,
        };
        let plan = backup(path)
            .is_none()
            .then(|| self.scope.scan(path, "planning a backfill", |scan| job.run(scan)));
        let wasted_reads_after_backfill = plan.transpose()?.map(|plan| {
            wasted_reads(&report, &traffic, |index| {
                let table = &report.tables[index];
                plan.new_rates.get(&table.file).copied().unwrap_or(table.pass_rate_with_skipstone())
            })
        });
        let limit = advice.memory_limit.map(|bytes| format!("+memory:{bytes}")).unwrap_or_default();
        let rocksdb_version = LastRun::of(path).rocksdb_version;
        let lines =
            Lines::of(&(advice.recommended.clone() + &limit), path, rocksdb_version.as_deref());
        Ok(Answer {
            advice,
            absent_share,
            wasted_reads_after_backfill,
            rocksdb_version,
            lines,
            notes,
        })
    }

    /// The traffic of each column family, and the share of all lookups that are of absent keys.
    fn traffic(
        &self,
        path: &Path,
        report: &Report,
        lookups: &Lookups,
        notes: &mut Vec<String>,
    ) -> (Vec<Traffic>, Option<f64>) {
        let logged = LoggedTraffic::of(path);
        let mut traffic = Traffic::assumed(report, logged);
        let sum = |part: fn(&Outcomes) -> f64| lookups.outcomes.values().map(part).sum::<f64>();
        let (absent, present) = (sum(|it| it.absent()), sum(|it| it.present));
        for (family, traffic) in report.column_families.iter().zip(&mut traffic) {
            let outcomes = lookups.outcomes.get(&family.name).copied().unwrap_or_default();
            traffic.deleted_share = outcomes.deleted / outcomes.absent().max(f64::MIN_POSITIVE);
            if self.trace.is_some() {
                traffic.share_of_absent_keys = outcomes.absent() / absent.max(f64::MIN_POSITIVE);
            }
        }
        let deleted: f64 =
            traffic.iter().map(|it| it.share_of_absent_keys * it.deleted_share).sum();
        if deleted > 0.0 {
            let deleted = percent(deleted);
            notes.push(format!("Of the absent keys, {deleted} are deleted ones. No filter can skip a tombstone, so each reads a table."));
        }
        if self.trace.is_some() {
            notes.push(
                "The column families are weighed by the trace's lookups of absent keys.".to_owned(),
            );
            return (traffic, Some(absent / (absent + present)));
        }
        if present > 0.0 && absent == 0.0 {
            notes.push("Every key of the sample is present, so absent keys are assumed to be spread like the stored ones.".to_owned());
        } else if present > 0.0 {
            notes.push(format!(
                "Of the sample, {} is present, and is left out.",
                percent(present / (absent + present))
            ));
        }
        if absent > 0.0 && deleted == 0.0 && report.tables.iter().all(|table| table.coverage == 0.0)
        {
            notes.push("No key of the sample is in the range of any table. Check that it is this database's, and whether it needs --hex.".to_owned());
        }
        if report.column_families.iter().filter(|family| family.sum.entries > 0).count() > 1 {
            let by = if logged.is_some() {
                "their entries and the LOG's statistics"
            } else {
                "their entries"
            };
            notes.push(format!("The column families are weighed by {by}. With --trace they are weighed by their real lookups."));
        }
        (traffic, logged.map(LoggedTraffic::absent_share))
    }
}
