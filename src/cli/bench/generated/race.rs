//! Four databases with the same keys, and their lookups timed in turn.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rocksdb::{
    BlockBasedOptions, DB, DBCompressionType, DEFAULT_COLUMN_FAMILY_NAME, Options, PrefixRange,
    ReadOptions, WaitForCompactOptions, WriteBatch,
};

use crate::cli::bench::ribbon::ribbon_setting;
use crate::cli::{database, progress};
use crate::{Config, Db, KeyHash};

const VALUE: [u8; 100] = [b'v'; 100];
const MOST_LOOKUPS: usize = 100_000;
const MOST_SCANS: usize = 2000;
const ROUNDS: usize = 5;
const BATCH: usize = 32;

/// The passes over absent keys in a round: single, in batches, and mixed with present keys.
const PASSES: usize = 3;

/// With compaction after every fourth, this many flushes leave several sorted runs.
const FLUSHES: usize = 26;

pub(super) struct Workload {
    present: Vec<Vec<u8>>,
    /// No pass repeats another's keys, or a cache would learn the false positives.
    absent: Vec<Vec<Vec<u8>>>,
}

impl Workload {
    pub(super) fn new(mut present: Vec<Vec<u8>>) -> Self {
        // Ordering by hash shuffles the keys, and brings repeats together.
        present.sort_by_cached_key(|key| KeyHash::of(key).0);
        present.dedup();
        let stored: HashSet<&[u8]> = present.iter().map(Vec::as_slice).collect();
        // Each absent key sorts just after a stored one, so key ranges alone cannot rule it out.
        let neighbour = |key: &Vec<u8>, pass: u8| {
            let mut absent = [key, &[b'~', pass][..]].concat();
            while stored.contains(&*absent) {
                absent.push(b'~');
            }
            absent
        };
        let pass = |pass: u8| Self::sample(&present).map(|key| neighbour(key, pass)).collect();
        let absent = (b'a'..).take(PASSES * ROUNDS).map(pass).collect();
        Self { present, absent }
    }

    fn sample(keys: &[Vec<u8>]) -> impl Iterator<Item = &Vec<u8>> {
        keys.iter().step_by((keys.len() / MOST_LOOKUPS).max(1)).take(MOST_LOOKUPS)
    }

    pub(super) fn keys(&self) -> usize {
        self.present.len()
    }

    pub(super) fn lookups(&self) -> usize {
        self.absent[0].len()
    }

    /// As many present keys as absent ones, in an order that a branch predictor cannot learn.
    fn mixed(&self, round: usize) -> Vec<&Vec<u8>> {
        let absent = &self.absent[round * PASSES + 2];
        let half = absent.len().div_ceil(4);
        // The offset gives each round other present keys.
        let present =
            self.present.iter().cycle().skip(round + 1).step_by(self.keys() / half).take(half);
        let mut keys = Vec::from_iter(present.chain(&absent[..half]));
        keys.sort_by_cached_key(|key| KeyHash::of(key).0.swap_bytes());
        keys
    }

    /// For each round, prefixes that no key has: stored keys, with other endings from the second half on.
    fn empty_scans(&self) -> Vec<Vec<Vec<u8>>> {
        let sorted = BTreeSet::from_iter(&self.present);
        let crossed = |pair: &[Vec<u8>]| {
            [&pair[0][..pair[0].len() / 2], &pair[1][pair[1].len() / 2..]].concat()
        };
        let is_empty = |prefix: &Vec<u8>| {
            sorted.range::<&Vec<u8>, _>(prefix..).next().is_none_or(|key| !key.starts_with(prefix))
        };
        let mut prefixes = self.present.windows(2).map(crossed).filter(is_empty);
        let spare = |round: usize| self.absent[round][0].clone();
        (0..ROUNDS)
            .map(|round| prefixes.by_ref().take(MOST_SCANS).chain([spare(round)]).collect())
            .collect()
    }

    fn bytes(&self) -> usize {
        self.present.iter().map(|key| key.len() + VALUE.len()).sum()
    }
}

