//! The live tables of one installation. Every change to a table's filter goes through here, so that
//! the sums, the gate and the memory limit hear of it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use super::bell;
use super::books::Books;
pub(crate) use super::books::{FamilyId, Label};
use super::false_positives::FalsePositives;
use super::table::{Table, TableKey};
use super::warnings::{Topic, Warnings};
use crate::budget::tree::Tree;
use crate::config::Config;
use crate::rocks::sst::file::{TableFile, TableSource};
use crate::rocks::sst::files::Files;
use crate::rocks::sys::{TableIdentity, lock};
use crate::stats::{ColumnFamilyStats, LevelStats, Stats, Unusable};

/// Where a table is.
pub(crate) struct Site<'a> {
    pub(crate) path: &'a Path,
    pub(crate) number: u64,
    pub(crate) family: FamilyId,
    pub(crate) level: Option<u32>,
}

/// A table, with its place in the tree.
pub(crate) struct Placed {
    pub(crate) table: Arc<Table>,
    pub(crate) label: Label,
    pub(crate) keys: f64,
}

pub(crate) struct Catalog {
    pub(crate) config: Config,
    /// Whether a gate keeps the tables that RocksDB closes to save file handles.
    pub(crate) gated: bool,
    /// Whether RocksDB does close them, under a finite `max_open_files`.
    pub(crate) tables_reopen: AtomicBool,
    /// Whether a database has opened with these options for writing.
    pub(crate) writable: AtomicBool,
    pub(crate) warnings: Warnings,
    pub(crate) false_positives: Arc<FalsePositives>,
    process: u32,
    books: Mutex<Books>,
}

impl Catalog {
    pub(crate) fn new(config: &Config, gated: bool) -> Arc<Self> {
        let (tables_reopen, writable, warnings, false_positives, books) = Default::default();
        let (config, process) = (config.clone(), std::process::id());
        Arc::new(Self {
            config,
            gated,
            tables_reopen,
            writable,
            warnings,
            false_positives,
            process,
            books,
        })
    }

    /// Whether this process is a forked child of the one that made the catalog.
    pub(crate) fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    /// Enters a table that RocksDB has just opened, and loads its filter if nobody has.
    pub(crate) fn open(
        self: &Arc<Self>,
        site: &Site<'_>,
        file: &TableFile,
        flaw: Option<Unusable>,
    ) -> TableHold {
        if self.reopens() && self.config.memory_limit.is_some() {
            let warning = "with install and a finite max_open_files, a lookup that reopens a table \
                           reads its whole filter; Db does not";
            self.warnings.set(Topic::Reopening, Some(warning));
        }
        let mut books = lock(&self.books);
        let hold = self.hold(&mut books, site, file.identity(), || Arc::new(TableSource::of(file)));
        books.name_family(site.family, &file.facts().family.text());
        // An old MANIFEST gives only a size, so the gate may have read another file of that size.
        let slots = books.keys_of(site.number, site.path).into_iter().map(|key| &books.slots[&key]);
        let rivals = slots.filter(|slot| {
            let fits = slot.listed.is_some_and(|listed| listed.admits(&file.identity()));
            fits && slot.family == Some(site.family) && slot.table.key != hold.key
        });
        let rivals = Vec::from_iter(rivals.map(|slot| slot.table.clone()));
        drop(books);
        rivals.iter().for_each(|table| self.distrust(table));
        if hold.is_worth_loading() {
            match flaw {
                Some(reason) => hold.fail(reason),
                None => hold.load(file, 0),
            }
            self.note_change(&hold);
        }
        hold
    }

    /// Enters a table that the MANIFEST lists, for the gate. This does no I/O: a filter that is not
    /// in memory yet is queued.
    pub(crate) fn list(
        self: &Arc<Self>,
        site: &Site<'_>,
        identity: TableIdentity,
        source: &Arc<TableSource>,
    ) -> TableHold {
        let mut books = lock(&self.books);
        let hold = self.hold(&mut books, site, identity, || source.clone());
        books.slots.entry(hold.key).and_modify(|slot| slot.listed = Some(identity));
        books.place(hold.key, |_| site.level);
        if hold.is_worth_loading() {
            books.queued.insert(hold.key);
        }
        hold
    }

    fn hold(
        self: &Arc<Self>,
        books: &mut Books,
        site: &Site<'_>,
        identity: TableIdentity,
        source: impl FnOnce() -> Arc<TableSource>,
    ) -> TableHold {
        let same = books.keys_of(site.number, site.path).into_iter().find(|key| {
            let slot = &books.slots[key];
            slot.family == Some(site.family) && slot.table.is_same_as(&identity)
        });
        let key = same.unwrap_or_else(|| {
            books.next_serial += 1;
            let key = TableKey { number: site.number, serial: books.next_serial };
            let files =
                (Some(source()), books.families.entry(site.family).or_default().access.clone());
            let name = (site.path.to_owned(), key, identity);
            books.enter(
                Arc::new(Table::new(name, files, &self.config, self.reopens())),
                site.family,
            );
            books.place(key, |_| site.level);
            key
        });
        let slot = books.slots.get_mut(&key).expect("it was just found or entered");
        slot.holds += 1;
        TableHold { table: slot.table.clone(), catalog: self.clone(), process: std::process::id() }
    }

