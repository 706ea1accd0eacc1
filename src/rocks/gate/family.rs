//! Keeping one column family's mirror up to date.

use std::collections::HashMap;
use std::sync::Arc;

use super::index::{Span, TableIndex};
use super::memtable::MemtableSource;
use super::protocol::{Mirror, Version};
use super::version::{FamilyHandle, HeldVersion};
use crate::rocks::sys::lock;
use crate::rocks::tables::catalog::{Registry, Site, TableRef};
use crate::rocks::tables::table::Label;

pub(super) type FamilyMirror = Mirror<Arc<TableIndex>>;

pub(super) struct Family {
    pub(super) name: String,
    /// The address of the C handle that reads name it by.
    pub(super) key: usize,
    pub(super) handle: FamilyHandle,
    /// Or why the gate does not serve this column family.
    memtables: Result<Arc<MemtableSource>, String>,
    pub(super) mirror: Option<Arc<FamilyMirror>>,
    /// The version and the registry's generation that `mirror` was made from.
    seen: Option<(u64, u64)>,
    /// The last index, with its version's number for its tables and the registry's generation.
    index: Option<((u64, u64), Arc<TableIndex>)>,
    /// Keeps every live table's filter, also while RocksDB has the table closed.
    tables: HashMap<u64, TableRef>,
}

impl Family {
    pub(super) fn new(
        name: String,
        key: usize,
        handle: FamilyHandle,
        memtables: Result<Arc<MemtableSource>, String>,
    ) -> Self {
        Self {
            name,
            key,
            handle,
            memtables,
            mirror: None,
            seen: None,
            index: None,
            tables: HashMap::new(),
        }
    }

    pub(super) fn why_ungated(&self) -> Option<&str> {
        match (&self.memtables, &self.mirror) {
            (Err(reason), _) => Some(reason),
            (Ok(_), None) => Some(
                "thousands of its tables overlap, or it has a memtable that Skipstone did not make",
            ),
            (Ok(_), Some(_)) => None,
        }
    }

    /// Returns whether the mirror was replaced.
    ///
    /// # Safety
    /// The handle must be alive, and this thread must not hold RocksDB's mutex.
    pub(super) unsafe fn catch_up(&mut self, registry: &Arc<Registry>) -> bool {
        let Ok(memtables) = self.memtables.clone() else { return false };
        let generation = registry.generation();
        // SAFETY: the caller vouches for the handle and the mutex.
        let version = unsafe {
            if self.seen == Some((self.handle.live_version_number(), generation)) {
                return false;
            }
            HeldVersion::latest(self.handle)
        };
        memtables.resize(version.write_buffer_size());
        self.mirror =
            Mirror::capture(&version, |version| self.index_of(version, registry, generation))
                .map(Arc::new);
        self.seen = Some((version.number(), generation));
        true
    }

    fn index_of(
        &mut self,
        version: &HeldVersion,
        registry: &Arc<Registry>,
        generation: u64,
    ) -> Option<Arc<TableIndex>> {
        let stamp = (version.tables_number(), generation);
        if let Some((_, index)) = self.index.as_ref().filter(|(made_for, _)| *made_for == stamp) {
            return Some(index.clone());
        }
        let mut known = std::mem::take(&mut self.tables);
        let mut spans = Vec::new();
        for listed in version.tables() {
            let level = listed.level.try_into().ok();
            let table = known.remove(&listed.number).unwrap_or_else(|| {
                let path = version.path_of(&listed);
                registry
                    .table(&Site { path: &path, number: listed.number, level, family: 0 }, || {
                        version.open(&path)
                    })
            });
            if table.is_worth_reloading() {
                table.load(version.open(&table.path).as_deref().map_err(Clone::clone));
            }
            *lock(&table.label) = Label { family: self.name.clone(), level };
            // Range tombstones only hide keys, so they cannot turn an "absent" into anything else.
            if !table.is_keyless() {
                spans.push(Span {
                    smallest: listed.smallest.get(),
                    largest: listed.largest.get(),
                    table: Arc::clone(&table),
                });
            }
            self.tables.insert(listed.number, table);
        }
        self.index = TableIndex::new(spans, version.order()).map(|index| (stamp, Arc::new(index)));
        self.index.as_ref().map(|(_, index)| index.clone())
    }
}
