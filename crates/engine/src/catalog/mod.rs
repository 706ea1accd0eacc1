//! The live tables of one installation. Every change to a table's filter goes through here, so that
//! the sums, the gate and the memory limit hear of it.

pub(crate) mod access;
pub(crate) mod cache_charge;
mod cached_copy;
mod directory;
pub(crate) mod false_positives;
pub(crate) mod filter_state;
pub mod holds;
mod loading;
mod missing_filters;
mod option_warnings;
mod reservation;
mod residency;
pub(crate) mod resizing;
mod state;
mod stats;
pub mod table;
mod traffic;
mod traffic_review;
pub mod warnings;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use self::access::FileAccess;
use self::false_positives::FalsePositives;
use self::state::CatalogState;
pub use self::state::{FamilyId, Label};
use self::table::{Table, TableKey};
use self::traffic::Traffic;
use self::warnings::Warnings;
use crate::host::TableSource;
use crate::sync::{catch_panic, lock};
use crate::waker;
use skipstone_core::budget::limit::MemoryLimit;
use skipstone_core::budget::tree::Tree;
use skipstone_core::settings::Settings;
use skipstone_core::stats::Unusable;

/// Where a table is.
pub struct Site<'a> {
    pub path: &'a Path,
    pub number: u64,
    pub family: FamilyId,
    pub level: Option<u32>,
}

/// A table, with its place in the tree.
pub struct Placed {
    pub table: Arc<Table>,
    pub label: Label,
    pub keys: f64,
    /// Its recent misses in a period, if they have been counted.
    pub misses: Option<f64>,
}

pub struct Catalog {
    pub settings: Settings,
    /// Whether a gate keeps the tables that RocksDB closes to save file handles.
    pub gated: bool,
    /// Whether RocksDB does close them, under a finite `max_open_files`.
    pub tables_reopen: AtomicBool,
    /// Whether a database has opened with these options for writing.
    pub writable: AtomicBool,
    /// The directory of a gated database, once it has opened.
    pub database: OnceLock<PathBuf>,
    pub warnings: Warnings,
    pub false_positives: Arc<FalsePositives>,
    /// The setting's memory limit, or else one that was set while the database ran.
    limit: Arc<OnceLock<MemoryLimit>>,
    process: u32,
    state: Mutex<CatalogState>,
}

impl Catalog {
    pub fn new(settings: &Settings, gated: bool) -> Arc<Self> {
        let (tables_reopen, writable, warnings, false_positives, state) = Default::default();
        let (settings, process) = (settings.clone(), std::process::id());
        Arc::new(Self {
            limit: Arc::new(settings.memory_limit.clone().map(OnceLock::from).unwrap_or_default()),
            settings,
            gated,
            tables_reopen,
            writable,
            database: OnceLock::new(),
            warnings,
            false_positives,
            process,
            state,
        })
    }

    pub fn limit(&self) -> Option<&MemoryLimit> {
        self.limit.get()
    }

    /// The memory limit. If there is none yet, `new` makes it, and the filters come under it.
    pub fn limit_or(&self, new: impl FnOnce() -> MemoryLimit) -> &MemoryLimit {
        let had_one = self.limit().is_some();
        let limit = self.limit.get_or_init(new);
        if !had_one {
            let tables =
                Vec::from_iter(lock(&self.state).slots.values().map(|slot| slot.table.clone()));
            for table in tables {
                table.come_under(limit);
                self.record_change(&table);
            }
        }
        limit
    }

    /// Whether this process is a forked child of the one that made the catalog.
    pub fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    fn reopens(&self) -> bool {
        !self.gated && self.tables_reopen.load(Ordering::Relaxed)
    }

    /// Reads a table's filter, which may be a new sidecar.
    pub fn load(&self, table: &Table) {
        self.reload(table);
        self.note_change(table);
    }

    fn reload(&self, table: &Table) {
        table.reload_after(0, |file| self.decide_residency(table, file));
    }

