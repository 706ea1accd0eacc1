//! The data that the catalog's lock guards: the live tables, and totals for each column family and
//! level. The totals are updated as tables change, so that no change has to visit every table.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use skipstone_core::budget::limit::MemoryLimit;
use skipstone_core::budget::tree::{Held, Tree};
use skipstone_core::stats::Counts;

use super::access::FileAccess;
use super::directory::Directory;
use super::filter_state::Residency;
use super::table::{Table, TableKey};
use super::traffic::Traffic;
use crate::host::{TableIdentity, TableSource};
use crate::sync::lock;

/// Identifies an open column family. The table shim and the gate both know it.
pub type FamilyId = usize;

/// The column family and level under which a table appears in the statistics.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label {
    pub family: Arc<str>,
    pub level: Option<u32>,
}

/// The catalog's record of one live table.
pub(super) struct Slot {
    pub(super) table: Arc<Table>,
    /// `None` once its column family has been dropped.
    pub(super) family: Option<FamilyId>,
    pub(super) level: Option<u32>,
    /// The keys and filter bits that this table has added to its level's total.
    pub(super) held: Held,
    /// How many holds there are on the table. It is removed with the last one.
    pub(super) holds: u32,
    /// Set if the gate uses the table. The gate must then be told whenever the table's filter changes.
    pub(super) listed: Option<Listing>,
}

/// What the MANIFEST identifies a table by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Listing {
    Size,
    SizeAndUniqueId,
}

impl Slot {
    /// Whether a file with this identity agrees with what the MANIFEST says of the table.
    pub(super) fn is_listed_as(&self, found: &TableIdentity) -> bool {
        // The table's identity agrees with the MANIFEST's, and may have more parts.
        let known = lock(&self.table.state).identity;
        self.listed.is_some_and(|listing| {
            known.file_bytes == found.file_bytes
                && (listing == Listing::Size || known.unique_id == found.unique_id)
        })
    }
}

/// The catalog's record of one open column family.
#[derive(Default)]
pub(super) struct FamilyTables {
    /// Empty until the gate, an event or a table's properties give the name. The properties of an
    /// ingested table do not.
    pub(super) name: Arc<str>,
    pub(super) access: Arc<FileAccess>,
    pub(super) source: Option<Arc<dyn TableSource>>,
    /// The directories in which it has had tables.
    pub(super) folders: BTreeMap<PathBuf, Weak<Directory>>,
    /// One for each of this column family's live tables, and one for its gate. File access is
    /// revoked when this reaches zero.
    pub(super) holds: usize,
    /// Whether a gate has held it.
    pub(super) is_gated: bool,
    /// For each level, the number of tables and their total keys and filter bits.
    levels: BTreeMap<u32, (usize, Held)>,
}

impl FamilyTables {
    /// Records the directory of a table, and returns what the tables in it share.
    pub(super) fn directory_of(
        &mut self,
        table: &Path,
        limit: &Arc<OnceLock<MemoryLimit>>,
    ) -> Arc<Directory> {
        let path = table.parent().unwrap_or(Path::new("")).to_owned();
        let known = self.folders.entry(path.clone()).or_default();
        known.upgrade().unwrap_or_else(|| {
            let new =
                Arc::new(Directory { path, access: self.access.clone(), limit: limit.clone() });
            *known = Arc::downgrade(&new);
            new
        })
    }
}