    fn reopens(&self) -> bool {
        !self.gated && self.tables_reopen.load(Ordering::Relaxed)
    }

    /// Reads a table's filter, which may be a new sidecar.
    pub(crate) fn load(&self, table: &Table) {
        table.reload(0);
        self.note_change(table);
    }

    /// Loads the filter at one end of the queue, and returns whether there was one. It stays queued
    /// meanwhile, so an empty queue means that no load is under way.
    pub(crate) fn load_next(&self, end: fn(&BTreeSet<TableKey>) -> Option<&TableKey>) -> bool {
        let books = lock(&self.books);
        let Some(table) = end(&books.queued).map(|key| books.slots[key].table.clone()) else {
            return false;
        };
        drop(books);
        if table.is_worth_loading() || table.has_new_sidecar() {
            table.reload(0);
        }
        self.note_change(&table);
        lock(&self.books).queued.remove(&table.key);
        true
    }

    pub(crate) fn queue(&self, table: &Table) {
        let books = &mut *lock(&self.books);
        books.queued.extend(books.slots.contains_key(&table.key).then_some(table.key));
    }

    pub(crate) fn queued(&self) -> usize {
        lock(&self.books).queued.len()
    }

    /// The tables whose filters could not be read, or found no room.
    pub(crate) fn waiting(&self) -> Vec<Arc<Table>> {
        let books = lock(&self.books);
        books.waiting.iter().map(|key| books.slots[key].table.clone()).collect()
    }

    /// Stops using a filter that may rule out a key which the table holds.
    pub(crate) fn distrust(&self, table: &Table) {
        table.distrust();
        self.note_change(table);
    }

    /// For a balancing of the memory limit, which this therefore does not call for again. The caller
    /// must have the table log afterwards.
    pub(crate) fn resize(&self, table: &Table, step: usize) {
        table.resize(step);
        self.record_change(table);
    }

    fn note_change(&self, table: &Table) {
        self.disturb_limit();
        if self.record_change(table) {
            bell::GATES.ring();
        }
        table.log();
    }

    /// Returns whether the gate must catch up.
    fn record_change(&self, table: &Table) -> bool {
        let mut books = lock(&self.books);
        books.place(table.key, |level| level);
        let mut listed_in = None;
        if let Some(slot) = books.slots.get(&table.key) {
            listed_in = slot.family.filter(|_| slot.listed.is_some());
            if table.is_waiting() {
                books.waiting.insert(table.key);
            } else {
                books.waiting.remove(&table.key);
            }
        }
        if let Some(family) = listed_in {
            books.changed.entry(family).or_default().push(table.key.number);
        }
        listed_in.is_some()
    }

    fn disturb_limit(&self) {
        if self.config.memory_limit.as_ref().is_some_and(|limit| limit.disturb()) {
            bell::FILTERS.ring();
        }
    }

    pub(crate) fn has_changes(&self) -> bool {
        !lock(&self.books).changed.is_empty()
    }

    /// The numbers of the listed tables whose filters have changed since the last call.
    pub(crate) fn take_changes(&self) -> HashMap<FamilyId, Vec<u64>> {
        std::mem::take(&mut lock(&self.books).changed)
    }

    /// Records a table's column family, and its level if that is known.
    pub(crate) fn place(&self, path: &Path, number: u64, family: &str, level: Option<u32>) {
        let mut books = lock(&self.books);
        for key in books.keys_of(number, path) {
            books.place(key, |known| level.or(known));
            if let Some(id) = books.slots[&key].family {
                books.name_family(id, family);
            }
        }
    }

    /// Keeps a column family's files readable while none of its tables is open, until it is released.
    pub(crate) fn hold_family(&self, id: FamilyId, name: &str) {
        let mut books = lock(&self.books);
        let family = books.families.entry(id).or_default();
        (family.name, family.holds) = (name.into(), family.holds + 1);
    }

    pub(crate) fn release_family(&self, id: FamilyId) {
        let access = lock(&self.books).release_family(id);
        access.inspect(|access| access.revoke());
    }

    pub(crate) fn has_family(&self, id: FamilyId) -> bool {
        lock(&self.books).families.contains_key(&id)
    }

    /// For a column family that has been dropped.
    pub(crate) fn forget_family(&self, id: FamilyId, name: &str) {
        self.warnings.forget_family(name);
        let access = lock(&self.books).forget(id, name);
        access.inspect(|access| access.revoke());
    }

    pub(crate) fn tables(&self) -> Vec<Placed> {
        let books = lock(&self.books);
        let placed = books.slots.values().filter_map(|slot| {
            Some(Placed {
                table: slot.table.clone(),
                label: books.label(slot)?,
                keys: slot.held.keys,
            })
        });
        placed.collect()
    }