    /// Loads the filter at one end of the queue, and returns whether there was one. It stays queued
    /// meanwhile, so an empty queue means that no load is under way.
    pub fn load_next(&self, end: fn(&BTreeSet<TableKey>) -> Option<&TableKey>) -> bool {
        let mut state = lock(&self.state);
        let Some(table) = end(&state.queued).map(|key| state.slots[key].table.clone()) else {
            return false;
        };
        if self.leave_unopened(&mut state, &table) {
            return state.queued.remove(&table.key);
        }
        drop(state);
        let load =
            || (table.is_worth_loading() || table.has_new_sidecar()).then(|| self.reload(&table));
        if catch_panic(None, || Some(load())).is_none() {
            table.fail(Unusable::Unreadable("a panic stopped its load".to_owned()));
        }
        self.note_change(&table);
        lock(&self.state).queued.remove(&table.key);
        true
    }

    pub fn queue(&self, table: &Table) {
        let state = &mut *lock(&self.state);
        state.queued.extend(state.slots.contains_key(&table.key).then_some(table.key));
    }

    pub fn queued(&self) -> usize {
        lock(&self.state).queued.len()
    }

    /// The tables whose filters could not be read, or found no room.
    pub fn waiting(&self) -> Vec<Arc<Table>> {
        let state = lock(&self.state);
        state.waiting.iter().map(|key| state.slots[key].table.clone()).collect()
    }

    /// Stops using a filter that may rule out a key which the table holds.
    pub fn distrust(&self, table: &Table) {
        table.distrust();
        self.note_change(table);
    }

    /// For a balancing of the memory limit, which this therefore does not call for again. The caller
    /// must have the table log afterwards.
    pub fn resize(&self, table: &Table, step: usize) {
        table.resize(step);
        self.record_change(table);
    }

    /// Gives up filters, until the block caches have room for the rest. On-demand ones go first, as
    /// their readers can turn to the cache, and the oldest tables' first among those.
    pub fn fit_caches(&self) {
        let mut tables = Vec::from_iter(self.tables().into_iter().map(|placed| placed.table));
        tables.sort_by_cached_key(|table| !table.is_on_demand());
        tables
            .into_iter()
            .filter(|table| table.evict_if_overdrawn())
            .for_each(|table| self.note_change(&table));
    }

    fn note_change(&self, table: &Table) {
        self.request_balancing();
        if self.record_change(table) {
            waker::GATES.wake();
        }
        table.log();
    }

    /// Returns whether the gate must catch up.
    fn record_change(&self, table: &Table) -> bool {
        let mut state = lock(&self.state);
        state.place(table.key, |level| level);
        table.restart_countdown();
        let mut listed_in = None;
        if let Some(slot) = state.slots.get(&table.key) {
            listed_in = slot.family.filter(|_| slot.listed.is_some());
            if table.is_waiting() {
                state.waiting.insert(table.key);
            } else {
                state.waiting.remove(&table.key);
            }
            if table.limit().is_some() || (table.is_on_demand() && table.filter.load().is_some()) {
                state
                    .traffic
                    .entry(table.key)
                    .or_insert_with(|| Traffic::starting_at(table.misses()));
            } else {
                state.traffic.remove(&table.key);
            }
        }
        if let Some(family) = listed_in {
            state.changed.entry(family).or_default().push(table.key.number);
        }
        listed_in.is_some()
    }

    fn request_balancing(&self) {
        if self.limit().is_some_and(|limit| limit.request_balancing()) {
            waker::FILTERS.wake();
        }
    }

    pub fn has_changes(&self) -> bool {
        !lock(&self.state).changed.is_empty()
    }

    /// The numbers of the listed tables whose filters have changed since the last call.
    pub fn take_changes(&self) -> HashMap<FamilyId, Vec<u64>> {
        std::mem::take(&mut lock(&self.state).changed)
    }

