//! The contenders, and the databases that they are raced on.

use std::fs;
use std::path::{Path, PathBuf};

use memmap2::{Mmap, MmapOptions};
use rocksdb::{
    BlockBasedIndexType, BlockBasedOptions, Cache, DB, DBCompressionType, DataBlockIndexType,
    Options, SliceTransform, WaitForCompactOptions, WriteBatch,
};
use skipstone::{ColumnFamilyDescriptor, Config, Db, Filters, Stats};
use tempfile::TempDir;

use crate::shapes::Shape;
use crate::timing::{Rounds, interleave, time};

pub const BATCH: usize = 32;

#[derive(Clone, Copy)]
pub struct Workload {
    pub shape: Shape,
    pub keys: u64,
    pub value_len: usize,
    /// Waiting for compaction after this many keys gives every contender a tree of the same shape.
    pub flush_every: u64,
    /// The size of a memtable and of a table. A level's base is four times that.
    pub table_bytes: usize,
    pub compression: DBCompressionType,
    pub prefix_len: Option<usize>,
}

pub const STANDARD: Workload = Workload {
    shape: Shape::Hashed,
    keys: 10_000_000,
    value_len: 100,
    flush_every: 80_000,
    table_bytes: 16 << 20,
    compression: DBCompressionType::None,
    prefix_len: None,
};

#[derive(Clone)]
pub enum Filtering {
    None,
    Bloom(f64),
    Ribbon(f64),
    /// The policy and the table shim, with no gate.
    Shim(Config),
    Gate(Config),
}

#[derive(Clone)]
pub struct Contender {
    pub filtering: Filtering,
    /// Sets apart two contenders that differ in nothing else.
    pub note: &'static str,
    pub memtable_bloom: bool,
    pub partitioned: bool,
    /// Data blocks have a hash index too: `kDataBlockBinaryAndHash`.
    pub hash_index: bool,
    pub cache_filters: bool,
    pub cache_bytes: usize,
    pub max_open_files: i32,
    pub direct_io: bool,
}

impl From<Filtering> for Contender {
    fn from(filtering: Filtering) -> Self {
        Self {
            filtering,
            note: "",
            memtable_bloom: false,
            partitioned: false,
            hash_index: false,
            cache_filters: false,
            cache_bytes: 32 << 20,
            max_open_files: -1,
            direct_io: false,
        }
    }
}

pub fn stock() -> Contender {
    Filtering::Bloom(10.0).into()
}

/// This gives a Ribbon filter 10 real bits a key.
pub const RIBBON_AT_10_BITS: f64 = 14.7;

/// The best that stock RocksDB can do in the same filter bytes.
pub fn tuned() -> Contender {
    Contender { note: "tuned", memtable_bloom: true, ..Filtering::Ribbon(RIBBON_AT_10_BITS).into() }
}

pub fn gate(setting: &str) -> Contender {
    Filtering::Gate(setting.parse().unwrap()).into()
}

impl Contender {
    pub fn name(&self) -> String {
        let name = match &self.filtering {
            Filtering::None => "no filter".to_owned(),
            Filtering::Bloom(bits) => format!("RocksDB Bloom {bits}"),
            Filtering::Ribbon(bits) => format!("RocksDB Ribbon {bits}"),
            Filtering::Shim(config) => format!("`install`, `{config}`"),
            Filtering::Gate(config) => format!("`Db`, `{config}`"),
        };
        if self.note.is_empty() { name } else { format!("{name}, {}", self.note) }
    }

    pub fn filter_name(&self) -> String {
        match &self.filtering {
            Filtering::None => "none".to_owned(),
            Filtering::Bloom(bits) => format!("stock:{bits}"),
            Filtering::Ribbon(bits) => format!("ribbon:{bits}"),
            Filtering::Shim(config) | Filtering::Gate(config) => config.to_string(),
        }
    }

    /// Contenders that write the same tables share a folder, which lasts from run to run.
    pub fn folder(&self, workload: Workload) -> PathBuf {
        let filter = self.filter_name();
        let Workload { shape, keys, compression, prefix_len, .. } = workload;
        let form = if self.partitioned { "partitioned" } else { "whole" };
        let index = if self.hash_index { "-hash-index" } else { "" };
        let prefix = prefix_len.unwrap_or(0);
        scratch_root()
            .join(format!("{shape:?}-{keys}-{compression:?}-{prefix}-{filter}-{form}{index}"))
    }

