//! One column family's writes, flushes, compactions and reads.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use skipstone_core::filter::aligned::Block;
use skipstone_core::filter::range::span::Span;
use skipstone_core::stats::TableStats;
use skipstone_engine::catalog::Site;
use skipstone_engine::gate::{Changed, Gate, GateAnswers};
use skipstone_engine::host::{
    Answer, ColumnFamily, Extractor, Found, GateDecision, Placement, PrefixExtractor, ReadKind,
    TableSource,
};
use skipstone_engine::installation::Installation;
use skipstone_engine::shim::{ReaderSetup, TableShim};
use skipstone_engine::sync::lock;
use skipstone_engine::table::block::FilterBlock;
use skipstone_engine::table::seek::Seek;

use super::Key;
use super::table::{Disk, STOCK_READER, Table, TableSpec};
use super::version::{FamilyData, Memtable};

fn version_changed(installation: &Installation, family: &str) {
    installation.version_changed(Changed::Named(family));
}

pub struct Family {
    pub installation: Arc<Installation>,
    pub disk: Arc<Disk>,
    pub data: Arc<FamilyData>,
    /// The counterpart of RocksDB's table cache, by file number.
    readers: Mutex<HashMap<u64, Arc<TableShim>>>,
    sends_events: AtomicBool,
    lookups: AtomicUsize,
    table_reads: AtomicUsize,
}

pub(super) fn fixed_prefix(len: usize) -> PrefixExtractor {
    PrefixExtractor {
        name: format!("rocksdb.FixedPrefix.{len}").into(),
        rule: Extractor::Fixed(len),
    }
}

/// Changes. Each returns with the gate up to date, unless [events](Self::send_events) are off.
impl Family {
    pub(super) fn new(installation: Arc<Installation>, disk: Arc<Disk>, data: FamilyData) -> Self {
        let (readers, lookups, table_reads) = Default::default();
        let (data, sends_events) = (Arc::new(data), AtomicBool::new(true));
        Self { installation, disk, data, readers, sends_events, lookups, table_reads }
    }

    pub fn put(&self, keys: &[Key]) {
        let memtable = &self.data.current().memtables[0];
        keys.iter().for_each(|key| memtable.insert(key));
    }

    pub fn seal(&self) {
        self.switch_memtable(true);
    }

    /// The new memtable comes from a factory that is not Skipstone's.
    pub fn switch_to_memtable_without_filter(&self) {
        self.switch_memtable(false);
    }

    fn switch_memtable(&self, has_filter: bool) {
        self.data
            .install(|it| it.memtables.insert(0, Memtable::new(has_filter, it.extractor.clone())));
        self.notify(Installation::memtable_sealed);
    }

    /// Writes the sealed memtables to one table at level 0.
    pub fn flush(&self) {
        let sealed = &self.data.current().memtables[1..];
        let keys = Vec::from_iter(sealed.iter().flat_map(|it| lock(&it.keys).clone()));
        let table = (!keys.is_empty()).then(|| self.write_table(TableSpec::filtered(keys)));
        table.iter().for_each(|table| drop(self.reader(table)));
        self.data.install(|version| {
            version.memtables.truncate(1);
            version.levels[0].splice(..0, table);
        });
        self.notify(version_changed);
    }

    /// The present memtable keeps the extractor that it was made with.
    pub fn set_prefix_len(&self, len: usize) {
        self.data.install(|version| version.extractor = Some(fixed_prefix(len)));
        self.notify(version_changed);
    }

    /// Writes a table's file, which no version lists yet.
    pub fn write_table(&self, spec: TableSpec) -> Arc<Table> {
        let extractor = self.data.current().extractor;
        self.disk.write_table(spec, &self.data.name, &self.data.order, extractor.as_ref())
    }

    /// Opens a table, which loads its filter on this thread, and adds it to level 0.
    pub fn ingest(&self, table: &Arc<Table>) {
        self.reader(table);
        self.list_unopened(table);
        self.notify(version_changed);
    }

    /// [`write_table`](Self::write_table), and then [`ingest`](Self::ingest).
    pub fn add_table(&self, spec: TableSpec) -> Arc<Table> {
        let table = self.write_table(spec);
        self.ingest(&table);
        table
    }

