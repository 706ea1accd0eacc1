//! The catalog's records. Each change costs the same however many tables there are.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::access::FileAccess;
use super::table::{Table, TableKey};
use crate::budget::tree::{Held, Tree};
use crate::rocks::sys::TableIdentity;
use crate::stats::Counts;

/// The same for every table of one open column family.
pub(crate) type FamilyId = usize;

#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Label {
    pub(crate) family: Arc<str>,
    pub(crate) level: Option<u32>,
}

pub(super) struct Slot {
    pub(super) table: Arc<Table>,
    /// `None` once its column family has been dropped.
    pub(super) family: Option<FamilyId>,
    pub(super) level: Option<u32>,
    /// What it has added to its level's sum.
    pub(super) held: Held,
    pub(super) holds: usize,
    /// What the MANIFEST says of it, if the gate has it and so must hear when its filter changes.
    pub(super) listed: Option<TableIdentity>,
}

#[derive(Default)]
pub(super) struct Family {
    /// Empty until something tells it. An ingested table does not.
    pub(super) name: Arc<str>,
    pub(super) access: Arc<FileAccess>,
    /// Its tables, and the gate.
    pub(super) holds: usize,
    /// The number of tables in each level, and their sum.
    levels: BTreeMap<u32, (usize, Held)>,
}

#[derive(Default)]
pub(super) struct Books {
    pub(super) slots: BTreeMap<TableKey, Slot>,
    pub(super) next_serial: u64,
    pub(super) families: HashMap<FamilyId, Family>,
    /// The lookups of tables that have closed.
    pub(super) past_lookups: BTreeMap<Label, Counts>,
    /// The keys in each column family's last flush.
    pub(super) flush_keys: HashMap<String, f64>,
    /// How many tables each directory has.
    pub(super) folders: BTreeMap<PathBuf, usize>,
    /// The sidecars of each table that had any when it closed.
    pub(super) closed: HashMap<PathBuf, Vec<PathBuf>>,
    /// Tables whose filters are to be read, or are being read.
    pub(super) queued: BTreeSet<TableKey>,
    /// Tables whose filters could not be read, or found no room.
    pub(super) waiting: BTreeSet<TableKey>,
    /// The numbers of listed tables whose filters have changed since the gate last asked.
    pub(super) changed: HashMap<FamilyId, Vec<u64>>,
    /// Rises whenever a table comes, goes or moves.
    pub(super) generation: u64,
}

impl Books {
    /// The tables with this number and path.
    pub(super) fn keys_of(&self, number: u64, path: &Path) -> Vec<TableKey> {
        let [first, last] = [0, u64::MAX].map(|serial| TableKey { number, serial });
        let named = self.slots.range(first..=last).filter(|(_, slot)| slot.table.path == path);
        named.map(|(&key, _)| key).collect()
    }

    pub(super) fn enter(&mut self, table: Arc<Table>, family: FamilyId) {
        *self.folders.entry(folder_of(&table.path).to_owned()).or_default() += 1;
        self.families.entry(family).or_default().holds += 1;
        let (key, family) = (table.key, Some(family));
        let slot =
            Slot { table, family, level: None, held: Held::default(), holds: 0, listed: None };
        self.slots.insert(key, slot);
        self.generation += 1;
    }

    /// Returns what must now be revoked, if the table was the last hold on its column family.
    pub(super) fn remove(&mut self, key: TableKey) -> Option<Arc<FileAccess>> {
        let label = self.label(self.slots.get(&key)?);
        self.place(key, |_| None);
        let Slot { table, family, .. } = self.slots.remove(&key)?;
        self.queued.remove(&key);
        self.waiting.remove(&key);
        self.generation += 1;
        let folder = folder_of(&table.path);
        match self.folders.get_mut(folder) {
            Some(tables) if *tables > 1 => *tables -= 1,
            _ => drop(self.folders.remove(folder)),
        }
        let sidecars = Some(table.sidecar_files()).filter(|files| !files.is_empty());
        self.closed.extend(sidecars.map(|files| (table.path.clone(), files)));
        if let (Some(label), lookups) = (label, table.lookups())
            && lookups != Counts::default()
        {
            self.past_lookups.entry(label).or_default().add(&lookups);
        }
        self.release_family(family?)
    }

    /// Returns what must now be revoked, if that was the last hold.
    pub(super) fn release_family(&mut self, id: FamilyId) -> Option<Arc<FileAccess>> {
        let family = self.families.get_mut(&id)?;
        family.holds -= 1;
        if family.holds > 0 {
            return None;
        }
        self.changed.remove(&id);
        self.families.remove(&id).map(|family| family.access)
    }

    /// Gives a table the level that `level` makes of its present one, and brings the sums up to date.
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

    pub(super) fn name_family(&mut self, id: FamilyId, name: &str) {
        if let Some(family) = self.families.get_mut(&id).filter(|family| family.name.is_empty()) {
            family.name = name.into();
        }
    }

    /// `None` for a table whose column family has been dropped.
    pub(super) fn label(&self, slot: &Slot) -> Option<Label> {
        let family = self.families.get(&slot.family?)?;
        Some(Label { family: family.name.clone(), level: slot.level })
    }

    /// The shape of each column family that `wanted` picks, as far as its open tables show it.
    pub(super) fn trees(&self, wanted: impl Fn(&str) -> bool) -> HashMap<Arc<str>, Tree> {
        let mut trees: HashMap<Arc<str>, Tree> = HashMap::new();
        for family in self.families.values().filter(|family| wanted(&family.name)) {
            let tree = trees.entry(family.name.clone()).or_default();
            tree.flush_keys = self.flush_keys.get(&*family.name).copied().unwrap_or(0.0);
            family.levels.iter().for_each(|(&level, &(_, sum))| tree.add(level, sum));
        }
        trees
    }

    /// Takes a dropped column family out of the statistics. Its id may be used again at once.
    pub(super) fn forget(&mut self, id: FamilyId, name: &str) -> Option<Arc<FileAccess>> {
        self.past_lookups.retain(|label, _| *label.family != *name);
        self.flush_keys.remove(name);
        self.changed.remove(&id);
        let family = self.families.remove(&id)?;
        let orphans = self.slots.values_mut().filter(|slot| slot.family == Some(id));
        orphans.for_each(|slot| slot.family = None);
        Some(family.access)
    }
}

fn folder_of(table: &Path) -> &Path {
    table.parent().unwrap_or(table)
}