#[derive(Default, serde::Serialize)]
pub(super) struct Row {
    pub(super) name: String,
    pub(super) tables: u64,
    pub(super) filter_bytes: u64,
    pub(super) data_blocks_read: u64,
    pub(super) absent_ns: f64,
    pub(super) absent_batch_ns: f64,
    pub(super) present_ns: f64,
    pub(super) mixed_ns: f64,
    pub(super) empty_scan_ns: f64,
}

#[derive(Clone, Copy)]
enum Contender {
    NoFilter,
    Bloom,
    /// With a Bloom filter in its memtable too, this is the best that stock RocksDB can do.
    Ribbon(f64),
    Skipstone,
}

enum Store {
    Stock(DB),
    Gated(Db),
}

impl Contender {
    fn name(self, config: &Config) -> String {
        match self {
            Self::NoFilter => "none".to_owned(),
            Self::Bloom => "rocksdb-bloom".to_owned(),
            Self::Ribbon(_) => "rocksdb-ribbon".to_owned(),
            Self::Skipstone => format!("skipstone {config}"),
        }
    }

    /// Each call makes a fresh block cache.
    fn options(self, workload: &Workload, config: &Config) -> Options {
        let (mut table, mut options) = (BlockBasedOptions::default(), Options::default());
        match self {
            Self::Bloom => table.set_bloom_filter(config.bits_per_key(), false),
            Self::Ribbon(setting) => {
                table.set_ribbon_filter(setting);
                options.set_memtable_prefix_bloom_ratio(0.02);
                options.set_memtable_whole_key_filtering(true);
            }
            Self::NoFilter | Self::Skipstone => {}
        }
        let bytes = workload.bytes();
        options.create_if_missing(true);
        options.set_compression_type(DBCompressionType::None);
        options.set_write_buffer_size((bytes / 8).max(4 << 20));
        options.set_target_file_size_base((bytes as u64 / 32).max(64 << 10));
        options.set_max_bytes_for_level_base((bytes as u64 / 8).max(256 << 10));
        options.set_block_based_table_factory(&table);
        options
    }

    fn open(self, options: &Options, path: &Path, config: &Config) -> Result<Store> {
        Ok(match self {
            Self::Skipstone => Store::Gated(Db::open(options, path, config)?),
            _ => Store::Stock(DB::open_cf_with_opts(
                options,
                path,
                [(DEFAULT_COLUMN_FAMILY_NAME, options.clone())],
            )?),
        })
    }
}

impl Store {
    fn inner(&self) -> &DB {
        match self {
            Self::Stock(db) => db,
            Self::Gated(db) => db,
        }
    }

    fn count_found(&self, keys: &[&Vec<u8>], batched: bool) -> Result<usize> {
        let family = self
            .inner()
            .cf_handle(DEFAULT_COLUMN_FAMILY_NAME)
            .context("no default column family")?;
        let mut found = 0;
        if batched {
            for batch in keys.chunks(BATCH) {
                let values = match self {
                    Self::Stock(db) => db.batched_multi_get_cf(&family, batch, false),
                    Self::Gated(db) => db.batched_multi_get_cf(&family, batch, false),
                };
                for value in values {
                    found += usize::from(value?.is_some());
                }
            }
        } else {
            for key in keys {
                let value = match self {
                    Self::Stock(db) => db.get_pinned(key),
                    Self::Gated(db) => db.get_pinned(key),
                };
                found += usize::from(value?.is_some());
            }
        }
        Ok(found)
    }

    /// Nanoseconds a scan, making its iterator included.
    fn time_scans(&self, prefixes: &[Vec<u8>]) -> Result<f64> {
        let start = Instant::now();
        for prefix in prefixes {
            let mut how = ReadOptions::default();
            how.set_iterate_range(PrefixRange(&prefix[..]));
            let mut rows = self.inner().raw_iterator_opt(how);
            rows.seek_to_first();
            rows.status()?;
        }
        Ok(start.elapsed().as_nanos() as f64 / prefixes.len() as f64)
    }

