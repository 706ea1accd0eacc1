//! What keeps a table in the catalog: a reader that RocksDB has open, or the gate's list of live tables.
//! When the last hold on a table goes, so does its filter.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use skipstone_core::stats::Unusable;

use super::directory::FileName;
use super::state::{CatalogState, Listing};
use super::table::{Table, TableKey, TableLocation};
use super::warnings::Topic;
use super::{Catalog, Site};
use crate::host::{TableFile, TableIdentity, TableOptions, TableSource};
use crate::sync::lock;

/// The shim's hold on a table.
pub struct TableHold {
    table: Arc<Table>,
    pub catalog: Arc<Catalog>,
    process: u32,
}

impl TableHold {
    /// Whether this process is a forked child of the one that took the hold.
    pub fn is_inherited(&self) -> bool {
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
        lock(&self.state).readers -= 1;
        if !self.catalog.release(&self.table) {
            self.catalog.release_if_unused(&self.table);
        }
    }
}

/// The gate's holds on one column family's live tables. They keep the filters in memory even while RocksDB
/// has the tables closed.
pub struct ListedTables {
    catalog: Arc<Catalog>,
    /// Sorted by file number.
    tables: Vec<Arc<Table>>,
}

impl ListedTables {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        Self { catalog, tables: Vec::new() }
    }

    /// Where the table with this file number is, or else where it belongs.
    fn find(&self, number: u64) -> Result<usize, usize> {
        self.tables.binary_search_by_key(&number, |table| table.key.number)
    }

    /// Holds a table that the MANIFEST lists, unless it is held already.
    pub fn add(
        &mut self,
        site: &Site<'_>,
        identity: TableIdentity,
        source: &Arc<dyn TableSource>,
    ) -> Arc<Table> {
        let place = self.find(site.number).unwrap_or_else(|place| {
            self.tables.insert(place, self.catalog.list(site, identity, source));
            place
        });
        self.tables[place].clone()
    }

    pub fn move_to(&self, number: u64, level: u32) {
        if let Ok(place) = self.find(number) {
            lock(&self.catalog.state).place(self.tables[place].key, |_| Some(level));
        }
    }

    pub fn remove(&mut self, numbers: &[u64]) {
        let places = BTreeSet::from_iter(numbers.iter().filter_map(|&it| self.find(it).ok()));
        let Some(&first) = places.first() else { return };
        let mut next_place = first..;
        let is_gone = |_: &mut _| next_place.next().is_some_and(|place| places.contains(&place));
        self.tables.extract_if(first.., is_gone).for_each(|table| _ = self.catalog.release(&table));
    }
}

impl Drop for ListedTables {
    fn drop(&mut self) {
        self.tables.iter().for_each(|table| _ = self.catalog.release(table));
    }
}

impl Catalog {
    /// Enters a table that RocksDB has just opened, and loads its filter if nobody has and the table is not
    /// to stay cold.
    pub fn open(
        self: &Arc<Self>,
        site: &Site<'_>,
        file: &dyn TableFile,
        problem: Option<Unusable>,
        pins_filter: bool,
    ) -> TableHold {
        if self.reopens() && self.limit().is_some() {
            let warning = "with install and a finite max_open_files, a lookup that reopens a table \
                           reads its whole filter; Db does not";
            self.warnings.set(Topic::Reopening, Some(warning));
        }
        let mut state = lock(&self.state);
        let table = self.hold(&mut state, site, file.properties().identity, file.source());
        let hold = TableHold { table, catalog: self.clone(), process: std::process::id() };
        let mut table = lock(&hold.state);
        (table.readers, table.reader_pins) = (table.readers + 1, pins_filter);
        drop(table);
        state.name_family(site.family, &file.properties().column_family);
        // An old MANIFEST gives only a size, so the gate may have read another file of that size.
        let slots = state.keys_of(site.number, site.path).into_iter().map(|key| &state.slots[&key]);
        let rivals = slots.filter(|slot| {
            slot.family == Some(site.family)
                && slot.table.key != hold.key
                && slot.is_listed_as(&file.properties().identity)
        });
        let rivals = Vec::from_iter(rivals.map(|slot| slot.table.clone()));
        drop(state);
        rivals.iter().for_each(|table| self.distrust(table));
        self.decide_residency(&hold, file);
        if hold.is_worth_loading() || hold.is_cold_and_unopened() {
            match problem {
                Some(reason) => hold.fail(reason),
                None => hold.load(file, 0),
            }
            self.note_change(&hold);
        }
        hold
    }

