//! Loads the same keys into SlateDB three times, and counts the object reads that absent keys cost.
//!
//!     cargo run --features slatedb --example slatedb [FOLDER | s3://BUCKET/PREFIX]
//!
//! With no argument it uses a temporary folder. For S3 it takes the usual `AWS_` variables. What it
//! writes to a folder or bucket that you name stays there.

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

use futures_core::stream::BoxStream;
use skipstone::{Config, SlateFilters};
use slatedb::config::{FlushOptions, FlushType, Settings};
use slatedb::db_cache::{SplitCache, moka::MokaCache};
use slatedb::object_store::{self as store, ObjectStore, path::Path};
use slatedb::{BloomFilterPolicy, Db, FilterPolicy, WriteBatch};

const TABLES: u64 = 4;
const KEYS: u64 = 100_000;
const LOOKUPS: u64 = 10_000;

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let scratch = tempfile::tempdir()?;
    let location = std::env::args().nth(1).unwrap_or_else(|| scratch.path().display().to_string());
    let (inner, root): (Box<dyn ObjectStore>, &str) = match location.strip_prefix("s3://") {
        Some(url) => {
            let (bucket, root) = url.split_once('/').unwrap_or((url, ""));
            (
                Box::new(store::aws::AmazonS3Builder::from_env().with_bucket_name(bucket).build()?),
                root,
            )
        }
        None => {
            std::fs::create_dir_all(&location)?;
            (Box::new(store::local::LocalFileSystem::new_with_prefix(&location)?), "")
        }
    };
    let store = Arc::new(Counting { inner, table_reads: AtomicU64::new(0) });
    let run = SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis();

    let filters = SlateFilters::new(&Config::default());
    let builtin: Vec<Arc<dyn FilterPolicy>> = vec![Arc::new(BloomFilterPolicy::new(10))];
    let mut reads = serde_json::Map::new();
    for (name, policies) in
        [("none", vec![]), ("builtin", builtin), ("skipstone", filters.policies())]
    {
        // Filters and indexes are cached. Data is not, as in a database far larger than its cache.
        let cache = SplitCache::new().with_meta_cache(Some(Arc::new(MokaCache::new()))).build();
        let db = Db::builder(format!("{root}/{name}-{run}"), store.clone())
            .with_settings(Settings { compactor_options: None, ..Settings::default() })
            .with_db_cache(Arc::new(cache), 0)
            .with_filter_policies(policies)
            .build()
            .await?;
        load(&db).await?;
        let filter_bytes: u64 =
            db.manifest().all_sst_views().map(|view| view.sst.info.filter_len).sum();

        let before = store.table_reads.load(Ordering::Relaxed);
        for index in 0..LOOKUPS {
            assert_eq!(db.get(key(index * (KEYS / LOOKUPS)) + "-absent").await?, None);
        }
        let count = store.table_reads.load(Ordering::Relaxed) - before;
        println!(
            "{name:<10} {filter_bytes:>7} bytes of filters, {count:>6} object reads for {LOOKUPS} absent keys"
        );
        reads.insert(name.to_owned(), count.into());
        db.close().await?;
    }
    println!("{}", serde_json::Value::Object(reads));
    Ok(())
}

fn key(index: u64) -> String {
    format!("user{index:012}")
}

/// Makes tables whose ranges overlap, and reads a key from each to bring its index into the cache.
async fn load(db: &Db) -> Result<(), slatedb::Error> {
    for table in 0..TABLES {
        let mut batch = WriteBatch::new();
        (table..KEYS).step_by(TABLES as usize).for_each(|index| batch.put(key(index), [b'v'; 100]));
        db.write(batch).await?;
        db.flush_with_options(FlushOptions { flush_type: FlushType::MemTable }).await?;
        assert!(db.get(key(table)).await?.is_some());
    }
    Ok(())
}

#[derive(Debug)]
struct Counting {
    inner: Box<dyn ObjectStore>,
    table_reads: AtomicU64,
}

impl fmt::Display for Counting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

#[async_trait::async_trait]
impl ObjectStore for Counting {
    async fn get_opts(&self, at: &Path, how: store::GetOptions) -> store::Result<store::GetResult> {
        self.table_reads.fetch_add(at.as_ref().contains("/compacted/").into(), Ordering::Relaxed);
        self.inner.get_opts(at, how).await
    }

    async fn put_opts(
        &self,
        at: &Path,
        bytes: store::PutPayload,
        how: store::PutOptions,
    ) -> store::Result<store::PutResult> {
        self.inner.put_opts(at, bytes, how).await
    }

    async fn put_multipart_opts(
        &self,
        at: &Path,
        how: store::PutMultipartOptions,
    ) -> store::Result<Box<dyn store::MultipartUpload>> {
        self.inner.put_multipart_opts(at, how).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, store::Result<Path>>,
    ) -> BoxStream<'static, store::Result<Path>> {
        self.inner.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, store::Result<store::ObjectMeta>> {
        self.inner.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> store::Result<store::ListResult> {
        self.inner.list_with_delimiter(prefix).await
    }

    async fn copy_opts(
        &self,
        from: &Path,
        to: &Path,
        how: store::CopyOptions,
    ) -> store::Result<()> {
        self.inner.copy_opts(from, to, how).await
    }
}
