//! A RocksDB database as a source of tables.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::any_filter::AnyFilter;
use super::model::{Finding, Fix, Report};
use super::store::{ListingFlaw, Properties, Table, TableStore, Visit, Visited};
use super::{table_findings, tree_findings};
use crate::error::Error;
use crate::rocks::offline::last_run::LastRun;
use crate::rocks::offline::live_tables::LiveTableScan;
use crate::rocks::offline::manifest::{self, LiveTable};
use crate::rocks::sst::file::{FilterForm, OpenTableFile};
use crate::rocks::sst::filter::TableFilter;
use crate::rocks::sst::order::Order;
use crate::rocks::sst::sidecar::{self, Sidecar};
use crate::stats::Unusable;

/// It holds nothing, because each scan reads the MANIFEST afresh.
pub(super) struct RocksStore;

impl TableStore for RocksStore {
    fn visit(&self, scan: LiveTableScan<'_>, visit: Visit<'_>) -> Result<Visited, Error> {
        scan.run(|family, live| visit(family, live, &|| open_live(live)))
    }

    fn last_run(&self, folder: &Path) -> Option<LastRun> {
        Some(LastRun::of(folder))
    }

    fn findings(&self, scan: LiveTableScan<'_>, report: &Report) -> Vec<Finding> {
        let torn = self.listing_flaws(scan.folder).into_iter().filter(|flaw| flaw.is_damage);
        let torn = torn.map(|ListingFlaw { file, message, .. }| {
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

    fn listing_flaws(&self, folder: &Path) -> Vec<ListingFlaw> {
        let (unlisted, cut_short) = manifest::unlisted_tables(folder).unwrap_or_default();
        let torn = cut_short.then(|| ListingFlaw {
            file: folder.to_owned(),
            message: format!(
                "its MANIFEST ends inside a record, and leaves out {} of the tables beside it",
                unlisted.len()
            ),
            is_damage: !unlisted.is_empty(),
        });
        let note = |file: PathBuf| {
            let message = "the MANIFEST does not list it, so RocksDB does not read it".to_owned();
            ListingFlaw { file, message, is_damage: false }
        };
        torn.into_iter().chain(unlisted.into_iter().map(note)).collect()
    }

    fn sidecars(&self, folder: &Path) -> Result<Vec<PathBuf>, Error> {
        sidecar::list(folder)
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

impl Table for OpenTableFile {
    fn properties(&self) -> Properties {
        let facts = self.facts();
        Properties {
            column_family: Some(facts.family.text()).filter(|name| !name.is_empty()),
            format_version: Some(facts.format_version),
            order: Order::named(&facts.comparator.text()),
            keyless: !facts.has_keys(),
            filter_bytes: facts.filter_bytes,
            filter_entries: Some(facts.filter_entries()),
            prefix_extractor: facts.prefixes.then(|| facts.prefix_extractor.text()),
            no_whole_keys: !facts.whole_keys,
            no_checksum: !facts.checksummed,
            obsolete_filter: facts.filter_form == FilterForm::Obsolete,
            ingested: facts.ingested,
        }
    }

    fn entries(&self) -> Result<u64, String> {
        Ok(self.facts().entries)
    }

    fn filter(&self) -> Result<AnyFilter, Unusable> {
        TableFilter::read(self).map(Into::into)
    }

    fn for_each_key(&self, visit: &mut dyn FnMut(&[u8])) -> Result<(), String> {
        let scanned = self.scan(|key| {
            visit(key);
            true
        });
        scanned.map_err(|failure| failure.cause())
    }

    fn sidecar(&self, path: &Path) -> Option<Sidecar> {
        Sidecar::of(path, self)
    }
}
