//! A RocksDB database as a source of tables.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::any_filter::AnyFilter;
use super::model::{Finding, Fix, Report};
use super::store::{ListingProblem, Properties, Table, TableStore, Visit, Visited};
use super::{table_findings, tree_findings};
use skipstone_adapter::offline::last_run::LastRun;
use skipstone_adapter::offline::live_tables::LiveTableScan;
use skipstone_adapter::offline::manifest::{self, LiveTable};
use skipstone_core::Error;
use skipstone_core::format::ranges::RangeFilter;
use skipstone_core::stats::Unusable;
use skipstone_engine::host::Order;
use skipstone_engine::host::files::LocalFiles;
use skipstone_engine::host::{FilterForm, TableFile};
use skipstone_engine::table::extra_blocks;
use skipstone_engine::table::filter::TableFilter;
use skipstone_engine::table::scan::KeyScan;
use skipstone_engine::table::sidecar::{self, Sidecar};

/// It holds nothing, because each scan reads the MANIFEST afresh.
pub struct RocksStore;

impl TableStore for RocksStore {
    fn visit(&self, scan: LiveTableScan<'_>, visit: Visit<'_>) -> Result<Visited, Error> {
        scan.run(|family, live| visit(family, live, &|| open_live(live)))
    }

    fn last_run(&self, folder: &Path) -> Option<LastRun> {
        Some(LastRun::of(folder))
    }

    fn has_our_filter(&self, live: &LiveTable) -> bool {
        open_live(live)
            .is_ok_and(|it| it.chosen_filter(&live.path).filter.is_ok_and(|it| it.is_ours()))
    }

    fn findings(&self, scan: LiveTableScan<'_>, report: &Report) -> Vec<Finding> {
        let torn =
            self.listing_problems(scan.folder).into_iter().filter(|problem| problem.is_damage);
        let torn = torn.map(|ListingProblem { file, message, .. }| {
            let remedy = "Copy the directory before RocksDB deletes them, and restore the MANIFEST or run `ldb repair`.";
            let message = format!("The database may be missing tables, as {message}.");
            Finding { files: vec![file.display().to_string()], ..Finding::new(Finding::TORN_MANIFEST, message, remedy, Fix::default()) }
        });
        torn.chain(table_findings::about(&report.tables))
            .chain(tree_findings::about(scan, report))
            .collect()
    }

    fn unflushed_writes(&self, folder: &Path) -> Option<&'static str> {
        let entries = folder.read_dir().into_iter().flatten().flatten();
        let logs: Vec<_> =
            entries.filter(|entry| entry.path().extension() == Some(OsStr::new("log"))).collect();
        // With no log here at all, it is in a `wal_dir` elsewhere, and may hold anything.
        (logs.is_empty() || logs.iter().any(|log| log.metadata().is_ok_and(|file| file.len() > 0)))
            .then_some(
                "the log may hold writes that are in no table yet; `skipstone get` sees those too",
            )
    }

    fn listing_problems(&self, folder: &Path) -> Vec<ListingProblem> {
        let (unlisted, cut_short) = manifest::unlisted_tables(folder).unwrap_or_default();
        let torn = cut_short.then(|| ListingProblem {
            file: folder.to_owned(),
            message: format!(
                "its MANIFEST ends inside a record, and leaves out {} of the tables beside it",
                unlisted.len()
            ),
            is_damage: !unlisted.is_empty(),
        });
        let note = |file: PathBuf| {
            let message = "the MANIFEST does not list it, so RocksDB does not read it".to_owned();
            ListingProblem { file, message, is_damage: false }
        };
        torn.into_iter().chain(unlisted.into_iter().map(note)).collect()
    }

    fn sidecars(&self, folder: &Path) -> Result<Vec<PathBuf>, Error> {
        Ok(sidecar::list(&LocalFiles, folder)?
            .into_iter()
            .filter(|file| !sidecar::is_temporary(file))
            .collect())
    }

    fn was_replaced(&self, scan: LiveTableScan<'_>, table: &LiveTable) -> bool {
        !table.path.exists() && !scan.lists(&table.path)
    }
}

/// Every report opens the tables that the MANIFEST lists through this.
fn open_live<'a>(live: &LiveTable) -> Result<Box<dyn Table + 'a>, String> {
    let file = live.open().map_err(|failure| failure.cause())?;
    Ok(Box::new(file))
}

impl Table for Box<dyn TableFile> {
    fn properties(&self) -> Properties {
        let stored = (**self).properties();
        Properties {
            column_family: Some(stored.column_family.clone()).filter(|name| !name.is_empty()),
            format_version: Some(stored.format_version),
            order: Order::named(&stored.comparator),
            keyless: !stored.has_keys(),
            tombstones: stored.deletions,
            filter_bytes: stored.filter_bytes,
            filter_entries: Some(stored.filter_entries()),
            prefix_extractor: stored.prefixes.then(|| stored.prefix_extractor.clone()),
            no_whole_keys: !stored.whole_keys,
            no_checksum: !stored.checksummed,
            obsolete_filter: stored.filter_form == FilterForm::Obsolete,
            ingested: stored.ingested,
            unknown_extra_blocks: extra_blocks::listed(stored).is_err(),
        }
    }

    fn entries(&self) -> Result<u64, String> {
        Ok((**self).properties().entries)
    }

    fn filter(&self) -> Result<AnyFilter, Unusable> {
        TableFilter::read(&**self).map(Into::into)
    }

    fn extra_filter(&self) -> Option<Result<AnyFilter, Unusable>> {
        Some(extra_blocks::read_keys(&**self)?.map(Into::into))
    }

    fn range_filter(&self) -> Option<Result<RangeFilter<'static>, Unusable>> {
        extra_blocks::read_ranges(&**self)
    }

    fn for_each_key(&self, visit: &mut dyn FnMut(&[u8])) -> Result<(), String> {
        let scanned = KeyScan::of(&**self).and_then(|mut scan| {
            scan.advance(|key| {
                visit(key);
                true
            })
        });
        scanned.map(drop).map_err(|failure| failure.cause())
    }

    fn sidecar(&self, path: &Path) -> Option<Sidecar> {
        Sidecar::of(path, (**self).properties())
    }
}
