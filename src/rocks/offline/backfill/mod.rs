//! Giving existing tables filters without rewriting them.

pub(crate) mod assess;
pub(crate) mod build;

use std::num::NonZero;
use std::path::{Path, PathBuf};

use self::assess::{Assessment, Wanted};
use self::build::{Failure, SidecarBuild};
use super::{dead_sidecars, manifest, places};
use crate::budget::tree::{Held, Tree};
use crate::config::Config;
use crate::error::Error;
use crate::rocks::offline::key_space;
use crate::rocks::offline::live_tables::{LiveTableScan, Progress, ScannedFamily};
use crate::rocks::offline::manifest::LiveTable;

/// Builds a sidecar filter for each live table whose own is missing, damaged, of prefixes only,
/// partitioned, or more than twice as leaky as the [`Config`] asks. With `+ranges:N` it builds the range
/// filters that are missing too. No table changes.
///
/// It works on the files, so the database may be closed, or open in this process or another. A
/// running one takes up the sidecars within seconds. If it is stopped, the next run goes on from there.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// let db = rocksdb::DB::open_default(&folder)?;
/// db.put("apple", "red")?;
/// db.flush()?;
///
/// let report = skipstone::Backfill::new(&skipstone::Config::default()).run(&folder)?;
/// assert_eq!(report.built.len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Backfill {
    config: Config,
    family: Option<String>,
    threads: NonZero<usize>,
    dry_run: bool,
}

/// What a [`Backfill`] did, or in a dry run what it would do.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BackfillReport {
    /// The tables that got a sidecar, each with why it needed one.
    pub built: Vec<BackfillTable>,
    /// The tables that needed one and could not have it, each with why not.
    pub failed: Vec<BackfillTable>,
    /// How many tables needed none.
    pub unneeded: u64,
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

impl Backfill {
    /// A backfill of every column family, to the setting in `config`.
    pub fn new(config: &Config) -> Self {
        Self {
            config: config.clone(),
            family: None,
            threads: LiveTableScan::usual_threads(),
            dry_run: false,
        }
    }

    /// Covers only this column family.
    #[must_use]
    pub fn column_family(self, name: impl Into<String>) -> Self {
        Self { family: Some(name.into()), ..self }
    }

    /// How many tables to work on at once. The default is one a core, up to four. Each thread holds
    /// up to 24 bytes for every key of its table.
    #[must_use]
    pub fn threads(self, threads: NonZero<usize>) -> Self {
        Self { threads, ..self }
    }

    /// Only estimates the cost and the saving, and writes nothing.
    #[must_use]
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Backfills the database in the directory `path`.
    ///
    /// # Errors
    /// If that is no database, or a sidecar cannot be written. A table that cannot be read is no
    /// error, and goes in [`BackfillReport::failed`].
    pub fn run(&self, path: impl AsRef<Path>) -> Result<BackfillReport, Error> {
        let (family, progress): (_, Progress<'_>) = (self.family.as_deref(), &|_, _| {});
        self.run_scan(LiveTableScan {
            folder: path.as_ref(),
            elsewhere: &[],
            family,
            threads: self.threads,
            progress,
        })
    }

    pub(crate) fn run_scan(&self, scan: LiveTableScan<'_>) -> Result<BackfillReport, Error> {
        if places::backup(scan.folder).is_some() {
            let cause = "it is a backup, which must stay as it is; backfill the restored database";
            return Err(Error::unreadable(scan.folder, cause));
        }
        let mut report = BackfillReport::default();
        if !self.config.families.is_empty() {
            let all = manifest::read(scan.folder)?.families;
            report.warnings = self.config.unmatched(|name| all.iter().any(|it| it.name == name));
        }
        let mut tasks = self.plan(scan, &mut report)?;
        tasks.sort_by(|a, b| {
            (b.weight * b.assessment.rate).total_cmp(&(a.weight * a.assessment.rate))
        });
        if !self.dry_run {
            report.removed = dead_sidecars::remove(scan, |_| false)?;
        }

        let halted = std::sync::OnceLock::new();
        let carry_out = |&index: &usize| {
            let Task { live, wanted, assessment, .. } = &tasks[index];
            if self.dry_run || halted.get().is_some() {
                return (index, Ok((assessment.keys as f64 * wanted.bits_per_key() / 8.0) as u64));
            }
            let file = live.open().map_err(|failure| Failure::Table(failure.cause()));
            let outcome = match file.and_then(|file| SidecarBuild::run(&live.path, &file, *wanted))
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
                    report.built.push(table);
                }
                // Compaction took it away.
                Err(_) if !table.file.exists() => report.unneeded += 1,
                Err(reason) => {
                    report.wasted_reads_after += weight * assessment.rate;
                    report.failed.push(BackfillTable { reason, ..table });
                }
            }
        }
        Ok(report)
    }

    /// Finds the tables that need a sidecar, and enters all others in the report.
    fn plan(
        &self,
        scan: LiveTableScan<'_>,
        report: &mut BackfillReport,
    ) -> Result<Vec<Task>, Error> {
        let scanned =
            scan.run(|_, table| table.open().map(|file| Assessment::of(&table.path, &file)))?;
        let assessments = scanned.iter().flat_map(|family| &family.tables);
        let all_keys: f64 =
            assessments.filter_map(|(_, it)| Some(it.as_ref().ok()?.keys as f64)).sum();

        let mut tasks = Vec::new();
        for ScannedFamily { family, tables } in scanned {
            let sized: Vec<_> = (tables.iter())
                .map(|(table, assessment)| (table, assessment.as_ref().map_or(0, |it| it.keys)))
                .collect();
            let (mut tree, spans) = (Tree::default(), key_space::spans(&sized, family.order()));
            for &(table, keys) in &sized {
                tree.add(table.level, Held { keys: keys as f64, bits: 0.0 });
            }
            let family_keys: f64 = sized.iter().map(|&(_, keys)| keys as f64).sum();
            for ((live, assessment), (first, last)) in tables.into_iter().zip(spans) {
                let table = |reason: String| BackfillTable { file: live.path.clone(), reason };
                let assessment = match assessment {
                    Ok(assessment) => assessment,
                    Err(failure) => {
                        report
                            .failed
                            .push(table(format!("it cannot be opened: {}", failure.cause())));
                        continue;
                    }
                };
                let weight = (last - first) * family_keys / all_keys.max(1.0);
                report.wasted_reads_before += weight * assessment.rate;
                match assessment.wanted(self.config.of(&family.name), &tree, live.level) {
                    Some((reason, wanted)) if assessment.has_identity => {
                        tasks.push(Task { live, reason, wanted, assessment, weight });
                        continue;
                    }
                    Some(_) => report.failed.push(table(build::NO_IDENTITY.to_owned())),
                    None => report.unneeded += 1,
                }
                report.wasted_reads_after += weight * assessment.rate;
            }
        }
        Ok(tasks)
    }
}