#[derive(Default)]
pub(super) struct CatalogState {
    /// The slots are boxed because keys arrive in order, which leaves the tree's nodes half empty.
    pub(super) slots: BTreeMap<TableKey, Box<Slot>>,
    pub(super) families: HashMap<FamilyId, FamilyTables>,
    /// The column families that have each name. Without a gate, several databases may share the catalog.
    by_name: HashMap<Arc<str>, Vec<FamilyId>>,
    /// The lookup counts of tables that have closed, which stay in the statistics.
    pub(super) past_lookups: BTreeMap<Label, Counts>,
    /// The keys in each column family's last flush.
    pub(super) flush_keys: HashMap<String, f64>,
    /// Tables whose filters are to be read, or are being read.
    pub(super) queued: BTreeSet<TableKey>,
    /// Tables whose filters could not be read or did not fit in memory, and may be tried again.
    pub(super) waiting: BTreeSet<TableKey>,
    /// The file numbers of the gate's tables whose filters have changed since the gate last asked.
    pub(super) changed: HashMap<FamilyId, Vec<u64>>,
    /// The bytes that permanent filters have taken of the allowance for them.
    pub(super) allowance_used: u64,
    /// How many tables have on-demand filters, in memory or not.
    pub(super) on_demand_tables: usize,
    /// The recent misses of each table that has an on-demand filter in memory, or is under a memory limit.
    pub(super) traffic: BTreeMap<TableKey, Traffic>,
    /// Replaces the usual time between two counts of those misses.
    pub(super) traffic_period: Option<Duration>,
    /// Whether a gate has held any column family.
    pub(super) has_gate: bool,
    /// Incremented whenever a table is added, is removed or changes level, and when a column family opens.
    pub(super) generation: u64,
}

impl CatalogState {
    /// The tables with this number and path.
    pub(super) fn keys_of(&self, number: u64, path: &Path) -> Vec<TableKey> {
        let [first, last] = [0, u64::MAX].map(|serial| TableKey { number, serial });
        // RocksDB lists a table as `.sst` even if it opens it as `.ldb`.
        let is_named =
            |slot: &Slot| slot.table.path().with_extension("") == path.with_extension("");
        let named = self.slots.range(first..=last).filter(|(_, slot)| is_named(slot));
        named.map(|(&key, _)| key).collect()
    }

    pub(super) fn insert(&mut self, table: Arc<Table>, family: FamilyId) {
        self.family(family).holds += 1;
        let (key, family) = (table.key, Some(family));
        let slot =
            Slot { table, family, level: None, held: Held::default(), holds: 0, listed: None };
        self.slots.insert(key, Box::new(slot));
        self.generation += 1;
    }

    /// Removes a table. If nothing else refers to its column family, returns that column family's
    /// file access, which the caller must revoke after releasing the catalog's lock.
    pub(super) fn remove(&mut self, key: TableKey) -> Option<Arc<FileAccess>> {
        let label = self.label(self.slots.get(&key)?);
        self.place(key, |_| None);
        let Slot { table, family, .. } = *self.slots.remove(&key)?;
        self.queued.remove(&key);
        self.waiting.remove(&key);
        self.traffic.remove(&key);
        match lock(&table.state).residency {
            Residency::Undecided => {}
            Residency::Permanent { allowance } => self.allowance_used -= u64::from(allowance),
            Residency::OnDemand { .. } => self.on_demand_tables -= 1,
        }
        self.generation += 1;
        // A read through a dropped column family's handle may have opened the table after the gate let go.
        let is_dropped = self.has_gate && !self.families.get(&family?)?.is_gated;
        if let (Some(label), lookups) = (label.filter(|_| !is_dropped), table.lookups())
            && lookups != Counts::default()
        {
            self.past_lookups.entry(label).or_default().add(&lookups);
        }
        self.release_family(family?)
    }

    /// Drops one reference to a column family. If it was the last, returns the column family's file
    /// access, which the caller must revoke after releasing the catalog's lock.
    pub(super) fn release_family(&mut self, id: FamilyId) -> Option<Arc<FileAccess>> {
        let family = self.families.get_mut(&id)?;
        family.holds -= 1;
        if family.holds > 0 {
            return None;
        }
        self.changed.remove(&id);
        self.remove_family(id).map(|family| family.access)
    }

    /// Enters the column family, with no name, if it is new.
    pub(super) fn family(&mut self, id: FamilyId) -> &mut FamilyTables {
        self.families.entry(id).or_insert_with(|| {
            self.by_name.entry(Arc::default()).or_default().push(id);
            FamilyTables::default()
        })
    }

