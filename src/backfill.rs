//! [`Backfill`]: giving existing tables filters without rewriting them.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use skipstone_adapter::offline::backfill::{BackfillJob, BackfillReport};
use skipstone_adapter::offline::live_tables::LiveTableScan;

use crate::config::Config;
use crate::error::Error;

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
    table_dirs: Vec<PathBuf>,
    threads: NonZero<usize>,
    dry_run: bool,
}

impl Backfill {
    /// A backfill of every column family, to the setting in `config`.
    pub fn new(config: &Config) -> Self {
        Self {
            config: config.clone(),
            family: None,
            table_dirs: Vec::new(),
            threads: LiveTableScan::usual_threads(),
            dry_run: false,
        }
    }

    /// Covers only this column family.
    #[must_use]
    pub fn column_family(self, name: impl Into<String>) -> Self {
        Self { family: Some(name.into()), ..self }
    }

    /// Also looks for tables in this folder. It is needed for the `cf_paths` of a database that did not last
    /// run with the gate, as RocksDB itself records them nowhere.
    #[must_use]
    pub fn table_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.table_dirs.push(folder.into());
        self
    }

    /// How many tables to work on at once. The default is one a core, up to four. Each thread holds
    /// up to about 12 bytes for every key of its table.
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
        let scan = LiveTableScan {
            folder: path.as_ref(),
            elsewhere: &self.table_dirs,
            family: self.family.as_deref(),
            threads: self.threads,
            progress: &|_, _| {},
        };
        Ok(BackfillJob { settings: &self.config, dry_run: self.dry_run, replace_all: false }
            .run(scan)?)
    }
}
