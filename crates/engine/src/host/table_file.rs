//! A table's file, and what it takes to open one.

use std::path::Path;
use std::sync::Arc;

use skipstone_core::filter::aligned::{AlignedBytes, Block};
use skipstone_core::stats::Unusable;

use super::files::FileSystem;
use super::keys::PrefixExtractor;
use super::properties::TableProperties;
use super::shared_types::{BlockLocation, TableIdentity};

/// Opens the tables of one column family through its database's `Env`, or those of no open database.
pub trait TableSource: Send + Sync {
    fn open(&self, path: &Path) -> Result<Box<dyn TableFile>, Unusable>;
    fn files(&self) -> &dyn FileSystem;
    fn options(&self) -> &TableOptions;

    /// Opens a table, and fails if another table has taken its name.
    fn open_expecting(
        &self,
        path: &Path,
        expected: &TableIdentity,
    ) -> Result<Box<dyn TableFile>, Unusable> {
        let file = self.open(path)?;
        if expected.admits(&file.properties().identity) {
            Ok(file)
        } else {
            Err(Unusable::Unreadable("it is not the table that the MANIFEST names".to_owned()))
        }
    }
}

/// The user's options that bear on a column family's filters.
#[derive(Clone, Default)]
pub struct TableOptions {
    pub block_cache: Option<Arc<dyn BlockCache>>,
    /// `cache_index_and_filter_blocks`.
    pub cache_filters: bool,
    /// `optimize_filters_for_hits`.
    pub filters_for_hits: bool,
    /// Whether the user has set RocksDB's Bloom or Ribbon policy.
    pub has_policy: bool,
    /// The prefix extractor, if there is one that may be used.
    pub extractor: Option<PrefixExtractor>,
}

/// An open table. Each method that reads gives [`Unusable::Damaged`] for corruption, and
/// [`Unusable::Unreadable`] for a failure that may pass.
pub trait TableFile {
    fn properties(&self) -> &TableProperties;
    fn source(&self) -> &Arc<dyn TableSource>;

    /// The blocks of the filter in key order. A whole filter is one partition.
    fn filter_partitions(&self) -> Result<Vec<FilterPartition>, Unusable>;

    /// Reads a block, and verifies the table's checksum of it.
    fn read_block(&self, location: BlockLocation) -> Result<AlignedBytes, Unusable>;

    /// Fails wherever RocksDB would refuse to open the table.
    fn keys(&self) -> Result<Box<dyn KeyIterator>, Unusable>;

    fn stock_reader(&self) -> NewStockReader;
}

pub struct FilterPartition {
    /// No key in the partition is greater. It is empty for a whole filter.
    pub last_key: Vec<u8>,
    pub location: BlockLocation,
}

/// The key of every point entry in a table, without its timestamp. It reads through no cache.
pub trait KeyIterator: Send {
    /// Gives `visit` the next keys, for as long as it returns true. Returns whether the table has ended.
    fn advance(&mut self, visit: &mut dyn FnMut(&[u8]) -> bool) -> Result<bool, Unusable>;
}

/// One of RocksDB's own filter blocks, whose metadata has been found to fit its length. RocksDB's reader
/// trusts that metadata.
pub struct CheckedBlock<'a>(pub(crate) Block<'a>);

impl<'a> CheckedBlock<'a> {
    pub fn into_block(self) -> Block<'a> {
        self.0
    }
}

/// Makes RocksDB's reader for one of its own filter blocks.
pub type NewStockReader = for<'a> fn(CheckedBlock<'a>) -> Arc<dyn StockReader + 'a>;

/// RocksDB's reader for one of its own filter blocks.
pub trait StockReader: Send + Sync {
    fn bytes(&self) -> &[u8];
    fn may_contain(&self, entry: &[u8]) -> bool;

    /// RocksDB's estimate of the false-positive rate of one of its Bloom filters.
    fn bloom_rate(&self, legacy: bool, keys: usize, bytes: usize, probes: u8) -> f64;
}

pub trait BlockCache: Send + Sync {
    /// The same for every reference to one cache.
    fn id(&self) -> usize;
    fn has_strict_limit(&self) -> bool;
    fn new_placeholders(&self) -> Box<dyn Placeholders>;
}

/// Entries that take up room in a block cache, for memory that is held outside it. They keep the cache
/// alive, and are removed when this is dropped.
pub trait Placeholders: Send {
    fn cache_capacity(&self) -> usize;

    /// Returns the bytes that they take now, which are fewer if a strict cache has no room.
    fn resize(&mut self, bytes: usize) -> usize;

    /// Returns whether the cache had evicted any of them. The next `resize` replaces those.
    fn drop_evicted(&mut self) -> bool;
}
