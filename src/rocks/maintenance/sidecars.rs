//! Keeping a running database in step with its sidecar folder.

use std::collections::{HashMap, HashSet};
use std::io;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use crate::error::Error;
use crate::rocks::offline::dead_sidecars;
use crate::rocks::offline::live_tables::LiveTableScan;
use crate::rocks::offline::places::is_database;
use crate::rocks::sst::files::Files;
use crate::rocks::sst::sidecar::folder_in;
use crate::rocks::tables::catalog::Catalog;
use crate::rocks::tables::warnings::Topic;

/// File systems round their times, so a folder that changed this recently may change again unseen.
const TIME_GRAIN: Duration = Duration::from_secs(3);

/// RocksDB deletes a dead table soon after closing it. One that lasts this long was only closed.
const DELETION_WAIT: Duration = Duration::from_secs(60);

/// Every flush may change the folder, so a look at every table rests this many times as long as it took.
const REST: u32 = 100;

#[derive(Default)]
pub(super) struct SidecarWatch {
    /// When each database's sidecar folder had last changed, once that is long enough ago to rely on.
    settled: HashMap<PathBuf, SystemTime>,
    /// The sidecars of each table that has closed, and when it last did.
    closed: HashMap<PathBuf, (Vec<PathBuf>, Instant)>,
    cleaned: HashSet<PathBuf>,
    rest_until: Option<Instant>,
}

impl SidecarWatch {
    pub(super) fn look(&mut self, catalog: &Catalog) {
        let start = Instant::now();
        if self.rest_until.is_none_or(|end| start > end) && self.has_changed(catalog.folders()) {
            let tables = catalog.tables().into_iter().map(|placed| placed.table);
            tables.filter(|table| table.has_new_sidecar()).for_each(|table| catalog.queue(&table));
            self.rest_until = Some(start + REST * start.elapsed());
        }
        self.remove_dead(catalog);
        let config = &catalog.config;
        let writes = config.each().any(|it| it.keeps_stock || it.range_bits.is_some());
        if (writes || config.backfill_rate > 0) && catalog.writable.load(Ordering::Relaxed) {
            self.clean(catalog);
        }
    }

    /// Clears out, once, what was left from before the database opened. That takes the MANIFEST, which
    /// is read only from the local disk.
    fn clean(&mut self, catalog: &Catalog) {
        let is_local = |files: Files<'_>| matches!(files, Files::Local);
        for folder in catalog.folders() {
            if self.cleaned.contains(&folder) {
                continue;
            }
            let mut failure = None;
            if is_database(&folder) && catalog.with_files_of(&folder, is_local) {
                let (threads, in_use) = (NonZero::<usize>::MIN, sidecars_in_use(catalog));
                let scan = LiveTableScan {
                    folder: &folder,
                    elsewhere: &[],
                    family: None,
                    threads,
                    progress: &|_, _| {},
                };
                failure = dead_sidecars::remove(scan, |path| in_use.contains(path)).err();
                catalog.warnings.set(Topic::StaleSidecars, failure.as_ref().map(Error::to_string));
            }
            self.cleaned.extend(failure.is_none().then_some(folder));
        }
    }

    fn has_changed(&mut self, databases: Vec<PathBuf>) -> bool {
        let (before, mut changed) = (std::mem::take(&mut self.settled), false);
        for database in databases {
            // Another process can write only where this one sees it without its `Env`.
            let Ok(Some(folder)) = Files::Local.stamp(&folder_in(&database)) else { continue };
            let settled =
                folder.modified.filter(|at| at.elapsed().is_ok_and(|age| age > TIME_GRAIN));
            changed |= settled.is_none() || settled.as_ref() != before.get(&database);
            self.settled.extend(settled.map(|at| (database, at)));
        }
        changed
    }

    pub(super) fn remove_dead(&mut self, catalog: &Catalog) {
        let closed = catalog.take_closed();
        if !catalog.writable.load(Ordering::Relaxed) {
            return;
        }
        let now = Instant::now();
        self.closed.extend(closed.into_iter().map(|(table, sidecar)| (table, (sidecar, now))));
        let folders = self.closed.keys().filter_map(|table| Some(table.parent()?.to_owned()));
        let mut outcomes = Vec::new();
        for folder in HashSet::<PathBuf>::from_iter(folders) {
            outcomes.extend(
                catalog.with_files_of(&folder, |files| self.sweep(catalog, &folder, files)),
            );
        }
        self.closed.retain(|_, (_, at)| at.elapsed() < DELETION_WAIT);
        if outcomes.is_empty() {
            return;
        }
        let failure = outcomes.into_iter().find_map(Result::err);
        let failure =
            failure.map(|cause| format!("cannot remove the sidecars of dead tables: {cause}"));
        catalog.warnings.set(Topic::DeadSidecars, failure);
    }

    /// Removes the sidecars of the folder's closed tables whose files have gone.
    fn sweep(&mut self, catalog: &Catalog, folder: &Path, files: Files<'_>) -> Vec<io::Result<()>> {
        let is_dead =
            |table: &Path| table.parent() == Some(folder) && matches!(files.stamp(table), Ok(None));
        let dead = Vec::from_iter(self.closed.extract_if(|table, _| is_dead(table)));
        if dead.is_empty() {
            return Vec::new();
        }
        // A file that was ingested twice makes two tables with one identity.
        let in_use = sidecars_in_use(catalog);
        let remove = |(table, (sidecars, _)): (PathBuf, (Vec<PathBuf>, Instant))| {
            let mut unused = sidecars.iter().filter(|&sidecar| !in_use.contains(sidecar));
            let removed = unused.try_for_each(|sidecar| files.remove(sidecar));
            removed.inspect_err(|_| _ = self.closed.insert(table, (sidecars, Instant::now())))
        };
        dead.into_iter().map(remove).collect()
    }
}

fn sidecars_in_use(catalog: &Catalog) -> HashSet<PathBuf> {
    catalog.tables().iter().flat_map(|placed| placed.table.sidecar_files()).collect()
}