    /// Adds a table to level 0 with no reader and no event.
    pub fn list_unopened(&self, table: &Arc<Table>) {
        self.data.install(|version| version.levels[0].insert(0, table.clone()));
    }

    /// Leaves the table's filter to the background threads.
    pub fn queue_load(&self, table: &Arc<Table>) {
        self.list_unopened(table);
        // Of the events, only this one loads nothing on the caller's thread.
        self.installation.memtable_sealed(&self.data.name);
    }

    /// Merges `inputs` into the tables that `split` makes of their keys, at `level`.
    pub fn compact(
        &self,
        inputs: &[Arc<Table>],
        level: usize,
        split: impl FnOnce(Vec<Key>) -> Vec<TableSpec>,
    ) {
        let mut keys = Vec::from_iter(inputs.iter().flat_map(|table| table.keys.clone()));
        keys.sort_by(|a, b| self.data.order.compare(a, b));
        keys.dedup();
        let outputs = Vec::from_iter(split(keys).into_iter().map(|spec| self.write_table(spec)));
        self.replace(inputs, level, outputs);
        for table in inputs {
            self.close_reader(table);
            self.disk.delete_table(table);
        }
        self.notify(version_changed);
    }

    /// A compaction that drops every key of the table.
    pub fn delete(&self, table: &Arc<Table>) {
        self.compact(std::slice::from_ref(table), 0, |_| Vec::new());
    }

    pub fn move_trivially(&self, table: &Arc<Table>, level: usize) {
        self.replace(std::slice::from_ref(table), level, vec![table.clone()]);
        self.notify(version_changed);
    }

    fn replace(&self, old: &[Arc<Table>], level: usize, new: Vec<Arc<Table>>) {
        let stays = |table: &Arc<Table>| old.iter().all(|it| it.number != table.number);
        self.data.install(|version| {
            version.levels.iter_mut().for_each(|tables| tables.retain(stays));
            version.levels[level].extend(new);
        });
    }

    pub fn send_events(&self, on: bool) {
        self.sends_events.store(on, SeqCst);
    }

    fn notify(&self, event: fn(&Installation, &str)) {
        if self.sends_events.load(SeqCst) {
            event(&self.installation, &self.data.name);
            // On a busy machine, an event leaves some of its work to the background threads.
            self.catch_up();
        }
    }

    /// Brings the gate up to date on this thread, with every filter that is queued.
    pub fn catch_up(&self) {
        self.installation.db_state.catch_up();
        self.installation.db_state.load_queued(usize::MAX, Duration::MAX);
        self.installation.db_state.catch_up();
    }

    /// The table's shim. The table is opened if it is not open.
    pub fn reader(&self, table: &Table) -> Arc<TableShim> {
        let open = || {
            let file = self.disk.open(&table.path).unwrap();
            let site = Site {
                path: &table.path,
                number: table.number,
                family: self.data.address(),
                level: None,
            };
            let setup = ReaderSetup {
                order: self.data.order.clone(),
                extractor: None,
                comparator_may_alias: false,
                has_timestamps: false,
                whole_key_filtering: true,
                pins_filter: false,
                failure: None,
            };
            Arc::new(TableShim::open(&self.installation, &site, &*file, setup))
        };
        lock(&self.readers).entry(table.number).or_insert_with(open).clone()
    }

    /// As RocksDB does to keep within `max_open_files`.
    pub fn close_reader(&self, table: &Table) {
        lock(&self.readers).remove(&table.number);
    }

    pub fn reopen_reader(&self, table: &Table) {
        self.close_reader(table);
        self.reader(table);
        self.catch_up();
    }

    pub(super) fn close_readers(&self) {
        lock(&self.readers).clear();
    }
}

/// Reads.
impl Family {
    pub fn gate(&self) -> &Gate {
        self.installation.gate().expect("the fake always has a gate")
    }

