//! Backfill from outside a database: finds the tables that need a sidecar, and builds those in parallel.

use std::collections::HashMap;
use std::path::PathBuf;

use skipstone_core::Error;
use skipstone_core::budget::tree::{Held, Tree};
use skipstone_core::settings::Settings;
use skipstone_engine::backfill::assess::{Assessment, Wanted};
use skipstone_engine::backfill::build::{self, Failure, SidecarBuild};
use skipstone_engine::table::dead_sidecars::DeadSidecars;
use skipstone_engine::table::sidecar;

use super::last_run::LastRun;
use super::live_tables::{LiveTableScan, ScannedFamily};
use super::logged_traffic::{LoggedTraffic, shares_of_absent_keys};
use super::manifest::{self, LiveTable};
use super::other_formats::OtherFormat;
use super::{key_space, places};
use crate::table::local_source;

pub struct BackfillJob<'a> {
    pub settings: &'a Settings,
    /// Only estimate the cost and the saving, and write nothing.
    pub dry_run: bool,
    /// Also replace the filters that are as good as the setting, or better.
    pub replace_all: bool,
}

/// What a backfill did, or in a dry run what it would do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BackfillReport {
    /// The tables that got a sidecar, each with why it needed one.
    pub built: Vec<BackfillTable>,
    /// The tables that needed one and could not have it, each with why not.
    pub failed: Vec<BackfillTable>,
    /// How many tables needed none.
    pub unneeded: u64,
    /// Those tables, each with why it needed none.
    pub skipped: Vec<BackfillTable>,
    /// How many sidecars of dead tables were removed.
    pub removed: u64,
    /// The size of the tables that were read.
    pub bytes_read: u64,
    /// The size of the sidecars.
    pub bytes_written: u64,
    /// The reads that an absent key was expected to waste before.
    pub wasted_reads_before: f64,
    /// The same afterwards.
    pub wasted_reads_after: f64,
    /// One for each column family that has a setting, but does not exist.
    pub warnings: Vec<String>,
    /// The share of absent keys that each new sidecar is expected to pass, by its table.
    #[doc(hidden)]
    pub new_rates: HashMap<PathBuf, f64>,
}

/// One table in a [`BackfillReport`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BackfillTable {
    /// The table's file.
    pub file: PathBuf,
    /// The reason, in plain words.
    pub reason: String,
}

struct Task {
    live: LiveTable,
    reason: &'static str,
    wanted: Wanted,
    assessment: Assessment,
    /// The share of the database's absent keys that ask this table.
    weight: f64,
}

