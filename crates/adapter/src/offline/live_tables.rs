//! Visiting each live table of a database that may be changing under us.

use std::collections::{BTreeSet, HashMap};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::manifest::{self, LiveFamily, LiveTable};
use skipstone_core::Error;
use skipstone_engine::sync::lock;

/// Each pass visits only the tables that are new since the last, so the passes soon get short.
const MOST_PASSES: usize = 20;

/// Told how many steps are done, and how many there are.
pub type Progress<'a> = &'a (dyn Fn(usize, usize) + Sync);

#[derive(Clone, Copy)]
pub struct LiveTableScan<'a> {
    pub folder: &'a Path,
    /// More folders that its tables may be in.
    pub elsewhere: &'a [PathBuf],
    /// `None` for all column families.
    pub family: Option<&'a str>,
    pub threads: NonZero<usize>,
    pub progress: Progress<'a>,
}

/// A column family, with a result for each of its tables, from the top level down.
pub struct ScannedFamily<T> {
    /// Its tables have moved to `tables`.
    pub family: LiveFamily,
    pub tables: Vec<(LiveTable, T)>,
}

impl LiveTableScan<'_> {
    /// Each thread holds a table's filter, so there are only a few.
    pub fn usual_threads() -> NonZero<usize> {
        const MOST: NonZero<usize> = NonZero::new(4).unwrap();
        std::thread::available_parallelism().map_or(NonZero::<usize>::MIN, |cores| cores.min(MOST))
    }

    /// The results are for the tables that were live at one instant. If compaction takes a table
    /// away before it is visited, its successors are visited in its place.
    pub fn run<T: Send>(
        self,
        visit: impl Fn(&LiveFamily, &LiveTable) -> T + Sync,
    ) -> Result<Vec<ScannedFamily<T>>, Error> {
        let mut results: HashMap<u64, T> = HashMap::new();
        let mut families = self.list()?;
        for pass in 1..=MOST_PASSES {
            let waiting: Vec<_> = (families.iter())
                .flat_map(|family| family.tables.iter().map(move |table| (family, table)))
                .filter(|(_, (number, _))| !results.contains_key(number))
                .collect();
            let mut vanished = Vec::new();
            let visit = |&(family, (&number, table)): &(_, (&u64, &LiveTable))| {
                (number, visit(family, table), table.path.exists())
            };
            for (number, result, exists) in self.in_parallel(&waiting, visit) {
                results.insert(number, result);
                vanished.extend((!exists).then_some(number));
            }
            if vanished.is_empty() {
                break;
            }
            if pass == MOST_PASSES {
                return Err(Error::unreadable(
                    self.folder,
                    "its tables change faster than they can be read; try a checkpoint of it",
                ));
            }
            let later = self.list()?;
            // A table that is missing and still listed is lost, and its result says so.
            if vanished.iter().all(|number| later.iter().any(|f| f.tables.contains_key(number))) {
                break;
            }
            families = later;
        }
        let pair_up = |mut family: LiveFamily| {
            let mut tables: Vec<_> = (std::mem::take(&mut family.tables).into_iter())
                .filter_map(|(number, table)| Some((table, results.remove(&number)?)))
                .collect();
            tables.sort_by_key(|(table, _)| table.level);
            ScannedFamily { family, tables }
        };
        Ok(families.into_iter().map(pair_up).collect())
    }

    fn list(self) -> Result<Vec<LiveFamily>, Error> {
        let mut families = manifest::read_with(self.folder, self.elsewhere)?.families;
        let Some(wanted) = self.family else { return Ok(families) };
        let names: Vec<_> = families.iter().map(|family| family.name.clone()).collect();
        families.retain(|family| family.name == wanted);
        if families.is_empty() {
            let cause = format!("it has no column family {wanted:?}, only {names:?}");
            return Err(Error::unreadable(self.folder, cause));
        }
        Ok(families)
    }

    /// The database's directory, and every other that has its tables or is known to have had some.
    pub fn table_folders(self) -> Result<BTreeSet<PathBuf>, Error> {
        let families = manifest::read_with(self.folder, self.elsewhere)?.families;
        let tables = families.iter().flat_map(|family| family.tables.values());
        let folders = tables.filter_map(|table| table.path.parent()).chain([self.folder]);
        Ok(folders.map(Path::to_owned).chain(self.elsewhere.iter().cloned()).collect())
    }

    /// Whether the table is still live, or might be.
    pub fn lists(self, path: &Path) -> bool {
        let holds = |family: &LiveFamily| family.tables.values().any(|table| table.path == path);
        self.list().map_or(true, |families| families.iter().any(holds))
    }

    /// The results come in no particular order.
    pub fn in_parallel<J: Sync, T: Send>(
        self,
        jobs: &[J],
        work: impl Fn(&J) -> T + Sync,
    ) -> Vec<T> {
        let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        let worker = || {
            while let Some(job) = jobs.get(next.fetch_add(1, Ordering::Relaxed)) {
                let result = work(job);
                let mut results = lock(&results);
                results.push(result);
                (self.progress)(results.len(), jobs.len());
            }
        };
        std::thread::scope(|scope| {
            (1..self.threads.get().min(jobs.len())).for_each(|_| drop(scope.spawn(worker)));
            worker();
        });
        std::mem::take(&mut lock(&results))
    }
}

#[cfg(all(test, feature = "rocksdb"))]
mod tests {
    use super::*;

    #[test]
    fn a_table_that_compaction_removes_gives_way_to_its_successor() {
        let folder = tempfile::tempdir().unwrap();
        let db = rocksdb::DB::open_default(&folder).unwrap();
        for _ in 0..3 {
            ["first", "last"].iter().for_each(|key| db.put(key, "value").unwrap());
            db.flush().unwrap();
        }
        let scan = LiveTableScan {
            folder: folder.path(),
            elsewhere: &[],
            family: None,
            threads: NonZero::<usize>::MIN,
            progress: &|_, _| {},
        };
        let scanned = scan.run(|_, table| {
            db.compact_range::<&str, &str>(None, None);
            db.wait_for_compact(&Default::default()).unwrap();
            table.path.exists()
        });
        let tables = scanned.unwrap().remove(0).tables;
        let [(table, existed)] = &tables[..] else { panic!("{} tables", tables.len()) };
        assert!(*existed && table.path.ends_with(&db.live_files().unwrap()[0].name[1..]));
    }
}