    /// Each call makes a fresh block cache.
    pub fn options(&self, workload: Workload) -> Options {
        let mut table = BlockBasedOptions::default();
        match self.filtering {
            Filtering::Bloom(bits) => table.set_bloom_filter(bits, false),
            Filtering::Ribbon(bits) => table.set_ribbon_filter(bits),
            _ => {}
        }
        if self.partitioned {
            table.set_index_type(BlockBasedIndexType::TwoLevelIndexSearch);
            table.set_partition_filters(true);
        }
        if self.hash_index {
            table.set_data_block_index_type(DataBlockIndexType::BinaryAndHash);
        }
        table.set_cache_index_and_filter_blocks(self.cache_filters);
        table.set_block_cache(&Cache::new_lru_cache(self.cache_bytes));
        let mut options = Options::default();
        options.create_if_missing(true);
        options.set_compression_type(workload.compression);
        options.set_write_buffer_size(workload.table_bytes);
        options.set_target_file_size_base(workload.table_bytes as u64);
        options.set_max_bytes_for_level_base(4 * workload.table_bytes as u64);
        options.set_max_open_files(self.max_open_files);
        options.set_use_direct_reads(self.direct_io);
        options.set_block_based_table_factory(&table);
        if self.memtable_bloom {
            options.set_memtable_prefix_bloom_ratio(0.02);
            options.set_memtable_whole_key_filtering(true);
        }
        if let Some(len) = workload.prefix_len {
            options.set_prefix_extractor(SliceTransform::create_fixed_prefix(len));
        }
        options
    }

    pub fn open_at(&self, options: Options, path: &Path) -> Store {
        self.open_families(options, path, &[])
    }

    pub fn open_families(&self, mut options: Options, path: &Path, others: &[&str]) -> Store {
        let names = || ["default"].iter().chain(others).copied();
        let plain = |options: &Options| {
            let families = names().map(|name| (name, options.clone()));
            DB::open_cf_with_opts(options, path, families).unwrap()
        };
        let engine = match &self.filtering {
            Filtering::Gate(config) => {
                let all = names().map(|name| ColumnFamilyDescriptor::new(name, options.clone()));
                Engine::Gated(Db::open_cf_descriptors(&options, path, all, config).unwrap())
            }
            Filtering::Shim(config) => {
                let filters = skipstone::install(&mut options, config).unwrap();
                Engine::Plain(plain(&options), Some(filters))
            }
            _ => Engine::Plain(plain(&options), None),
        };
        Store { engine, _folder: None, _pinned: Vec::new() }
    }

    /// A copy of this contender's database, which is loaded first if need be.
    pub fn copy(&self, workload: Workload) -> TempDir {
        let base = self.folder(workload);
        if !base.exists() {
            load(workload, std::slice::from_ref(self), put_in_bulk);
        }
        copy_of(&base)
    }

    pub fn open(&self, workload: Workload) -> Store {
        self.open_copy(self.options(workload), self.copy(workload))
    }

    /// With its memtable half full of further keys, as a live database's is.
    pub fn open_live(&self, workload: Workload) -> Store {
        let store = self.open(workload);
        let entry_bytes = workload.shape.key(0).len() + workload.value_len + 30;
        let further =
            workload.keys..workload.keys + (workload.table_bytes / 2 / entry_bytes) as u64;
        put_each(store.inner(), &workload.shape.keys(further), workload.value_len);
        store
    }

    pub fn open_copy(&self, options: Options, copy: TempDir) -> Store {
        let store = self.open_at(options, copy.path());
        let pinned = if self.direct_io { Vec::new() } else { pin_tables(copy.path()) };
        Store { _folder: Some(copy), _pinned: pinned, ..store }
    }
}

/// A temporary copy of a closed database, whose tables are hard links.
pub fn copy_of(folder: &Path) -> TempDir {
    let copy = tempfile::tempdir_in(scratch_root()).unwrap();
    copy_folder(folder, copy.path());
    copy
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() {
            copy_folder(&from, &to);
        } else if from.extension().is_some_and(|extension| extension == "sst") {
            fs::hard_link(from, to).unwrap();
        } else {
            fs::copy(from, to).unwrap();
        }
    }
}

pub fn table_files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "sst"))
}

/// Keeps the tables in the page cache, which some virtual machines empty whenever it is idle.
pub fn pin_tables(folder: &Path) -> Vec<Mmap> {
    let pin = |path: PathBuf| {
        // SAFETY: RocksDB never changes a table, and deleting one leaves its mapping whole.
        let mapping = unsafe { MmapOptions::new().populate().map(&fs::File::open(path).ok()?) };
        // Without the right to lock so much, the tables have at least just been read.
        let mapping = mapping.ok().inspect(|mapping| _ = mapping.lock())?;
        // Under a hypervisor, the first touch of a page can cost more than a lookup.
        std::hint::black_box(mapping.iter().step_by(4096).fold(0, |sum, byte| sum ^ byte));
        Some(mapping)
    };
    table_files(folder).filter_map(pin).collect()
}

/// What the section `targets` divides its sizes by.
pub fn shrink() -> usize {
    std::env::var("SKIPSTONE_BENCH_SHRINK").map_or(1, |text| {
        let divisor = text.parse().ok().filter(|&divisor| divisor > 0);
        divisor.expect("SKIPSTONE_BENCH_SHRINK must be a whole number above 0")
    })
}

pub fn scratch_root() -> PathBuf {
    let mut root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("databases");
    if shrink() > 1 {
        root.push(format!("shrunk-{}", shrink()));
    }
    fs::create_dir_all(&root).unwrap();
    root
}

