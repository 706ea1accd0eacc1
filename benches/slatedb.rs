//! SlateDB's speed with our filters and with its own, on a store in memory, where a filter's own
//! cost shows most. `examples/slatedb.rs` counts the object reads.

#[path = "timing/mod.rs"]
#[expect(dead_code, reason = "this benchmark has no sections, and measures no memory")]
mod timing;

use std::sync::Arc;

use skipstone::{Config, SlateFilters};
use slatedb::config::{FlushOptions, FlushType, Settings};
use slatedb::object_store::memory::InMemory;
use slatedb::{BloomFilterPolicy, Db, FilterPolicy, WriteBatch};
use timing::{Key, absent_keys, interleave, key, time};

const TABLES: usize = 7;
const KEYS_A_TABLE: u64 = 200_000;
const LOOKUPS: usize = 5_000;

fn main() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let builtin: Vec<Arc<dyn FilterPolicy>> = vec![Arc::new(BloomFilterPolicy::new(10))];
    let databases = [builtin, SlateFilters::new(&Config::default()).policies()].map(|policies| {
        let settings = Settings { compactor_options: None, ..Settings::default() };
        let db = Db::builder("db", Arc::new(InMemory::new())).with_settings(settings);
        runtime.block_on(db.with_filter_policies(policies).build()).unwrap()
    });
    let loading = interleave(TABLES, 2, |db, table| {
        let keys: Vec<_> =
            (0..KEYS_A_TABLE).map(|index| key(index + table as u64 * KEYS_A_TABLE)).collect();
        time(keys.len(), || runtime.block_on(load(&databases[db], &keys)).unwrap())
    });
    let race = |keys: Vec<Key>, present: bool| {
        interleave(keys.len() / LOOKUPS, 2, |db, round| {
            let look_up = async {
                for key in &keys[round * LOOKUPS..][..LOOKUPS] {
                    assert_eq!(databases[db].get(key).await.unwrap().is_some(), present);
                }
            };
            time(LOOKUPS, || runtime.block_on(look_up))
        })
    };
    let stored = (0..21 * LOOKUPS as u64).map(|index| key(index * 13)).collect();
    println!("| | built-in | Skipstone | speed |\n|---|---|---|---|");
    for (name, times) in [
        ("loading", loading),
        ("absent", race(absent_keys(21 * LOOKUPS), false)),
        ("present", race(stored, true)),
    ] {
        println!(
            "| {name} | {:.0} ns | {:.0} ns | {} |",
            times[0].median(),
            times[1].median(),
            times[1].speedup_over(&times[0])
        );
    }
}

async fn load(db: &Db, keys: &[Key]) -> Result<(), slatedb::Error> {
    for keys in keys.chunks(1000) {
        let mut batch = WriteBatch::new();
        keys.iter().for_each(|key| batch.put(key, [b'v'; 100]));
        db.write(batch).await?;
    }
    db.flush_with_options(FlushOptions { flush_type: FlushType::MemTable }).await
}
