//! Reads a SlateDB database's tables, filters and keys, without writing to it.
//!
//! SlateDB has no call that returns a table's filter. But warming its cache for one table passes
//! that table's filter blocks to the registered policies, so this module registers policies that
//! copy them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use skipstone_core::Error;
use slatedb::config::DbReaderOptions;
use slatedb::db_cache::{SplitCache, moka::MokaCache};
use slatedb::manifest::{SortedRun, SsTableHandle, SsTableView};
use slatedb::object_store::aws::AmazonS3Builder;
use slatedb::object_store::local::LocalFileSystem;
use slatedb::object_store::{ObjectStore, path::Path as ObjectPath};
use slatedb::{
    BloomFilterPolicy, CacheTarget, DbCacheManagerOps, DbReader, DbReaderMode, FilterPolicy,
    SstReader,
};
use tokio::runtime::Runtime;

use super::filter::Placeholder;
use super::policy::NAME;
use super::ranges;

/// SlateDB would otherwise wait for ever for a server that has gone.
const RETRIES: u32 = 1;
const NEVER: Duration = Duration::from_secs(365 * 24 * 3600);

/// A table's filter section is smaller than this if it has only placeholders.
const LEAST_FILTER_BYTES: u64 = 64;

pub(crate) struct SlateTable {
    pub(crate) path: PathBuf,
    /// Sorted runs count from 1, newest first.
    pub(crate) level: u32,
    pub(crate) handle: SsTableHandle,
}

/// The filter of whole keys that a table has.
pub(crate) enum SlateBlock {
    None,
    Ours(Vec<u8>),
    BuiltIn(Vec<u8>),
    /// Stored under a policy name that we do not know.
    Other,
}

/// A filter policy that only keeps a copy of the last block that SlateDB asked it to decode.
struct CapturingPolicy {
    name: &'static str,
    seen: Mutex<Option<Vec<u8>>>,
}

impl CapturingPolicy {
    fn take(&self) -> Option<Vec<u8>> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

impl FilterPolicy for CapturingPolicy {
    fn name(&self) -> &str {
        self.name
    }

    fn builder(&self) -> Box<dyn slatedb::FilterBuilder> {
        Box::new(Placeholder)
    }

    fn decode(&self, data: &[u8]) -> Arc<dyn slatedb::Filter> {
        *self.seen.lock().unwrap_or_else(PoisonError::into_inner) = Some(data.to_vec());
        Arc::new(Placeholder)
    }

    fn estimate_size(&self, _: usize) -> usize {
        0
    }
}

pub(crate) struct SlateDatabase {
    location: PathBuf,
    reader: DbReader,
    tables: SstReader,
    policies: [Arc<CapturingPolicy>; 3],
    /// The first error that showed the object store to be unreachable.
    outage: OnceLock<String>,
    runtime: Runtime,
}

impl SlateDatabase {
    /// `location` is a folder, or an `s3://` URL to be used with the usual environment variables.
    pub(crate) fn open(location: &Path) -> Result<Self, Error> {
        let open = || -> Result<Self, Box<dyn std::error::Error>> {
            let url = location.to_str().and_then(|url| url.strip_prefix("s3://"));
            let (store, root): (Arc<dyn ObjectStore>, _) = match url {
                Some(url) => {
                    let (bucket, root) = url.split_once('/').unwrap_or((url, ""));
                    (
                        Arc::new(AmazonS3Builder::from_env().with_bucket_name(bucket).build()?),
                        ObjectPath::parse(root)?,
                    )
                }
                None => {
                    (Arc::new(LocalFileSystem::new_with_prefix(location)?), ObjectPath::default())
                }
            };
            let policies = [NAME, BloomFilterPolicy::NAME, ranges::NAME]
                .map(|name| Arc::new(CapturingPolicy { name, seen: Mutex::default() }));
            let options = DbReaderOptions {
                skip_wal_replay: true,
                // The reader must not move to a newer manifest while its tables are being read.
                manifest_poll_interval: NEVER,
                checkpoint_lifetime: 3 * NEVER,
                object_store_max_retries: Some(RETRIES),
                ..DbReaderOptions::default()
            };
            let reader = DbReader::builder(root.clone(), store.clone())
                .with_reader_mode(DbReaderMode::FollowLatest)
                .with_options(options)
                .with_filter_policies(policies.iter().map(|policy| policy.clone() as _).collect());
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let reader = runtime.block_on(reader.build())?;
            if reader.manifest().external_dbs().iter().any(|parent| !parent.sst_ids.is_empty()) {
                return Err("it is a clone that still shares tables; inspect the database that it came from".into());
            }
            // Each block that is read needs its table's index.
            let indexes =
                SplitCache::new().with_meta_cache(Some(Arc::new(MokaCache::new()))).build();
            let tables = SstReader::new(root, store, Some(Arc::new(indexes)), None);
            Ok(Self {
                location: location.to_owned(),
                reader,
                tables,
                policies,
                outage: OnceLock::new(),
                runtime,
            })
        };
        open().map_err(|cause| Error::unreadable(location, cause))
    }