    /// Rises whenever a table comes, goes or moves.
    pub(crate) fn generation(&self) -> u64 {
        lock(&self.books).generation
    }

    /// The shape of each column family, as far as its open tables show it.
    pub(crate) fn trees(&self) -> HashMap<Arc<str>, Tree> {
        lock(&self.books).trees(|_| true)
    }

    pub(crate) fn tree(&self, family: &str) -> Tree {
        lock(&self.books).trees(|name| name == family).remove(family).unwrap_or_default()
    }

    pub(crate) fn note_flush(&self, family: String, keys: f64) {
        lock(&self.books).flush_keys.insert(family, keys);
    }

    /// The directories that have open tables.
    pub(crate) fn folders(&self) -> Vec<PathBuf> {
        lock(&self.books).folders.keys().cloned().collect()
    }

    /// Runs `work` on the file system of a table in `folder`, or with none on the local one.
    pub(crate) fn with_files_of<T>(
        &self,
        folder: &Path,
        mut work: impl FnMut(Files<'_>) -> T,
    ) -> T {
        let tables = self.tables().into_iter().map(|placed| placed.table);
        (tables.filter(|table| table.path.parent() == Some(folder)))
            .find_map(|table| table.with_files(&mut work))
            .unwrap_or_else(|| work(Files::Local))
    }

    pub(crate) fn take_closed(&self) -> HashMap<PathBuf, Vec<PathBuf>> {
        std::mem::take(&mut lock(&self.books).closed)
    }

    pub(crate) fn stats(&self) -> Stats {
        let books = lock(&self.books);
        let past = books.past_lookups.iter().map(|(label, &counts)| {
            (label.clone(), LevelStats { counts, ..LevelStats::default() })
        });
        let mut levels: BTreeMap<Label, LevelStats> = past.collect();
        let open =
            books.slots.values().filter_map(|slot| Some((books.label(slot)?, slot.table.clone())));
        let open: Vec<_> = open.collect();
        drop(books);
        let (mut ingested_bare, mut without_ranges) = (BTreeSet::new(), BTreeSet::new());
        for (label, table) in open {
            let wants_filter = self.config.of(&label.family).sizing_at(label.level).is_some();
            let stats = table.stats(label.level, wants_filter);
            if stats.unusable == Some(Unusable::Missing)
                && table.is_ingested()
                && stats.counts.tables_to_mend() > 0
            {
                ingested_bare.insert(label.family.clone());
            }
            if self.config.of(&label.family).range_bits.is_some() && table.lacks_ranges() {
                without_ranges.insert(label.family.clone());
            }
            let level = levels.entry(label).or_default();
            level.counts.add(&stats.counts);
            level.tables.push(stats);
        }

        let mut warnings = self.warnings.list();
        warnings.extend(ingested_bare.iter().map(|name| {
            format!(
                "column family {name:?} has an ingested table with no filter, which is read for every \
                 key in its range. Give SstFileWriter options that have been through install, or backfill"
            )
        }));
        without_ranges.retain(|name| !self.warnings.has(name, Topic::KeyOrder));
        warnings.extend(without_ranges.iter().map(|name| {
            format!(
                "column family {name:?} has tables with no range filter, which every scan in their \
                 range reads. Backfill gives them one"
            )
        }));
        let mut stats = Stats { warnings, ..Stats::default() };
        let mut families: BTreeMap<Arc<str>, ColumnFamilyStats> = BTreeMap::new();
        for (label, level) in levels {
            let family = families.entry(label.family).or_default();
            stats.total.add(&level.counts);
            family.counts.add(&level.counts);
            family.levels.push(LevelStats { level: label.level, ..level });
        }
        stats.column_families = families
            .into_iter()
            .map(|(name, family)| ColumnFamilyStats { name: name.to_string(), ..family })
            .collect();
        stats
    }
}

/// The shim's or the gate's hold on a table. When the last goes, so does the filter.
pub(crate) struct TableHold {
    table: Arc<Table>,
    pub(crate) catalog: Arc<Catalog>,
    process: u32,
}

impl TableHold {
    pub(crate) fn move_to(&self, level: u32) {
        lock(&self.catalog.books).place(self.key, |_| Some(level));
    }

    /// Whether this process is a forked child of the one that took the hold.
    pub(crate) fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }
}

impl Deref for TableHold {
    type Target = Arc<Table>;

    #[inline]
    fn deref(&self) -> &Arc<Table> {
        &self.table
    }
}

impl Drop for TableHold {
    fn drop(&mut self) {
        let mut books = lock(&self.catalog.books);
        let Some(slot) = books.slots.get_mut(&self.key) else { return };
        slot.holds -= 1;
        if slot.holds == 0 {
            let access = books.remove(self.key);
            drop(books);
            self.table.close();
            access.inspect(|access| access.revoke());
            self.catalog.disturb_limit();
        }
    }
}
