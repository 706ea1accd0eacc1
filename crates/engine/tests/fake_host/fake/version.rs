//! Memtables, SuperVersions, and the `Host` through which the engine sees them.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use skipstone_core::filter::hash::KeyHash;
use skipstone_engine::host::{
    Answered, ColumnFamily, FamilyInfo, FamilyOptions, Host, Order, PrefixExtractor, TableSource,
    Version, VersionTable,
};
use skipstone_engine::memtable::MemtableFilter;
use skipstone_engine::sync::lock;

use super::Key;
use super::hook::Hook;
use super::table::{Disk, Table};

const LEVELS: usize = 4;

/// Room for 32 keys, so that most tests make a memtable's filter grow.
const FIRST_WORDS: usize = 16;

pub(super) struct Memtable {
    pub keys: Mutex<BTreeSet<Key>>,
    filter: Option<Arc<MemtableFilter>>,
    extractor: Option<PrefixExtractor>,
}

impl Memtable {
    pub fn new(has_filter: bool, extractor: Option<PrefixExtractor>) -> Arc<Self> {
        let name = extractor.as_ref().map(|it| it.name.clone());
        let filter = has_filter.then(|| Arc::new(MemtableFilter::new(FIRST_WORDS, name)));
        Arc::new(Self { keys: Mutex::default(), filter, extractor })
    }

    pub fn insert(&self, key: &[u8]) {
        let mut keys = lock(&self.keys);
        if let Some(filter) = &self.filter {
            let prefix = self.extractor.as_ref().and_then(|it| it.rule.prefix_of(key));
            for entry in prefix.into_iter().chain([key]) {
                if filter.add(KeyHash::of(entry).0, true) {
                    filter.grow(keys.len(), 1 << 20);
                }
            }
        }
        keys.insert(key.to_vec());
    }
}

#[derive(Clone)]
pub(super) struct SuperVersion {
    pub number: u64,
    /// The newest comes first, and takes the writes.
    pub memtables: Vec<Arc<Memtable>>,
    pub levels: [Vec<Arc<Table>>; LEVELS],
    pub extractor: Option<PrefixExtractor>,
    tables_number: u64,
    disk: Arc<Disk>,
}

impl Version for SuperVersion {
    fn number(&self) -> u64 {
        self.number
    }

    fn memtables(&self) -> Option<Vec<Arc<MemtableFilter>>> {
        self.memtables.iter().map(|memtable| memtable.filter.clone()).collect()
    }

    fn tables_number(&self) -> u64 {
        self.tables_number
    }

    fn file_numbers(&self) -> Vec<Vec<u64>> {
        self.levels.iter().map(|level| level.iter().map(|table| table.number).collect()).collect()
    }

    fn table(&self, level: usize, index: usize) -> VersionTable<'_> {
        let table = &self.levels[level][index];
        let ends = table.ends.each_ref().map(Vec::as_slice);
        VersionTable { path: table.path.clone(), identity: table.listed_identity, ends }
    }

    fn table_source(&self) -> Arc<dyn TableSource> {
        self.disk.clone()
    }

    fn extractor(&self) -> Option<PrefixExtractor> {
        self.extractor.clone()
    }
}

/// The counterpart of RocksDB's `ColumnFamilyData`.
pub struct FamilyData {
    /// Each time that the engine takes the current SuperVersion. This call cannot fail.
    pub version_reads: Hook,
    /// The reads that the gate has added to the database's own statistics.
    pub answered: AtomicUsize,
    pub(super) name: String,
    pub(super) order: Order,
    pub(super) dropped: AtomicBool,
    current: Mutex<SuperVersion>,
    live_number: AtomicU64,
}

impl FamilyData {
    pub(super) fn new(
        name: &str,
        order: Order,
        extractor: Option<PrefixExtractor>,
        disk: Arc<Disk>,
    ) -> Self {
        let memtables = vec![Memtable::new(true, extractor.clone())];
        let levels = Default::default();
        let first =
            SuperVersion { number: 1, memtables, levels, extractor, tables_number: 1, disk };
        Self {
            version_reads: Hook::default(),
            answered: AtomicUsize::new(0),
            name: name.to_owned(),
            order,
            dropped: AtomicBool::new(false),
            current: Mutex::new(first),
            live_number: AtomicU64::new(1),
        }
    }

    pub(super) fn current(&self) -> SuperVersion {
        lock(&self.current).clone()
    }

    /// Installs the next SuperVersion.
    pub(super) fn install(&self, change: impl FnOnce(&mut SuperVersion)) {
        let mut version = lock(&self.current);
        let before = version.file_numbers();
        change(&mut version);
        for level in &mut version.levels[1..] {
            level.sort_by(|a, b| self.order.compare(&a.ends[0], &b.ends[0]));
        }
        version.tables_number += u64::from(version.file_numbers() != before);
        version.number += 1;
        self.live_number.store(version.number, SeqCst);
    }
}

impl ColumnFamily for FamilyData {
    fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn live_version(&self) -> u64 {
        self.live_number.load(SeqCst)
    }

    fn record_answered(&self, _: Answered, _: u64) {
        self.answered.fetch_add(1, SeqCst);
    }
}

/// The engine's reference to a column family.
pub(super) struct FamilyHost(pub Arc<FamilyData>);

impl Host for FamilyHost {
    fn family(&self) -> &dyn ColumnFamily {
        &*self.0
    }

    fn info(&self) -> FamilyInfo {
        FamilyInfo {
            name: self.0.name.clone(),
            address: self.0.address(),
            id: self.0.address(),
            options: FamilyOptions::default(),
            order: self.0.order.clone(),
            has_statistics: true,
        }
    }

    fn is_dropped(&self) -> bool {
        self.0.dropped.load(SeqCst)
    }

    fn current_version(&self) -> Box<dyn Version + '_> {
        self.0.version_reads.enter().unwrap();
        Box::new(self.0.current())
    }
}
