//! Tables, and the folder that they are opened from. Every `TableFile` and `TableProperties` is made here.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, Weak};

use skipstone_core::filter::aligned::AlignedBytes;
use skipstone_core::filter::layout::Layout;
use skipstone_core::format::builder::FilterBuilder;
use skipstone_core::format::ranges::RangeFilterBuilder;
use skipstone_core::stats::Unusable;
use skipstone_engine::host::files::FileSystem;
use skipstone_engine::host::{
    BYTEWISE_NAME, BlockLocation, FilterForm, FilterPartition, KeyIterator, NewStockReader, Order,
    PrefixExtractor, TableFile, TableIdentity, TableOptions, TableProperties, TableSource,
    TableSummary,
};
use skipstone_engine::sync::lock;
use skipstone_engine::table::filters_builder::FiltersBuilder;
use skipstone_engine::table::sidecar::Sidecar;

use super::Key;
use super::files::MemoryFiles;
use super::hook::Hook;

const BYTES_PER_ENTRY: u64 = 100;

/// What a new table is to hold.
#[derive(Default)]
pub struct TableSpec {
    pub keys: Vec<Key>,
    /// The number of filter blocks: none, one whole filter, or that many partitions.
    pub filter_blocks: usize,
    /// The filter block that has one bit flipped.
    pub damaged_block: Option<usize>,
    /// Keys that the filter leaves out, though its checksum is right.
    pub hidden_keys: Vec<Key>,
    /// The ends of a range tombstone, for a table that has no keys.
    pub range_tombstone: Option<[Key; 2]>,
    /// Whether the MANIFEST records only the file's size, as before RocksDB 7.3.
    pub listed_by_size: bool,
}

impl TableSpec {
    pub fn filtered(keys: Vec<Key>) -> Self {
        Self { keys, filter_blocks: 1, ..Self::default() }
    }

    pub fn unfiltered(keys: Vec<Key>) -> Self {
        Self { keys, ..Self::default() }
    }

    pub fn damaged(keys: Vec<Key>) -> Self {
        Self { damaged_block: Some(0), ..Self::filtered(keys) }
    }
}

pub struct Table {
    pub number: u64,
    pub path: PathBuf,
    pub filter_reads: Hook,
    /// Each step of a scan of the keys.
    pub key_reads: Hook,
    /// In the column family's order.
    pub(super) keys: Vec<Key>,
    pub(super) ends: [Key; 2],
    pub(super) listed_identity: TableIdentity,
    /// Each filter block's last key, and its bytes.
    pub(super) blocks: Vec<(Key, Vec<u8>)>,
    properties: TableProperties,
}

impl Table {
    pub fn sidecar_path(&self) -> PathBuf {
        self.sidecar().path
    }

    fn sidecar(&self) -> Sidecar {
        Sidecar::of(&self.path, &self.properties).expect("every fake table has an id")
    }
}

/// One database's folder, as its `Env` shows it.
pub struct Disk {
    pub files: MemoryFiles,
    pub folder: PathBuf,
    options: TableOptions,
    tables: Mutex<HashMap<PathBuf, Arc<Table>>>,
    next_number: AtomicU64,
    open_scans: AtomicUsize,
    closed: AtomicBool,
    uses_after_close: AtomicUsize,
    this: Weak<Self>,
}

impl Disk {
    pub(super) fn new(options: TableOptions) -> Arc<Self> {
        static NEXT_FOLDER: AtomicU64 = AtomicU64::new(0);
        // The engine also looks for sidecars on the local disk, where this folder is never made.
        let name = format!("fake-db-{}", NEXT_FOLDER.fetch_add(1, SeqCst));
        Arc::new_cyclic(|this| Self {
            files: MemoryFiles::default(),
            folder: Path::new(env!("CARGO_TARGET_TMPDIR")).join(name),
            options,
            tables: Mutex::default(),
            next_number: AtomicU64::new(1),
            open_scans: AtomicUsize::new(0),
            closed: AtomicBool::new(false),
            uses_after_close: AtomicUsize::new(0),
            this: this.clone(),
        })
    }

