//! Keeping a running database in step with its sidecars: loading those that a backfill adds, and removing
//! those whose tables have been deleted.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use crate::catalog::Catalog;
use crate::catalog::warnings::Topic;
use crate::host::TableSource;
use crate::host::files::{FileSystem, LocalFiles};
use crate::table::dead_sidecars::DeadSidecars;
use crate::table::sidecar;

/// File systems round their times, so a folder that changed this recently may change again unseen.
const TIME_GRAIN: Duration = Duration::from_secs(3);

/// Work that visits every table is followed by a pause this many times as long as it took.
const PAUSE_FACTOR: u32 = 100;

/// RocksDB does not say when it deletes a table that it has closed, which it may put off for hours. So the
/// search is repeated after a quarter of the time since the tables last changed, up to this.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct SidecarWatch {
    /// When each folder of sidecars had last changed, once that is long enough ago to rely on.
    last_changed: HashMap<PathBuf, SystemTime>,
    dead: HashMap<PathBuf, DeadSidecars>,
    /// The catalog's generation at the last search for dead sidecars, and when that was first seen.
    searched: Option<(u64, Instant)>,
    /// When to search again even if no table has changed.
    next_search: Option<Instant>,
    paused_until: Option<Instant>,
}

impl SidecarWatch {
    pub(super) fn look(&mut self, catalog: &Catalog) {
        let (start, generation) = (Instant::now(), catalog.generation());
        if self.paused_until.is_some_and(|end| start < end) {
            return;
        }
        if self.any_folder_changed(catalog.folders()) {
            let tables = catalog.tables().into_iter().map(|placed| placed.table);
            tables.filter(|table| table.has_new_sidecar()).for_each(|table| catalog.queue(&table));
        }
        let unchanged_since =
            self.searched.filter(|(then, _)| *then == generation).map(|(_, since)| since);
        if unchanged_since.is_none() || self.next_search.is_some_and(|at| start >= at) {
            let since = unchanged_since.unwrap_or(start);
            let again = self.remove_dead(catalog, |_, _| {});
            self.searched = Some((generation, since));
            self.next_search = again.then(|| start + LONGEST_WAIT.min(since.elapsed() / 4));
        }
        self.paused_until = Some(start + LONGEST_WAIT.min(PAUSE_FACTOR * start.elapsed()));
    }

    /// For a database that is closing.
    pub(super) fn close(&mut self, catalog: &Catalog) {
        self.remove_dead(catalog, |source, folder| {
            sidecar::remove_empty_folder(source.files(), folder)
        });
    }

    fn any_folder_changed(&mut self, folders: BTreeSet<PathBuf>) -> bool {
        let (before, mut changed) = (std::mem::take(&mut self.last_changed), false);
        for folder in folders {
            // Another process can write only where this one can see it without its `Env`.
            let Ok(Some(stamp)) = LocalFiles.stamp(&sidecar::folder_in(&folder)) else { continue };
            let reliable =
                stamp.modified.filter(|at| at.elapsed().is_ok_and(|age| age > TIME_GRAIN));
            changed |= reliable.is_none() || reliable.as_ref() != before.get(&folder);
            self.last_changed.extend(reliable.map(|at| (folder, at)));
        }
        changed
    }

    /// Calls `then` after each folder. Returns whether a later search may find more to remove.
    fn remove_dead(&mut self, catalog: &Catalog, then: impl Fn(&dyn TableSource, &Path)) -> bool {
        if !catalog.writable.load(Ordering::Relaxed) {
            return false;
        }
        let (mut before, mut failure) = (std::mem::take(&mut self.dead), None);
        for folder in catalog.folders() {
            let open = || {
                let tables = catalog.tables().into_iter().map(|placed| placed.table);
                tables.filter_map(|table| Some((table.path(), table.table_id()?))).collect()
            };
            let first = !before.contains_key(&folder);
            let dead = self
                .dead
                .entry(folder.clone())
                .or_insert(before.remove(&folder).unwrap_or_default());
            let outcome = catalog.with_source_in(&folder, |source| {
                first.then(|| sidecar::remove_temporary_files(&folder)).transpose()?;
                dead.remove(source, &folder, open).inspect(|_| then(source, &folder))
            });
            failure = failure.or(outcome.and_then(Result::err));
        }
        let warning = failure
            .as_ref()
            .map(|error| format!("cannot remove the sidecars of dead tables: {error}"));
        catalog.warnings.set(Topic::DeadSidecars, warning);
        failure.is_some() || self.dead.values().any(DeadSidecars::has_unsettled)
    }
}
