//! What is wrong or wasteful in a RocksDB database as a whole, and the remedy.

use std::collections::HashMap;
use std::path::PathBuf;

use super::model::{FamilyReport, Finding, Fix, Reader, Report, TableReport};
use super::table_findings::BACKFILL_RANGES;
use crate::text::size;
use skipstone_adapter::offline::last_run::BlockCache;
use skipstone_adapter::offline::live_tables::LiveTableScan;
use skipstone_adapter::table::local_source;
use skipstone_engine::table::dead_sidecars::DeadSidecars;
use skipstone_engine::table::sidecar::table_id_of;

/// More than twice as many as RocksDB starts to compact at.
const MANY_LEVEL_0_TABLES: f64 = 9.5;

pub fn about(scan: LiveTableScan<'_>, report: &Report) -> Vec<Finding> {
    let of_family = |family| [crowded_level_0(family, report), lacking_ranges(family, report)];
    let of_families = report.column_families.iter().flat_map(of_family).flatten();
    thrashing(report).into_iter().chain(of_families).chain(stale_sidecars(scan, report)).collect()
}

fn tables_of<'r>(
    family: &'r FamilyReport,
    report: &'r Report,
) -> impl Iterator<Item = &'r TableReport> {
    family.levels.iter().flat_map(|level| &report.tables[level.members.clone()])
}

fn setting(options: String) -> Fix {
    Fix { rocksdb_options: Some(options), ..Fix::default() }
}

/// Skipstone pins its filters, or keeps them to a limit that no file records.
fn thrashing(report: &Report) -> Vec<Finding> {
    let mut caches: HashMap<&BlockCache, Vec<&TableReport>> = HashMap::new();
    for family in report.column_families.iter().filter(|family| family.reader == Reader::Stock) {
        let Some(cache) = family.run.cache.as_ref().filter(|cache| cache.capacity > 0) else {
            continue;
        };
        let is_cached = |table: &&TableReport| {
            table.in_use().is_some_and(|it| family.run.caches_filters || it.partitions > 1)
        };
        caches.entry(cache).or_default().extend(tables_of(family, report).filter(is_cached));
    }
    let finding = |(cache, tables): (&BlockCache, Vec<&TableReport>)| {
        let bytes: u64 = tables.iter().map(|table| table.filter_bytes()).sum();
        let is_whole =
            |table: &&TableReport| table.in_use().is_some_and(|filter| filter.partitions == 1);
        // Level 0's may be pinned. Any other must fit in one shard.
        let deeper = tables.iter().copied().filter(is_whole).filter(|table| table.level != Some(0));
        let (largest, shard) = (
            deeper.map(TableReport::filter_bytes).max(),
            cache.capacity.unbounded_shr(cache.shard_bits),
        );
        let reason = match largest.filter(|&largest| largest > shard) {
            _ if bytes > cache.capacity => {
                format!("{} of them share a block cache of {}", size(bytes), size(cache.capacity))
            }
            Some(largest) => format!(
                "one of {} must fit in a shard of the block cache, which has {}",
                size(largest),
                size(shard)
            ),
            None => return None,
        };
        let options = match tables.iter().all(is_whole) {
            true => "cache_index_and_filter_blocks=false".to_owned(),
            false => format!("block_cache={}M", (cache.capacity + 2 * bytes).div_ceil(1 << 20)),
        };
        let message = format!("Filters are read from disk again and again, as {reason}.");
        let advice = format!("Keep all {} of them in memory.", size(bytes));
        let fix = setting(format!("block_based_table_factory={{{options}}}"));
        Some(Finding::new("filters-thrash-block-cache", message, &advice, fix))
    };
    caches.into_iter().filter_map(finding).collect()
}

fn crowded_level_0(family: &FamilyReport, report: &Report) -> Option<Finding> {
    let top = tables_of(family, report).filter(|table| table.level == Some(0));
    let asked: f64 = top.map(|table| table.coverage).sum();
    (asked > MANY_LEVEL_0_TABLES && !family.run.not_levelled).then(|| {
        let message = format!(
            "In column family {:?}, a lookup asks {asked:.0} tables in level 0.",
            family.name
        );
        let advice = "Let compaction catch up, and give it more threads if it cannot.";
        Finding::new(
            "many-level-0-tables",
            message,
            advice,
            setting("disable_auto_compactions=false".to_owned()),
        )
    })
}

fn lacking_ranges(family: &FamilyReport, report: &Report) -> Option<Finding> {
    let is_bare = |table: &&TableReport| {
        !table.keyless && table.sidecar.is_some() && table.range_filter.is_none()
    };
    let bare = tables_of(family, report).filter(is_bare).filter(|table| !table.bad_ranges).count();
    (bare > 0 && family.sum.range_filters > 0 && family.reader == Reader::Skipstone).then(|| {
        let message = format!(
            "Column family {:?} has range filters, but {bare} of its tables lack one, so scans read those.",
            family.name
        );
        Finding::new("no-range-filter", message, "", Fix { command: Some(BACKFILL_RANGES), ..Fix::default() })
    })
}

fn stale_sidecars(scan: LiveTableScan<'_>, report: &Report) -> Option<Finding> {
    let open = || {
        report
            .tables
            .iter()
            .filter_map(|table| Some((table.file.clone(), table_id_of(table.sidecar.as_ref()?)?)))
            .collect()
    };
    let in_folder = |folder: &PathBuf| {
        DeadSidecars::default().find(local_source(), folder, open).unwrap_or_default()
    };
    let dead: Vec<_> = scan
        .table_folders()
        .ok()
        .filter(|_| scan.family.is_none())?
        .iter()
        .flat_map(in_folder)
        .collect();
    dead.first()?;
    let message =
        format!("Sidecars that belong to no live table, and only take up room: {}.", dead.len());
    let fix = Fix { command: Some("skipstone backfill DB --filter none"), ..Fix::default() };
    let files = dead.iter().map(|path| path.display().to_string()).collect();
    Some(Finding { files, ..Finding::new("stale-sidecar", message, "", fix) })
}