    /// Nanoseconds a key. Fails unless `expected` of the keys are found.
    fn time(&self, keys: &[&Vec<u8>], expected: usize, batched: bool) -> Result<f64> {
        let start = Instant::now();
        let found = self.count_found(keys, batched)?;
        let elapsed = start.elapsed();
        ensure!(found == expected, "found {found} keys where there should be {expected}");
        Ok(elapsed.as_nanos() as f64 / keys.len() as f64)
    }
}

/// The rows for no filter, RocksDB's Bloom, its Ribbon, and Skipstone.
pub(super) fn run(workload: &Workload, config: &Config, folder: &Path) -> Result<[Row; 4]> {
    let absent = Vec::from_iter(workload.absent.iter().map(Vec::from_iter));
    let present: Vec<_> = Workload::sample(&workload.present).step_by(4).collect();
    let mut rows: [Row; 4] = Default::default();
    let mut stores = Vec::new();
    for (row, contender) in rows.iter_mut().zip([
        Contender::NoFilter,
        Contender::Bloom,
        Contender::Ribbon(ribbon_setting(config.bits_per_key(), workload.keys() / 32, folder)?),
        Contender::Skipstone,
    ]) {
        row.name = contender.name(config);
        let path = folder.join(stores.len().to_string());
        let options = || contender.options(workload, config);
        load(contender.open(&options(), &path, config)?.inner(), workload, &row.name)?;

        let total = Db::open_for_read_only(&options(), &path, false, config)?.stats().total;
        (row.tables, row.filter_bytes) = (total.tables, total.filter_bytes);

        // RocksDB's statistics slow it down, so the blocks are counted apart from the timing.
        let mut counting = options();
        counting.enable_statistics();
        let store = contender.open(&counting, &path, config)?;
        let before = database::data_blocks_read(&counting);
        store.time(&absent[0], 0, false)?;
        row.data_blocks_read = database::data_blocks_read(&counting) - before;
        drop(store);
        let store = contender.open(&options(), &path, config)?;
        // A live database's memtable is half full.
        write(store.inner(), &workload.present[..workload.keys() / 20])?;
        stores.push(store);
    }

    let bar = progress::bar("timing lookups", Some((ROUNDS * stores.len()) as u64));
    let mut times: [[Vec<f64>; 5]; 4] = Default::default();
    let empty_scans = workload.empty_scans();
    for (round, absent) in absent.chunks(PASSES).enumerate() {
        let half_absent = workload.mixed(round);
        for (store, [single, batched, found, mixed, scans]) in stores.iter().zip(&mut times) {
            single.push(store.time(&absent[0], 0, false)?);
            batched.push(store.time(&absent[1], 0, true)?);
            found.push(store.time(&present, present.len(), false)?);
            mixed.push(store.time(&half_absent, half_absent.len() / 2, false)?);
            scans.push(store.time_scans(&empty_scans[round])?);
            bar.inc(1);
        }
    }
    for (row, times) in rows.iter_mut().zip(times) {
        [row.absent_ns, row.absent_batch_ns, row.present_ns, row.mixed_ns, row.empty_scan_ns] =
            times.map(|mut rounds| {
                rounds.sort_by(f64::total_cmp);
                rounds[ROUNDS / 2]
            });
    }
    Ok(rows)
}

/// Waiting for compaction after each flush gives every contender a tree of the same shape.
fn load(db: &DB, workload: &Workload, name: &str) -> Result<()> {
    let bar = progress::bar(format!("loading {name}"), Some(workload.keys() as u64));
    for flush in workload.present.chunks(workload.keys().div_ceil(FLUSHES)) {
        write(db, flush)?;
        bar.inc(flush.len() as u64);
        db.flush()?;
        db.wait_for_compact(&WaitForCompactOptions::default())?;
    }
    Ok(())
}

fn write(db: &DB, keys: &[Vec<u8>]) -> Result<()> {
    for keys in keys.chunks(1000) {
        let mut batch = WriteBatch::default();
        keys.iter().for_each(|key| batch.put(key, VALUE));
        #[cfg(rocksdb_borrows_batches)]
        let batch = &batch;
        db.write_without_wal(batch)?;
    }
    Ok(())
}
