//! Lookups for a database of which there is no trace, drawn from its own keys.

use anyhow::{Context, Result, anyhow, ensure};
use rocksdb::{DB, ReadOptions};

use super::window::Windows;
use crate::KeyHash;
use crate::cli::traced_reads::{Key, Read};
use skipstone_adapter::offline::live_tables::LiveTableScan;
use skipstone_adapter::offline::manifest::{LiveFamily, LiveTable};
use skipstone_core::filter::hash::scale;
use skipstone_engine::table::scan::KeyScan;
use skipstone_inspect::text::shown;

/// About this many stored keys are sampled, and they may take this many bytes.
const SAMPLED_KEYS: f64 = 400_000.0;
const SAMPLED_BYTES: f64 = (32 << 20) as f64;

/// How many lookups are drawn for each sampled key, and the fewest in all.
const LOOKUPS_A_KEY: usize = 2;
const FEWEST_LOOKUPS: usize = 50_000;

/// A sample of the keys in one column family's tables.
pub(super) struct Sample {
    family: u32,
    present: Vec<Key>,
    /// Those whose newest entry is a tombstone, or is under a range deletion.
    deleted: Vec<Key>,
}

/// The same value for the same arguments, and otherwise an unrelated one.
fn random(index: usize, purpose: u8) -> u64 {
    KeyHash::of((index as u64 * 256 + u64::from(purpose)).to_le_bytes()).0
}

fn pick<T>(items: &[T], random: u64) -> &T {
    &items[scale(random, items.len() as u64)]
}

fn fraction(random: u64) -> f64 {
    random as f64 / u64::MAX as f64
}

/// Reads every table that `scan` lists, which have `entries` entries in all. `db` is the same database.
pub(super) fn sample(
    scan: LiveTableScan<'_>,
    entries: u64,
    windows: &Windows,
    db: &DB,
) -> Result<Vec<Sample>> {
    let in_table = |family: &LiveFamily, table: &LiveTable| {
        let (file, mut keys) = (table.open()?, Vec::new());
        KeyScan::of(&*file)?.advance(|key| {
            // Going by the hash, every table that has a key makes the same choice of it.
            let wanted = SAMPLED_KEYS.min(SAMPLED_BYTES / key.len() as f64) / entries as f64;
            if fraction(KeyHash::of(key).0.swap_bytes()) < wanted && windows.has(family.id, key) {
                keys.push(Key::from(key));
            }
            true
        })?;
        Ok::<_, crate::Unusable>(keys)
    };
    let mut uncached = ReadOptions::default();
    uncached.fill_cache(false);
    let mut samples = Vec::new();
    for scanned in scan.run(in_table)?.into_iter().filter(|family| !family.tables.is_empty()) {
        let mut keys = Vec::new();
        for (table, sampled) in scanned.tables {
            let name = table.path.file_name().unwrap_or_default().as_ref();
            keys.extend(
                sampled.map_err(|it| anyhow!("cannot read {}: {}", shown(name), it.cause()))?,
            );
        }
        keys.sort_unstable();
        keys.dedup();
        let handle =
            db.cf_handle(&scanned.family.name).context("a column family was not opened")?;
        let mut sample =
            Sample { family: scanned.family.id, present: Vec::new(), deleted: Vec::new() };
        for key in keys {
            let is_present = db.get_pinned_cf_opt(&handle, &key, &uncached)?.is_some();
            if is_present { &mut sample.present } else { &mut sample.deleted }.push(key);
        }
        samples.push(sample);
    }
    samples.retain(|sample| !(sample.present.is_empty() && sample.deleted.is_empty()));
    ensure!(!samples.is_empty(), "its tables have no keys");
    Ok(samples)
}

/// Draws lookups, of which `absent_share` are of absent keys. `weight_of` gives each column family's share of
/// those, by its id. Returns them, with the share of the absent keys that are deleted ones.
pub(super) fn draw(
    samples: &[Sample],
    absent_share: f64,
    weight_of: impl Fn(u32) -> f64,
) -> Result<(Vec<(u32, Read)>, f64)> {
    let present =
        Vec::from_iter(samples.iter().flat_map(|it| it.present.iter().map(|key| (it.family, key))));
    ensure!(
        absent_share == 1.0 || !present.is_empty(),
        "all of its keys are deleted, so --absent-share must be 1"
    );
    let mut total = 0.0;
    let ends = Vec::from_iter(samples.iter().map(|sample| {
        total += weight_of(sample.family);
        total
    }));
    let sampled: usize = samples.iter().map(|it| it.present.len() + it.deleted.len()).sum();
    let longest = samples
        .iter()
        .flat_map(|it| it.present.iter().chain(&it.deleted))
        .map(|key| key.len())
        .max();
    let fewest = FEWEST_LOOKUPS.min(SAMPLED_BYTES as usize / longest.unwrap_or(0).max(1));
    let (mut reads, mut absent, mut deleted) = (Vec::new(), 0u32, 0u32);
    for index in 0..fewest.max(LOOKUPS_A_KEY * sampled) {
        if fraction(random(index, 0)) > absent_share {
            let &(family, key) = pick(&present, random(index, 1));
            reads.push((family, Read::Get(key.clone())));
            continue;
        }
        let point = fraction(random(index, 2)) * total;
        let sample = &samples[ends.partition_point(|&end| end < point).min(samples.len() - 1)];
        // An absent key is a deleted one as often as a stored key is. Any other sorts just after a stored
        // key, so that the tables' ranges alone cannot rule it out.
        let place = scale(random(index, 1), (sample.present.len() + sample.deleted.len()) as u64);
        let key = match sample.present.get(place) {
            Some(key) => [key, &b"~"[..], &(index as u32).to_le_bytes()].concat().into(),
            None => sample.deleted[place - sample.present.len()].clone(),
        };
        (absent, deleted) = (absent + 1, deleted + u32::from(place >= sample.present.len()));
        reads.push((sample.family, Read::Get(key)));
    }
    Ok((reads, f64::from(deleted) / f64::from(absent.max(1))))
}