    /// Records a table's column family, and its level if that is known.
    pub fn place(&self, path: &Path, number: u64, family: &str, level: Option<u32>) {
        let mut state = lock(&self.state);
        for key in state.keys_of(number, path) {
            state.place(key, |known| level.or(known));
            if let Some(id) = state.slots[&key].family {
                state.name_family(id, family);
            }
        }
    }

    /// Keeps a column family's files readable while none of its tables is open, until it is released.
    pub fn hold_family(
        &self,
        id: FamilyId,
        name: &str,
        source: &Arc<dyn TableSource>,
    ) -> Arc<FileAccess> {
        let mut state = lock(&self.state);
        let family = state.family(id);
        family.source = Some(source.clone());
        family.holds += 1;
        family.is_gated = true;
        let access = family.access.clone();
        state.has_gate = true;
        // A search for dead sidecars that ran during the open had no source to read with.
        state.generation += 1;
        // An imported table has the name of the column family that wrote it.
        state.rename_family(id, name);
        access
    }

    /// `held` is what [`hold_family`](Self::hold_family) returned. A column family that has been forgotten
    /// since needs no release.
    pub fn release_family(&self, id: FamilyId, held: &Arc<FileAccess>) {
        let mut state = lock(&self.state);
        let is_same = state.families.get(&id).is_some_and(|it| Arc::ptr_eq(&it.access, held));
        let access = is_same.then(|| state.release_family(id)).flatten();
        drop(state);
        access.inspect(|access| access.revoke());
    }

    pub fn has_family(&self, id: FamilyId) -> bool {
        lock(&self.state).families.contains_key(&id)
    }

    /// For a column family that has been dropped.
    pub fn forget_family(&self, id: FamilyId, name: &str) {
        self.warnings.forget_family(name);
        let access = lock(&self.state).forget(id, name, self.gated);
        access.inspect(|access| access.revoke());
    }

    pub fn tables(&self) -> Vec<Placed> {
        let state = lock(&self.state);
        let placed = state.slots.values().filter_map(|slot| {
            Some(Placed {
                table: slot.table.clone(),
                label: state.label(slot)?,
                keys: slot.held.keys,
                misses: state.traffic.get(&slot.table.key).and_then(|traffic| traffic.weight),
            })
        });
        placed.collect()
    }

    /// Rises whenever a table comes, goes or moves, a new table gets a sidecar, or a column family opens.
    pub fn generation(&self) -> u64 {
        lock(&self.state).generation
    }

    /// The shape of each column family, as far as its open tables show it.
    pub fn trees(&self) -> HashMap<Arc<str>, Tree> {
        lock(&self.state).trees()
    }

    pub fn tree(&self, family: &str) -> Tree {
        lock(&self.state).tree(family)
    }

    pub fn note_flush(&self, family: String, keys: f64) {
        lock(&self.state).flush_keys.insert(family, keys);
    }

    /// A table whose job is cancelled is deleted without ever entering the catalog.
    pub fn note_new_sidecar(&self) {
        lock(&self.state).generation += 1;
    }

    /// The directories in which the open column families have had tables, and the database's own.
    pub fn folders(&self) -> BTreeSet<PathBuf> {
        let state = lock(&self.state);
        state
            .families
            .values()
            .flat_map(|family| family.folders.keys())
            .chain(self.database.get())
            .cloned()
            .collect()
    }

    /// Runs `work` with a source that can open the tables in `folder`. `None` if the database has closed.
    pub fn with_source_in<T>(
        &self,
        folder: &Path,
        work: impl FnOnce(&dyn TableSource) -> T,
    ) -> Option<T> {
        let state = lock(&self.state);
        // All of a gated installation's column families belong to one database, and share its `Env`.
        let family = state
            .families
            .values()
            .find(|family| self.gated || family.folders.contains_key(folder))?;
        let (access, source) = (family.access.clone(), Arc::downgrade(family.source.as_ref()?));
        drop(state);
        access.run(|| Some(work(&*source.upgrade()?))).flatten()
    }
}
