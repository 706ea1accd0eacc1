//! Putting the policy and the table shim into a user's options.

use std::fmt;
use std::sync::Arc;

use rocksdb::Options;

use crate::config::Config;
use crate::error::Error;
use skipstone_adapter::binding::opened;
use skipstone_core::stats::Stats;
use skipstone_engine::installation::Installation;

/// Gives every table written with `options` a Skipstone filter, and has every table read with them
/// ask its filter before the disk. Tables that have RocksDB's own filters go on using those.
///
/// This works for any kind of RocksDB database, and for `SstFileWriter`. Call it last, as a later
/// `set_block_based_table_factory` or `optimize_for_point_lookup` undoes it, and call it on the
/// options of each column family. All other options stay as they are.
///
/// ```
/// let folder = tempfile::tempdir()?;
/// let mut options = rocksdb::Options::default();
/// options.create_if_missing(true);
/// let filters = skipstone::install(&mut options, &"bloom:20".parse()?)?;
///
/// let db = rocksdb::DB::open(&options, &folder)?;
/// db.put("apple", "red")?;
/// db.put("cherry", "red")?;
/// db.flush()?;
/// assert_eq!(db.get("banana")?, None);
/// assert_eq!(filters.stats().total.reads_skipped, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If the linked RocksDB is not the expected one, the tables are not block-based, or the
/// comparator may call different bytes equal. The options are then unchanged.
pub fn install(options: &mut Options, config: &Config) -> Result<Filters, Error> {
    Ok(Filters { installation: opened::install(options, config)? })
}

/// A handle on the filters of every database that uses the options given to [`install`]. Dropping
/// it changes nothing.
#[derive(Clone)]
pub struct Filters {
    installation: Arc<Installation>,
}

impl Filters {
    /// What the filters have saved so far, and which tables have none that can be used.
    pub fn stats(&self) -> Stats {
        self.installation.stats()
    }
}

impl fmt::Debug for Filters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Filters")
            .field("config", &self.installation.catalog().settings)
            .finish_non_exhaustive()
    }
}
