//! A source of tables: all that the reports need from one kind of database.

use std::any::Any;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::any_filter::AnyFilter;
use super::model::{Finding, Report, Source};
use skipstone_adapter::offline::last_run::LastRun;
use skipstone_adapter::offline::live_tables::{LiveTableScan, ScannedFamily};
use skipstone_adapter::offline::manifest::{LiveFamily, LiveTable};
use skipstone_adapter::offline::other_formats::OtherFormat;
use skipstone_core::Error;
use skipstone_core::format::ranges::RangeFilter;
use skipstone_core::stats::Unusable;
use skipstone_engine::host::Order;
use skipstone_engine::host::files::LocalFiles;
use skipstone_engine::table::sidecar::Sidecar;

/// Opens a table, or says why not. A visitor calls it only for the tables that it needs.
pub type Open<'a> = &'a dyn Fn() -> Result<Box<dyn Table + 'a>, String>;
/// A trait object cannot have a generic method, so each result travels in a box.
pub type Visit<'a> = &'a (dyn Fn(&LiveFamily, &LiveTable, Open<'_>) -> Boxed + Sync);
pub type Visited = Vec<ScannedFamily<Boxed>>;
type Boxed = Box<dyn Any + Send>;

pub struct ListingProblem {
    pub file: PathBuf,
    pub message: String,
    /// Whether keys may have been lost.
    pub is_damage: bool,
}

pub trait TableStore: Sync {
    /// Visits the tables that were live at one instant. Callers use `scan`.
    fn visit(&self, scan: LiveTableScan<'_>, visit: Visit<'_>) -> Result<Visited, Error>;

    /// How the database last ran. `None` where the tables' filters are all that matters.
    fn last_run(&self, _folder: &Path) -> Option<LastRun> {
        None
    }

    /// Whether the table has a filter of Skipstone's. It is asked only where the last run is in doubt.
    fn has_our_filter(&self, _table: &LiveTable) -> bool {
        true
    }

    /// What is wrong or wasteful, with the remedies that suit this store.
    fn findings(&self, scan: LiveTableScan<'_>, report: &Report) -> Vec<Finding>;

    /// A warning, if there may be writes that are in no table yet.
    fn unflushed_writes(&self, folder: &Path) -> Option<&'static str>;

    /// Signs that the list of live tables is not whole.
    fn listing_problems(&self, _folder: &Path) -> Vec<ListingProblem> {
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
    /// `scan`, without the tables that are of a format which Skipstone does not read. A note
    /// tells of those, and it is an error if there are no others.
    pub fn scan_readable<T: Any + Send>(
        &self,
        scan: LiveTableScan<'_>,
        visit: impl Fn(&LiveFamily, &LiveTable, Result<Box<dyn Table + '_>, String>) -> T + Sync,
    ) -> Result<(Vec<ScannedFamily<T>>, Vec<String>), Error> {
        let scanned = self.scan(scan, |family, live, open| {
            let table = open();
            let format = table.as_ref().err().and_then(|cause| OtherFormat::of(&live.path, cause));
            format.map_or_else(|| Ok(visit(family, live, table)), Err)
        })?;
        let (mut readable, mut others) = (Vec::new(), BTreeMap::<_, u64>::new());
        for ScannedFamily { family, tables } in scanned {
            let mut count = |format| *others.entry((family.name.clone(), format)).or_default() += 1;
            let tables = tables
                .into_iter()
                .filter_map(|(live, it)| Some((live, it.map_err(&mut count).ok()?)));
            let tables = tables.collect();
            readable.push(ScannedFamily { family, tables });
        }
        if let Some((_, format)) = others.keys().next()
            && readable.iter().all(|family| family.tables.is_empty())
        {
            return Err(Error::unreadable(scan.folder, format!("its tables are {format}")));
        }
        let note = |((family, format), tables)| {
            format!(
                "Passed over {tables} of the tables of column family {family:?}, as they are {format}."
            )
        };
        Ok((readable, others.into_iter().map(note).collect()))
    }

    pub fn scan<T: Any + Send>(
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

pub trait Table {
    fn properties(&self) -> Properties;

    /// Apart from the properties, because it may cost a read.
    fn entries(&self) -> Result<u64, String>;

    /// The filter in the table's filter block.
    fn filter(&self) -> Result<AnyFilter, Unusable>;

    /// Gives `visit` the key of every entry, tombstones too.
    fn for_each_key(&self, visit: &mut dyn FnMut(&[u8])) -> Result<(), String>;

    /// The filter of keys in an extra block. `None` if it has none.
    fn extra_filter(&self) -> Option<Result<AnyFilter, Unusable>> {
        None
    }

    /// The range filter inside the table. `None` if it has none.
    fn range_filter(&self) -> Option<Result<RangeFilter<'static>, Unusable>>;

    /// Where its sidecars belong, if it can have any.
    fn sidecar(&self, _path: &Path) -> Option<Sidecar> {
        None
    }
}

/// What a table says of itself. The defaults suit a checksummed filter of whole keys.
#[derive(Default)]
pub struct Properties {
    pub column_family: Option<String>,
    pub format_version: Option<u32>,
    pub order: Option<Order>,
    pub keyless: bool,
    pub tombstones: u64,
    pub filter_bytes: u64,
    /// `None` if the filter holds just the table's entries.
    pub filter_entries: Option<u64>,
    /// Set if the filter holds prefixes.
    pub prefix_extractor: Option<String>,
    pub no_whole_keys: bool,
    pub no_checksum: bool,
    pub obsolete_filter: bool,
    pub ingested: bool,
    /// Set if the property that lists its extra blocks cannot be used, so that it is not known which it has.
    pub unknown_extra_blocks: bool,
}

/// The filter that the table shim would choose, and why it would pass over any before that one.
pub struct Choice<F> {
    pub filter: Result<F, Unusable>,
    pub source: Source,
    pub sidecar_problem: Option<Unusable>,
    pub extra_block_problem: Option<Unusable>,
}

impl<F> Choice<F> {
    fn among(
        sidecar: Option<Result<F, Unusable>>,
        extra_block: impl FnOnce() -> Option<Result<F, Unusable>>,
        filter_block: impl FnOnce() -> Result<F, Unusable>,
    ) -> Self {
        let mut choice = Self {
            filter: Err(Unusable::Missing),
            source: Source::Table,
            sidecar_problem: None,
            extra_block_problem: None,
        };
        match sidecar {
            Some(Ok(filter)) => {
                return Self { filter: Ok(filter), source: Source::Sidecar, ..choice };
            }
            other => choice.sidecar_problem = other.and_then(Result::err),
        }
        match extra_block() {
            Some(Ok(filter)) => Self { filter: Ok(filter), source: Source::ExtraBlock, ..choice },
            other => Self {
                filter: filter_block(),
                extra_block_problem: other.and_then(Result::err),
                ..choice
            },
        }
    }
}

impl dyn Table + '_ {
    pub fn chosen_filter(&self, path: &Path) -> Choice<AnyFilter> {
        let sidecar = self.sidecar(path).and_then(|sidecar| sidecar.read(&LocalFiles));
        Choice::among(
            sidecar.map(|filter| Ok(filter?.into())),
            || self.extra_filter(),
            || self.filter(),
        )
    }

    pub fn chosen_range_filter(&self, path: &Path) -> Choice<RangeFilter<'static>> {
        let sidecar = self.sidecar(path).and_then(|sidecar| sidecar.read_ranges(&LocalFiles));
        Choice::among(sidecar, || self.range_filter(), || Err(Unusable::Missing))
    }
}