/// Loads each contender afresh, in turns of one flush. Gives the nanoseconds a key of each turn,
/// for the puts alone and then with the flush and compaction.
pub fn load(
    workload: Workload,
    contenders: &[Contender],
    put: fn(&DB, &[Vec<u8>], usize),
) -> (Vec<Rounds>, Vec<Rounds>) {
    let folders: Vec<_> =
        contenders.iter().map(|_| tempfile::tempdir_in(scratch_root()).unwrap()).collect();
    let stores: Vec<_> = std::iter::zip(contenders, &folders)
        .map(|(contender, folder)| contender.open_at(contender.options(workload), folder.path()))
        .collect();
    let mut puts = vec![Rounds::default(); stores.len()];
    let turns = workload.keys.div_ceil(workload.flush_every) as usize;
    let whole = interleave(turns, stores.len(), |contender, turn| {
        let first = turn as u64 * workload.flush_every;
        let keys = workload.shape.keys(first..workload.keys.min(first + workload.flush_every));
        let db = stores[contender].inner();
        time(keys.len(), || {
            puts[contender].0.push(time(keys.len(), || put(db, &keys, workload.value_len)));
            db.flush().unwrap();
            db.wait_for_compact(&WaitForCompactOptions::default()).unwrap();
        })
    });
    drop(stores);
    for (contender, folder) in contenders.iter().zip(folders) {
        _ = fs::remove_dir_all(contender.folder(workload));
        fs::rename(folder.keep(), contender.folder(workload)).unwrap();
    }
    (puts, whole)
}

pub fn put_each(db: &DB, keys: &[impl AsRef<[u8]>], value_len: usize) {
    keys.iter().for_each(|key| db.put(key, &value(key)[..value_len]).unwrap());
}

/// Leaves the same memtable in a fraction of the time, for loads that are not being measured.
pub fn put_in_bulk(db: &DB, keys: &[impl AsRef<[u8]>], value_len: usize) {
    let (mut sorted, mut batch) =
        (Vec::from_iter(keys.iter().map(AsRef::as_ref)), WriteBatch::default());
    sorted.sort_unstable();
    sorted.iter().for_each(|key| batch.put(key, &value(key)[..value_len]));
    #[cfg(rocksdb_borrows_batches)]
    let batch = &batch;
    db.write_without_wal(batch).unwrap();
}

/// Compresses to about half.
pub fn value(key: &impl AsRef<[u8]>) -> [u8; 100] {
    let mut value = [b'v'; 100];
    fastrand::Rng::with_seed(twox_hash::XxHash3_64::oneshot(key.as_ref())).fill(&mut value[..40]);
    value
}

enum Engine {
    Plain(DB, Option<Filters>),
    Gated(Db),
}

pub struct Store {
    engine: Engine,
    _folder: Option<TempDir>,
    _pinned: Vec<Mmap>,
}

impl Store {
    pub fn inner(&self) -> &DB {
        match &self.engine {
            Engine::Plain(db, _) => db,
            Engine::Gated(db) => db,
        }
    }

    /// Flushes, and waits for the compactions that follow.
    pub fn settle(&self) {
        self.inner().flush().unwrap();
        self.inner().wait_for_compact(&WaitForCompactOptions::default()).unwrap();
    }

    pub fn gated(&self) -> Option<&Db> {
        if let Engine::Gated(db) = &self.engine { Some(db) } else { None }
    }

    pub fn stats(&self) -> Option<Stats> {
        match &self.engine {
            Engine::Plain(_, filters) => filters.as_ref().map(Filters::stats),
            Engine::Gated(db) => Some(db.stats()),
        }
    }

    /// How many of `keys` are found, one at a time.
    pub fn get<K: AsRef<[u8]>>(&self, keys: &[K]) -> usize {
        let found = |key: &&K| match &self.engine {
            Engine::Plain(db, _) => db.get_pinned(key).unwrap().is_some(),
            Engine::Gated(db) => db.get_pinned(key).unwrap().is_some(),
        };
        keys.iter().filter(found).count()
    }

    pub fn get_in_batches<K: AsRef<[u8]>>(&self, keys: &[K]) -> usize {
        let family = self.inner().cf_handle("default").unwrap();
        let read = |batch: &[K]| match &self.engine {
            Engine::Plain(db, _) => db.batched_multi_get_cf(&family, batch, false),
            Engine::Gated(db) => db.batched_multi_get_cf(&family, batch, false),
        };
        keys.chunks(BATCH).flat_map(read).filter(|value| value.as_ref().unwrap().is_some()).count()
    }

    /// Tables, and sorted runs.
    pub fn shape(&self) -> (usize, usize) {
        let mut levels: Vec<_> =
            self.inner().live_files().unwrap().iter().map(|file| file.level).collect();
        let tables = levels.len();
        levels.sort_unstable();
        levels.dedup_by(|a, b| a == b && *a != 0);
        (tables, levels.len())
    }

    pub fn filter_bytes(&self) -> u64 {
        let properties = self.inner().property_value("rocksdb.aggregated-table-properties");
        let properties = properties.unwrap().unwrap();
        let after = properties.split("filter block size=").nth(1).unwrap();
        after.split(';').next().unwrap().parse().unwrap()
    }
}