    /// Enters a table that the MANIFEST lists, for the gate. This does no I/O: a filter that is not
    /// in memory yet is queued, unless the table is to stay cold.
    fn list(
        &self,
        site: &Site<'_>,
        identity: TableIdentity,
        source: &Arc<dyn TableSource>,
    ) -> Arc<Table> {
        let mut state = lock(&self.state);
        let hold = self.hold(&mut state, site, identity, source);
        let has_id = identity.unique_id != [0; 2];
        let listing = if has_id { Listing::SizeAndUniqueId } else { Listing::Size };
        state.slots.entry(hold.key).and_modify(|slot| slot.listed = Some(listing));
        state.place(hold.key, |_| site.level);
        if !self.leave_unopened(&mut state, &hold) && hold.is_worth_loading() {
            state.queued.insert(hold.key);
        }
        hold
    }

    /// Takes one more hold on a table, and enters it if it is new.
    fn hold(
        &self,
        state: &mut CatalogState,
        site: &Site<'_>,
        identity: TableIdentity,
        source: &Arc<dyn TableSource>,
    ) -> Arc<Table> {
        let same = state.keys_of(site.number, site.path).into_iter().find(|key| {
            let slot = &state.slots[key];
            slot.family == Some(site.family) && slot.table.is_same_as(&identity)
        });
        let key = same.unwrap_or_else(|| {
            static NEXT_SERIAL: AtomicU64 = AtomicU64::new(1);
            let serial = NEXT_SERIAL.fetch_add(1, Ordering::Relaxed);
            let key = TableKey { number: site.number, serial };
            let family = state.family(site.family);
            // Each reader comes with a source of its own, which takes more memory than the table's entry.
            let shared = family.source.get_or_insert_with(|| source.clone());
            let source =
                if are_alike(shared.options(), source.options()) { shared } else { source };
            let source = source.clone();
            let directory = family.directory_of(site.path, &self.limit);
            let name = FileName::of(site.path, site.number);
            let file = TableLocation { directory, name, identity, source };
            state.insert(
                Arc::new(Table::new(key, file, &self.settings, self.reopens())),
                site.family,
            );
            state.place(key, |_| site.level);
            key
        });
        let slot = state.slots.get_mut(&key).expect("it was just found or entered");
        slot.holds += 1;
        slot.table.clone()
    }

    /// Ends one hold on a table. Returns whether it was the last.
    fn release(&self, table: &Table) -> bool {
        let mut state = lock(&self.state);
        let Some(slot) = state.slots.get_mut(&table.key) else { return true };
        slot.holds -= 1;
        if slot.holds > 0 {
            return false;
        }
        let access = state.remove(table.key);
        drop(state);
        table.close();
        access.inspect(|access| access.revoke());
        self.request_balancing();
        true
    }
}

/// Whether two sources of one column family would treat a table the same. `SetOptions` can change that.
fn are_alike(first: &TableOptions, second: &TableOptions) -> bool {
    let summary = |options: &TableOptions| {
        let TableOptions { block_cache, cache_filters, filters_for_hits, has_policy, extractor } =
            options;
        let cache = block_cache.as_ref().map(|cache| cache.id());
        let extractor = extractor.as_ref().map(|extractor| extractor.name.clone());
        (cache, extractor, [*cache_filters, *filters_for_hits, *has_policy])
    };
    summary(first) == summary(second)
}
