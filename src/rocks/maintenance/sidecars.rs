//! Keeping a running database in step with its sidecar folder.

use std::collections::{BTreeMap, HashSet};
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant, SystemTime};

use crate::rocks::sst::sidecar::{folder_in, remove};
use crate::rocks::sys::lock;
use crate::rocks::tables::catalog::Registry;

/// File systems round their times, so a folder that changed this recently may change again unseen.
const TIME_GRAIN: Duration = Duration::from_secs(3);

/// RocksDB deletes a dead table soon after closing it. One that lasts this long was only closed.
const DELETION_WAIT: Duration = Duration::from_secs(60);

/// Changes whenever a file is replaced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp(u64, u64, Option<SystemTime>);

impl Stamp {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let stamp = |file: Metadata| Self(file.ino(), file.len(), file.modified().ok());
        path.metadata().ok().map(stamp)
    }
}

#[derive(Default)]
struct Database {
    open_tables: usize,
    /// When its sidecar folder had last changed, once that is long enough ago to rely on.
    settled_at: Option<SystemTime>,
}

struct Closed {
    table: PathBuf,
    sidecar: PathBuf,
    at: Instant,
}

#[derive(Default)]
pub(crate) struct Watch {
    databases: Mutex<BTreeMap<PathBuf, Database>>,
    closed: Mutex<Vec<Closed>>,
}

impl Watch {
    pub(crate) fn table_opened(&self, table: &Path) {
        let folder = table.parent().unwrap_or(table).to_owned();
        lock(&self.databases).entry(folder).or_default().open_tables += 1;
    }

    pub(crate) fn table_closed(&self, table: &Path, sidecar: Option<PathBuf>) {
        let (folder, mut databases) = (table.parent().unwrap_or(table), lock(&self.databases));
        if let Some(database) = databases.get_mut(folder) {
            database.open_tables -= 1;
            if database.open_tables == 0 {
                databases.remove(folder);
            }
        }
        let closed = |sidecar| Closed { table: table.to_owned(), sidecar, at: Instant::now() };
        lock(&self.closed).extend(sidecar.map(closed));
    }

    /// The directories that have open tables.
    pub(crate) fn databases(&self) -> Vec<PathBuf> {
        lock(&self.databases).keys().cloned().collect()
    }

    pub(crate) fn look(&self, registry: &Registry) {
        if self.databases().iter().filter(|database| self.has_changed(database)).count() > 0 {
            let tables = registry.tables();
            if tables.iter().filter(|table| table.take_up_sidecar()).count() > 0 {
                registry.filters_changed();
                registry.refresh_gate();
            }
        }
        self.remove_dead(registry);
    }

    fn has_changed(&self, database: &Path) -> bool {
        let Some(Stamp(_, _, changed_at)) = Stamp::of(&folder_in(database)) else { return false };
        let settled_at = changed_at.filter(|at| at.elapsed().is_ok_and(|age| age > TIME_GRAIN));
        let mut databases = lock(&self.databases);
        let Some(database) = databases.get_mut(database) else { return false };
        std::mem::replace(&mut database.settled_at, settled_at) != settled_at
            || settled_at.is_none()
    }

    fn remove_dead(&self, registry: &Registry) {
        let closed = std::mem::take(&mut *lock(&self.closed));
        if closed.is_empty() || !registry.writable.load(Ordering::Relaxed) {
            return;
        }
        // A file that was ingested twice makes two tables with one identity.
        let in_use: HashSet<_> =
            registry.tables().iter().filter_map(|table| table.sidecar_file()).collect();
        for closed in closed.into_iter().filter(|closed| !in_use.contains(&closed.sidecar)) {
            if matches!(closed.table.try_exists(), Ok(false)) {
                if let Err(cause) = remove(&closed.sidecar) {
                    registry.warn(format!("cannot remove the sidecars of dead tables: {cause}"));
                }
            } else if closed.at.elapsed() < DELETION_WAIT {
                lock(&self.closed).push(closed);
            }
        }
    }
}