    pub fn get(&self, key: &[u8]) -> bool {
        let read = |decision, known: &GateAnswers<'_>| {
            Ok::<_, Infallible>(self.look_up(key, decision, known).then_some(()))
        };
        self.gate().get(ReadKind::Get, &*self.data, key, read) == Ok(Some(()))
    }

    pub fn multi_get(&self, keys: &[Key]) -> Vec<bool> {
        self.multi_get_after(keys, || {})
    }

    /// Runs `before_read` each time that the gate has made its choice and the database is about to read.
    pub fn multi_get_after(&self, keys: &[Key], before_read: impl Fn()) -> Vec<bool> {
        let read = |decision, known: &GateAnswers<'_>, places: &[usize]| {
            before_read();
            let found = places.iter().map(|&place| self.look_up(&keys[place], decision, known));
            found.map(|found| Ok::<_, Infallible>(found.then_some(()))).collect()
        };
        let results = self.gate().get_each(ReadKind::MultiGet, |_| &*self.data, keys, read);
        results.into_iter().map(|result| result == Ok(Some(()))).collect()
    }

    /// How many of the keys the gate would let through. This opens no table.
    pub fn gate_passes(&self, keys: &[Key]) -> usize {
        self.gate().may_hold_each(&*self.data, keys).into_iter().filter(|&passed| passed).count()
    }

    /// For an iterator that was made just now.
    pub fn rules_out(&self, seek: Seek<'_>) -> bool {
        self.rules_out_for_iterator(seek, self.data.live_version())
    }

    pub fn rules_out_for_iterator(&self, seek: Seek<'_>, made_after: u64) -> bool {
        let search_memtables = |number: u64, span: Span<'_>| {
            let version = self.data.current();
            let meets = |memtable: &Arc<Memtable>| {
                lock(&memtable.keys)
                    .range(span.first.to_vec()..)
                    .next()
                    .is_some_and(|key| span.reaches(key))
            };
            version.number != number || version.memtables.iter().any(meets)
        };
        self.gate().rules_out_seek(&*self.data, &seek, made_after, &search_memtables)
    }

    fn look_up(&self, key: &[u8], decision: GateDecision, known: &GateAnswers<'_>) -> bool {
        self.lookups.fetch_add(1, SeqCst);
        let (version, order) = (self.data.current(), &self.data.order);
        let covers = |table: &&Arc<Table>| {
            order.compare(&table.ends[0], key).is_le() && order.compare(key, &table.ends[1]).is_le()
        };
        version.memtables.iter().any(|memtable| lock(&memtable.keys).contains(key))
            || version
                .levels
                .iter()
                .flatten()
                .filter(covers)
                .any(|it| self.look_in(it, key, decision, known))
    }

    fn look_in(
        &self,
        table: &Table,
        key: &[u8],
        decision: GateDecision,
        known: &GateAnswers<'_>,
    ) -> bool {
        let shim = self.reader(table);
        let answer = match (shim.check_key(key, decision, known), shim.placement(), &*table.blocks)
        {
            (Answer::Absent, ..) => return false,
            (Answer::Unknown, Placement::BlockCache, [(_, bytes)]) => {
                let block = FilterBlock::parse(Block::Borrowed(bytes), STOCK_READER);
                shim.check_cached_block(&block, key, decision)
            }
            (answer, ..) => answer,
        };
        let found = answer != Answer::Absent && {
            self.table_reads.fetch_add(1, SeqCst);
            table.keys.binary_search_by(|it| self.data.order.compare(it, key)).is_ok()
        };
        if shim.record_lookup(key, answer, if found { Found::Yes } else { Found::No }) {
            shim.remember_absent(key);
        }
        found
    }
}

/// What tests inspect.
impl Family {
    /// The keys that have reached the database.
    pub fn lookups(&self) -> usize {
        self.lookups.load(SeqCst)
    }

    /// The searches of a table's data.
    pub fn table_reads(&self) -> usize {
        self.table_reads.load(SeqCst)
    }

    pub fn tables_at(&self, level: usize) -> Vec<Arc<Table>> {
        self.data.current().levels[level].clone()
    }

    pub fn overlapping(&self, table: &Table, level: usize) -> Vec<Arc<Table>> {
        let precedes =
            |a: &Table, b: &Table| self.data.order.compare(&a.ends[1], &b.ends[0]).is_lt();
        let mut tables = self.tables_at(level);
        tables.retain(|other| !precedes(table, other) && !precedes(other, table));
        tables
    }

    #[track_caller]
    pub fn stats_of(&self, table: &Table) -> TableStats {
        let stats = self.installation.stats();
        stats
            .tables()
            .find(|it| it.file == table.path)
            .expect("the catalog lacks the table")
            .clone()
    }
}