    fn remove_family(&mut self, id: FamilyId) -> Option<FamilyTables> {
        let family = self.families.remove(&id)?;
        let ids = self.by_name.get_mut(&family.name)?;
        ids.retain(|&other| other != id);
        if ids.is_empty() {
            self.by_name.remove(&family.name);
        }
        Some(family)
    }

    /// Sets a table's level to `level(current level)`, and updates the totals of both levels.
    pub(super) fn place(&mut self, key: TableKey, level: impl FnOnce(Option<u32>) -> Option<u32>) {
        let Some(slot) = self.slots.get_mut(&key) else { return };
        let Some(family) = slot.family.and_then(|id| self.families.get_mut(&id)) else { return };
        if let Some(old) = slot.level {
            match family.levels.get_mut(&old) {
                Some((tables, sum)) if *tables > 1 => {
                    *tables -= 1;
                    (sum.keys, sum.bits) = (sum.keys - slot.held.keys, sum.bits - slot.held.bits);
                }
                _ => drop(family.levels.remove(&old)),
            }
        }
        let new = level(slot.level);
        self.generation += u64::from(new != slot.level);
        (slot.level, slot.held) = (new, slot.table.held());
        if let Some(new) = new {
            let (tables, sum) = family.levels.entry(new).or_default();
            *tables += 1;
            (sum.keys, sum.bits) = (sum.keys + slot.held.keys, sum.bits + slot.held.bits);
        }
    }

    /// Names a column family that has no name yet.
    pub(super) fn name_family(&mut self, id: FamilyId, name: &str) {
        if self.families.get(&id).is_some_and(|family| family.name.is_empty()) {
            self.rename_family(id, name);
        }
    }

    pub(super) fn rename_family(&mut self, id: FamilyId, name: &str) {
        let Some(mut family) = self.remove_family(id) else { return };
        family.name = name.into();
        self.by_name.entry(family.name.clone()).or_default().push(id);
        self.families.insert(id, family);
    }

    /// `None` for a table whose column family has been dropped.
    pub(super) fn label(&self, slot: &Slot) -> Option<Label> {
        let family = self.families.get(&slot.family?)?;
        Some(Label { family: family.name.clone(), level: slot.level })
    }

    /// The keys and filter bits at each level of the column families with this name. Only tables in the
    /// catalog are counted.
    pub(super) fn tree(&self, name: &str) -> Tree {
        let mut tree = Tree::default();
        tree.flush_keys = self.flush_keys.get(name).copied().unwrap_or(0.0);
        for id in self.by_name.get(name).into_iter().flatten() {
            self.families[id].levels.iter().for_each(|(&level, &(_, sum))| tree.add(level, sum));
        }
        tree
    }

    pub(super) fn trees(&self) -> HashMap<Arc<str>, Tree> {
        self.by_name.keys().map(|name| (name.clone(), self.tree(name))).collect()
    }

    /// Takes a dropped column family out of the statistics, and returns its file access for the
    /// caller to revoke. RocksDB may give its id to a new column family at once. If all are
    /// `of_one_database`, another takes over its directories, which may have sidecars to remove.
    pub(super) fn forget(
        &mut self,
        id: FamilyId,
        name: &str,
        of_one_database: bool,
    ) -> Option<Arc<FileAccess>> {
        self.past_lookups.retain(|label, _| *label.family != *name);
        self.flush_keys.remove(name);
        self.changed.remove(&id);
        let family = self.remove_family(id)?;
        if let Some(other) = self.families.values_mut().next().filter(|_| of_one_database) {
            family.folders.into_keys().for_each(|path| _ = other.folders.entry(path).or_default());
        }
        let orphans = self.slots.values_mut().filter(|slot| slot.family == Some(id));
        orphans.for_each(|slot| slot.family = None);
        Some(family.access)
    }
}