    pub(super) fn write_table(
        &self,
        mut spec: TableSpec,
        family: &str,
        order: &Order,
        extractor: Option<&PrefixExtractor>,
    ) -> Arc<Table> {
        let number = self.next_number.fetch_add(1, SeqCst);
        spec.keys.sort_by(|a, b| order.compare(a, b));
        spec.keys.dedup();
        let blocks = filter_blocks(&spec, extractor, number);
        let range_deletions = u64::from(spec.range_tombstone.is_some());
        let data_bytes = spec.keys.len() as u64 * BYTES_PER_ENTRY;
        let size_only = TableIdentity { file_bytes: data_bytes + 1000, ..Default::default() };
        let identity = TableIdentity { unique_id: [number, 1], ..size_only };
        let properties = TableProperties {
            summary: TableSummary {
                identity,
                data_bytes,
                entries: spec.keys.len() as u64 + range_deletions,
                range_deletions,
                filter_bytes: blocks.iter().map(|(_, bytes)| bytes.len() as u64).sum(),
                table_id: u128::from(number).to_be_bytes(),
                filter_form: match blocks.len() {
                    0 => FilterForm::None,
                    1 => FilterForm::Whole,
                    _ => FilterForm::Partitioned,
                },
                whole_keys: true,
                prefixes: extractor.is_some(),
                checksummed: true,
                has_session_id: true,
                has_largest_sequence: true,
                ..Default::default()
            },
            column_family: family.to_owned(),
            comparator: if order.is_bytewise() { BYTEWISE_NAME } else { "other" }.to_owned(),
            prefix_extractor: extractor.map(|it| it.name.to_string()).unwrap_or_default(),
            ..Default::default()
        };
        let key_ends = || [0, spec.keys.len() - 1].map(|place| spec.keys[place].clone());
        let table = Arc::new(Table {
            number,
            path: self.folder.join(format!("{number:06}.sst")),
            filter_reads: Hook::default(),
            key_reads: Hook::default(),
            ends: spec.range_tombstone.unwrap_or_else(key_ends),
            keys: spec.keys,
            listed_identity: if spec.listed_by_size { size_only } else { identity },
            blocks,
            properties,
        });
        self.put_table_at(&table.path, &table);
        table
    }

    /// Makes `path` a copy of the table's file.
    pub fn put_table_at(&self, path: &Path, table: &Arc<Table>) {
        lock(&self.tables).insert(path.to_owned(), table.clone());
        self.files.put(path, Vec::new());
    }

    pub(super) fn delete_table(&self, table: &Table) {
        self.files.delete(&table.path);
        lock(&self.tables).remove(&table.path);
    }

    /// Writes a sidecar with a filter of the table's keys, as an offline backfill would.
    pub fn write_sidecar(&self, table: &Table) {
        let keys = Some(FilterBuilder::sized(Layout::Compact, 10.0).with_salt(0));
        self.write_sidecars(table, FiltersBuilder { keys, ranges: None });
    }

    pub fn write_range_sidecar(&self, table: &Table) {
        let ranges = Some(RangeFilterBuilder::sized(16.0));
        self.write_sidecars(table, FiltersBuilder { keys: None, ranges });
    }

    fn write_sidecars(&self, table: &Table, mut builder: FiltersBuilder) {
        table.keys.iter().for_each(|key| builder.add(key, || None));
        builder.finish().write(&table.sidecar(), &self.files).unwrap();
    }

    /// The key iterators that the engine has not dropped.
    pub fn open_scans(&self) -> usize {
        self.open_scans.load(SeqCst)
    }

    /// The calls that ended after the database had closed. With RocksDB, each could use a freed `Env`.
    pub fn uses_after_close(&self) -> usize {
        self.uses_after_close.load(SeqCst)
    }

    pub(super) fn close(&self) {
        self.closed.store(true, SeqCst);
    }

    fn note_use(&self) {
        self.uses_after_close.fetch_add(self.closed.load(SeqCst).into(), SeqCst);
    }
}