    fn wait<T>(
        &self,
        work: impl Future<Output = Result<T, slatedb::Error>>,
    ) -> Result<T, slatedb::Error> {
        self.runtime.block_on(work).inspect_err(|error| {
            if error.kind() == slatedb::ErrorKind::Unavailable {
                self.outage.get_or_init(|| error.to_string());
            }
        })
    }

    /// Fails if the object store has been unreachable. The caller must not blame a table for such
    /// an error.
    pub(crate) fn check_reachable(&self) -> Result<(), Error> {
        self.outage.get().map_or(Ok(()), |cause| Err(Error::unreadable(&self.location, cause)))
    }

    /// The tables of each tree, by its name: the main one, and then one for each segment.
    pub(crate) fn trees(&self) -> Vec<(String, Vec<SlateTable>)> {
        let manifest = self.reader.manifest();
        let tables = |top: Vec<&SsTableView>, runs: &[SortedRun]| {
            let sorted = (1..)
                .zip(runs)
                .flat_map(|(level, run)| run.sst_views().iter().map(move |view| (level, view)));
            let table = |(level, view): (u32, &SsTableView)| {
                let path = self.location.join(format!("compacted/{}.sst", view.sst.id.value()));
                SlateTable { path, level, handle: view.sst.clone() }
            };
            top.into_iter().map(|view| (0, view)).chain(sorted).map(table).collect()
        };
        let mut trees = vec![(
            "default".to_owned(),
            tables(manifest.l0().iter().collect(), manifest.compacted()),
        )];
        for segment in manifest.segments() {
            let name = segment.prefix().escape_ascii().to_string();
            trees.push((name, tables(segment.l0().iter().collect(), segment.compacted())));
        }
        trees
    }

    /// The table's filter blocks: Skipstone's filter of keys, SlateDB's Bloom filter, and the range
    /// filter.
    fn blocks(&self, table: &SlateTable) -> Result<[Option<Vec<u8>>; 3], slatedb::Error> {
        self.wait(async {
            self.reader.evict_cached_sst(&table.handle, &[CacheTarget::Filters]).await?;
            self.reader.warm_sst(table.handle.id, &[CacheTarget::Filters]).await
        })?;
        Ok(self
            .policies
            .each_ref()
            .map(|policy| policy.take().filter(|bytes| bytes != Placeholder::BYTES)))
    }

    /// The table's filter of whole keys.
    pub(crate) fn block(&self, table: &SlateTable) -> Result<SlateBlock, slatedb::Error> {
        if table.handle.info.filter_len < LEAST_FILTER_BYTES {
            return Ok(SlateBlock::None);
        }
        Ok(match self.blocks(table)? {
            [Some(bytes), ..] => SlateBlock::Ours(bytes),
            [_, Some(bytes), _] => SlateBlock::BuiltIn(bytes),
            [.., Some(_)] => SlateBlock::None,
            _ => SlateBlock::Other,
        })
    }

    pub(crate) fn range_block(
        &self,
        table: &SlateTable,
    ) -> Result<Option<Vec<u8>>, slatedb::Error> {
        if table.handle.info.filter_len < LEAST_FILTER_BYTES {
            return Ok(None);
        }
        self.blocks(table).map(|[.., ranges]| ranges)
    }

    /// The number of rows in the table, or zero if it was written before SlateDB recorded that.
    pub(crate) fn entries(&self, table: &SlateTable) -> Result<u64, slatedb::Error> {
        let file = self.tables.open_with_handle(table.handle.clone())?;
        Ok(self.wait(file.stats())?.map_or(0, |stats| stats.num_rows()))
    }

    /// Gives `visit` the key of every entry, tombstones too.
    pub(crate) fn scan(
        &self,
        table: &SlateTable,
        mut visit: impl FnMut(&[u8]),
    ) -> Result<(), slatedb::Error> {
        let file = self.tables.open_with_handle(table.handle.clone())?;
        self.wait(async {
            for block in 0..file.index().await?.len() {
                file.read_block(block).await?.iter().for_each(|entry| visit(&entry.key));
            }
            Ok(())
        })
    }
}
