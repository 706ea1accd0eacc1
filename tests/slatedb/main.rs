//! Skipstone on the real SlateDB.

mod commands;
mod policies;
mod s3;

use std::ops::Range;
use std::sync::Arc;

use skipstone::SlateFilters;
use slatedb::config::{FlushOptions, FlushType, Settings};
use slatedb::object_store::ObjectStore;
use slatedb::{BloomFilterPolicy, Db, DbReadOps, FilterPolicy, WriteBatch};

type Policies = Vec<Arc<dyn FilterPolicy>>;

fn ours(setting: &str) -> SlateFilters {
    SlateFilters::new(&setting.parse().unwrap())
}

fn builtin() -> Policies {
    vec![Arc::new(BloomFilterPolicy::new(10))]
}

fn stored(index: u32) -> String {
    format!("key{:08}", index * 2)
}

fn absent(index: u32) -> String {
    format!("key{:08}", index * 2 + 1)
}

/// Databases in a folder are compressed, so that the commands must cope with that.
async fn open(store: &Arc<dyn ObjectStore>, policies: Policies) -> Db {
    let settings = Settings {
        compression_codec: store
            .to_string()
            .starts_with("Local")
            .then_some(slatedb::config::CompressionCodec::Zstd),
        compactor_options: None,
        garbage_collector_options: None,
        ..Settings::default()
    };
    Db::builder("db", store.clone())
        .with_settings(settings)
        .with_filter_policies(policies)
        .build()
        .await
        .unwrap()
}

async fn flush_keys(db: &Db, indices: impl Iterator<Item = u32>) {
    let mut batch = WriteBatch::new();
    indices.for_each(|index| batch.put(stored(index), "value"));
    db.write(batch).await.unwrap();
    db.flush_with_options(FlushOptions { flush_type: FlushType::MemTable }).await.unwrap();
}

async fn check_keys(db: &(impl DbReadOps + Sync), indices: Range<u32>) {
    for index in indices {
        assert!(db.get(stored(index)).await.unwrap().is_some(), "lost {}", stored(index));
        assert_eq!(db.get(absent(index)).await.unwrap(), None);
    }
}