/// The salt is fixed, so that every run has the same false positives.
fn filter_blocks(
    spec: &TableSpec,
    extractor: Option<&PrefixExtractor>,
    salt: u64,
) -> Vec<(Key, Vec<u8>)> {
    if spec.filter_blocks == 0 {
        return Vec::new();
    }
    let build = |(place, keys): (usize, &[Key])| {
        let mut builder = FilterBuilder::sized(Layout::Compact, 10.0).with_salt(salt);
        for key in keys.iter().filter(|key| !spec.hidden_keys.contains(key)) {
            if let Some(prefix) = extractor.and_then(|it| it.rule.prefix_of(key)) {
                builder.add_prefix(prefix);
            }
            builder.add(key);
        }
        let mut bytes = builder.finish().as_bytes().to_vec();
        bytes[0] ^= u8::from(spec.damaged_block == Some(place));
        (keys[keys.len() - 1].clone(), bytes)
    };
    spec.keys.chunks(spec.keys.len().div_ceil(spec.filter_blocks)).enumerate().map(build).collect()
}

impl TableSource for Disk {
    fn open(&self, path: &Path) -> Result<Box<dyn TableFile>, Unusable> {
        self.note_use();
        let table = lock(&self.tables).get(path).cloned();
        let table = table.ok_or_else(|| Unusable::Unreadable("no such file".to_owned()))?;
        let disk = self.this.upgrade().unwrap();
        Ok(Box::new(OpenTable { table, source: disk.clone(), disk }))
    }

    fn files(&self) -> &dyn FileSystem {
        self.note_use();
        &self.files
    }

    fn options(&self) -> &TableOptions {
        &self.options
    }
}

struct OpenTable {
    table: Arc<Table>,
    disk: Arc<Disk>,
    source: Arc<dyn TableSource>,
}

impl TableFile for OpenTable {
    fn properties(&self) -> &TableProperties {
        &self.table.properties
    }

    fn source(&self) -> &Arc<dyn TableSource> {
        &self.source
    }

    /// A block's offset is its index.
    fn filter_partitions(&self) -> Result<Vec<FilterPartition>, Unusable> {
        let is_whole = self.table.blocks.len() == 1;
        let partition = |(offset, (last_key, bytes)): (u64, &(Key, Vec<u8>))| FilterPartition {
            last_key: if is_whole { Vec::new() } else { last_key.clone() },
            location: BlockLocation { offset, len: bytes.len() as u64 },
        };
        Ok((0..).zip(&self.table.blocks).map(partition).collect())
    }

    fn read_block(&self, location: BlockLocation) -> Result<AlignedBytes, Unusable> {
        self.table.filter_reads.enter()?;
        self.disk.note_use();
        Ok(AlignedBytes::copy_of(&self.table.blocks[location.offset as usize].1))
    }

    fn keys(&self) -> Result<Box<dyn KeyIterator>, Unusable> {
        self.disk.open_scans.fetch_add(1, SeqCst);
        Ok(Box::new(Scan { table: self.table.clone(), disk: self.disk.clone(), next: 0 }))
    }

    fn stock_reader(&self) -> NewStockReader {
        STOCK_READER
    }
}

pub(super) const STOCK_READER: NewStockReader =
    |_| unreachable!("no fake table has a RocksDB filter");

struct Scan {
    table: Arc<Table>,
    disk: Arc<Disk>,
    next: usize,
}

impl KeyIterator for Scan {
    fn advance(&mut self, visit: &mut dyn FnMut(&[u8]) -> bool) -> Result<bool, Unusable> {
        self.table.key_reads.enter()?;
        self.disk.note_use();
        while let Some(key) = self.table.keys.get(self.next) {
            self.next += 1;
            if !visit(key) {
                break;
            }
        }
        Ok(self.next == self.table.keys.len())
    }
}

impl Drop for Scan {
    fn drop(&mut self) {
        self.disk.note_use();
        self.disk.open_scans.fetch_sub(1, SeqCst);
    }
}