impl BackfillJob<'_> {
    pub fn run(&self, scan: LiveTableScan<'_>) -> Result<BackfillReport, Error> {
        if places::backup(scan.folder).is_some() {
            let cause = "it is a backup, which must stay as it is; backfill the restored database";
            return Err(Error::unreadable(scan.folder, cause));
        }
        let mut report = BackfillReport::default();
        if !self.settings.families.is_empty() {
            let all = manifest::read(scan.folder)?.families;
            report.warnings = self.settings.unmatched(|name| all.iter().any(|it| it.name == name));
        }
        let mut tasks = self.plan(scan, &mut report)?;
        tasks.sort_by(|a, b| {
            (b.weight * b.assessment.rate).total_cmp(&(a.weight * a.assessment.rate))
        });
        for folder in scan.table_folders()?.iter().filter(|_| !self.dry_run) {
            sidecar::remove_temporary_files(folder)?;
            report.removed +=
                DeadSidecars::default().remove(local_source(), folder, HashMap::new)?;
            sidecar::remove_empty_folder(local_source().files(), folder);
        }

        let halted = std::sync::OnceLock::new();
        let carry_out = |&index: &usize| {
            let Task { live, wanted, assessment, .. } = &tasks[index];
            if self.dry_run || halted.get().is_some() {
                return (index, Ok((assessment.keys as f64 * wanted.bits_per_key() / 8.0) as u64));
            }
            let file = live.open().map_err(|failure| Failure::Table(failure.cause()));
            let outcome = match file.and_then(|file| SidecarBuild::run(&live.path, &*file, *wanted))
            {
                Ok(bytes) => Ok(bytes),
                Err(Failure::Table(reason)) => Err(reason),
                Err(Failure::Write(error)) => Err(halted.get_or_init(|| error).to_string()),
            };
            (index, outcome)
        };
        let mut outcomes = scan.in_parallel(&Vec::from_iter(0..tasks.len()), carry_out);
        if let Some(error) = halted.into_inner() {
            return Err(error);
        }
        outcomes.sort_by_key(|(index, _)| *index);
        for ((_, outcome), Task { live, reason, wanted, assessment, weight }) in
            outcomes.into_iter().zip(tasks)
        {
            let table = BackfillTable { file: live.path, reason: reason.to_owned() };
            match outcome {
                Ok(bytes) => {
                    report.bytes_read += assessment.file_bytes;
                    report.bytes_written += bytes;
                    report.wasted_reads_after += weight * wanted.rate().unwrap_or(assessment.rate);
                    report.new_rates.extend(wanted.rate().map(|rate| (table.file.clone(), rate)));
                    report.built.push(table);
                }
                Err(_) if !table.file.exists() => {
                    let reason = "compaction has just replaced it".to_owned();
                    report.skipped.push(BackfillTable { reason, ..table });
                }
                Err(reason) => {
                    report.wasted_reads_after += weight * assessment.rate;
                    report.failed.push(BackfillTable { reason, ..table });
                }
            }
        }
        report.unneeded = report.skipped.len() as u64;
        Ok(report)
    }

    /// Finds the tables that need a sidecar, and enters all others in the report.
    fn plan(
        &self,
        scan: LiveTableScan<'_>,
        report: &mut BackfillReport,
    ) -> Result<Vec<Task>, Error> {
        let scanned =
            scan.run(|_, table| table.open().map(|file| Assessment::of(&table.path, &*file)))?;
        let (run, logged) = (LastRun::of(scan.folder), LoggedTraffic::of(scan.folder));
        let runs = Vec::from_iter(scanned.iter().map(|it| run.family(&it.family.name)));
        let keys_in = |family: &ScannedFamily<Result<Assessment, _>>| {
            family.tables.iter().filter_map(|(_, it)| Some(it.as_ref().ok()?.keys)).sum()
        };
        let shares =
            shares_of_absent_keys(&Vec::from_iter(scanned.iter().map(keys_in).zip(&runs)), logged);

        let mut tasks = Vec::new();
        for (ScannedFamily { family, tables }, share) in scanned.into_iter().zip(shares) {
            let settings = self.settings.of(&family.name);
            let sized: Vec<_> = (tables.iter())
                .map(|(table, assessment)| (table, assessment.as_ref().map_or(0, |it| it.keys)))
                .collect();
            let (mut tree, spans) = (Tree::default(), key_space::spans(&sized, family.order()));
            for &(table, keys) in &sized {
                tree.add(table.level, Held { keys: keys as f64, bits: 0.0 });
                if table.level == 0 {
                    tree.flush_keys = tree.flush_keys.max(keys as f64);
                }
            }
            for ((live, assessment), (first, last)) in tables.into_iter().zip(spans) {
                let table = |reason: String| BackfillTable { file: live.path.clone(), reason };
                let assessment = match assessment {
                    Ok(assessment) if self.replace_all => assessment.replacing_any(),
                    Ok(assessment) => assessment,
                    Err(failure) => {
                        if let Some(format) = OtherFormat::of(&live.path, &failure.cause()) {
                            report.skipped.push(table(format!("it is {format}")));
                            continue;
                        }
                        let hint = if live.path.exists() {
                            ""
                        } else {
                            ". If it is in cf_paths, name that folder with --table-dir"
                        };
                        report
                            .failed
                            .push(table(format!("it cannot be opened: {}{hint}", failure.cause())));
                        continue;
                    }
                };
                let weight = (last - first) * share;
                report.wasted_reads_before += weight * assessment.rate;
                match assessment.wanted(settings, &tree, live.level) {
                    Some((reason, wanted)) if assessment.has_identity => {
                        tasks.push(Task { live, reason, wanted, assessment, weight });
                        continue;
                    }
                    Some(_) => report.failed.push(table(build::NO_IDENTITY.to_owned())),
                    None => report
                        .skipped
                        .push(table(assessment.why_unneeded(settings, live.level).to_owned())),
                }
                report.wasted_reads_after += weight * assessment.rate;
            }
        }
        Ok(tasks)
    }
}
