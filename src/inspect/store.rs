//! A source of tables: all that the reports need from one kind of database.

use std::any::Any;
use std::path::{Path, PathBuf};

use super::any_filter::AnyFilter;
use super::model::{Finding, Report, Source};
use crate::error::Error;
use crate::format::ranges::RangeFilter;
use crate::rocks::offline::last_run::LastRun;
use crate::rocks::offline::live_tables::{LiveTableScan, ScannedFamily};
use crate::rocks::offline::manifest::{LiveFamily, LiveTable};
use crate::rocks::sst::files::Files;
use crate::rocks::sst::order::Order;
use crate::rocks::sst::sidecar::Sidecar;
use crate::stats::Unusable;

/// Opens a table, or says why not. A visitor calls it only for the tables that it needs.
pub(super) type Open<'a> = &'a dyn Fn() -> Result<Box<dyn Table + 'a>, String>;
/// A trait object cannot have a generic method, so each result travels in a box.
pub(super) type Visit<'a> = &'a (dyn Fn(&LiveFamily, &LiveTable, Open<'_>) -> Boxed + Sync);
pub(super) type Visited = Vec<ScannedFamily<Boxed>>;
type Boxed = Box<dyn Any + Send>;

pub(crate) struct ListingFlaw {
    pub(super) file: PathBuf,
    pub(super) message: String,
    /// Whether keys may have been lost.
    pub(super) is_damage: bool,
}

pub(crate) trait TableStore: Sync {
    /// Visits the tables that were live at one instant. Callers use `scan`.
    fn visit(&self, scan: LiveTableScan<'_>, visit: Visit<'_>) -> Result<Visited, Error>;

    /// How the database last ran. `None` where the tables' filters are all that matters.
    fn last_run(&self, _folder: &Path) -> Option<LastRun> {
        None
    }

    /// What is wrong or wasteful, with the remedies that suit this store.
    fn findings(&self, scan: LiveTableScan<'_>, report: &Report) -> Vec<Finding>;

    /// A warning, if there may be writes that are in no table yet.
    fn unflushed_writes(&self, folder: &Path) -> Option<&'static str>;

    /// Signs that the list of live tables is not whole.
    fn listing_flaws(&self, _folder: &Path) -> Vec<ListingFlaw> {
        Vec::new()
    }

    /// Every sidecar, whether or not its table still lives.
    fn sidecars(&self, _folder: &Path) -> Result<Vec<PathBuf>, Error> {
        Ok(Vec::new())
    }

    /// Whether compaction took the table during the scan, which then visits its successors.
    fn was_replaced(&self, _scan: LiveTableScan<'_>, _table: &LiveTable) -> bool {
        false
    }
}

impl dyn TableStore + '_ {
    pub(super) fn scan<T: Any + Send>(
        &self,
        scan: LiveTableScan<'_>,
        visit: impl Fn(&LiveFamily, &LiveTable, Open<'_>) -> T + Sync,
    ) -> Result<Vec<ScannedFamily<T>>, Error> {
        let scanned =
            self.visit(scan, &|family, live, open| Box::new(visit(family, live, open)))?;
        let unbox = |(live, result): (_, Boxed)| (live, *result.downcast().expect("boxed above"));
        let unbox_all = |ScannedFamily { family, tables }| ScannedFamily {
            family,
            tables: tables.into_iter().map(unbox).collect(),
        };
        Ok(scanned.into_iter().map(unbox_all).collect())
    }
}

pub(crate) trait Table {
    fn properties(&self) -> Properties;

    /// Apart from the properties, because it may cost a read.
    fn entries(&self) -> Result<u64, String>;

    /// The filter inside the table.
    fn filter(&self) -> Result<AnyFilter, Unusable>;

    /// Gives `visit` the key of every entry, tombstones too.
    fn for_each_key(&self, visit: &mut dyn FnMut(&[u8])) -> Result<(), String>;

    /// `None` if it has none.
    fn range_filter(&self, path: &Path) -> Option<Result<RangeFilter<'static>, Unusable>> {
        self.sidecar(path)?.read_ranges(Files::Local)
    }

    /// Where its sidecars belong, if it can have any.
    fn sidecar(&self, _path: &Path) -> Option<Sidecar> {
        None
    }
}

/// What a table says of itself. The defaults suit a checksummed filter of whole keys.
#[derive(Default)]
pub(crate) struct Properties {
    pub(super) column_family: Option<String>,
    pub(super) format_version: Option<u32>,
    pub(super) order: Option<Order>,
    pub(super) keyless: bool,
    pub(super) filter_bytes: u64,
    /// `None` if the filter holds just the table's entries.
    pub(super) filter_entries: Option<u64>,
    /// Set if the filter holds prefixes.
    pub(super) prefix_extractor: Option<String>,
    pub(super) no_whole_keys: bool,
    pub(super) no_checksum: bool,
    pub(super) obsolete_filter: bool,
    pub(super) ingested: bool,
}

impl dyn Table + '_ {
    /// The filter that the table shim would choose, where it is, and why any sidecar was ignored.
    pub(super) fn chosen_filter(
        &self,
        path: &Path,
    ) -> (Result<AnyFilter, Unusable>, Source, Option<Unusable>) {
        match self.sidecar(path).and_then(|sidecar| sidecar.read(Files::Local)).transpose() {
            Ok(Some(filter)) => (Ok(filter.into()), Source::Sidecar, None),
            other => (self.filter(), Source::Table, other.err()),
        }
    }
}
