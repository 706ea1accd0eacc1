//! The publisher's state for one column family, from which it builds a new snapshot of the filters
//! whenever RocksDB installs a SuperVersion. Nothing here does I/O.

use std::collections::HashSet;
use std::sync::Arc;

use super::counters::{GateCounters, GateMetrics};
use super::index::{Span, TableIndex};
use super::probe::{FamilySnapshot, Tables};
use super::snapshot::FilterSnapshot;
use crate::catalog::access::FileAccess;
use crate::catalog::holds::ListedTables;
use crate::catalog::{Catalog, FamilyId, Site};
use crate::host::{FamilyInfo, Host, Order, TableSource, Version};

/// A column family that the gate keeps up to date.
pub(super) struct TrackedFamily {
    pub(super) host: Box<dyn Host>,
    pub(super) name: Arc<str>,
    /// Whether its memtables have filters. If not, the gate cannot answer for it, but its tables
    /// are still tracked, which keeps their filters loaded for the table shim.
    gated: bool,
    has_ranges: bool,
    pub(super) has_statistics: bool,
    pub(super) counters: Arc<GateCounters>,
    /// `None` if the column family is not gated, or has a memtable that Skipstone's factory did not
    /// make.
    pub(super) snapshot: Option<Arc<FamilySnapshot>>,
    /// Whether `snapshot` is newer than the one that readers see.
    pub(super) unpublished: bool,
    /// The number of the SuperVersion that `snapshot` was built from.
    seen_version: Option<u64>,
    pub(super) live_tables: LiveTables,
    /// The file numbers of the tables whose filters have changed since `snapshot` was built.
    pub(super) changed: Vec<u64>,
}

/// A column family's live tables.
pub(super) struct LiveTables {
    pub(super) id: FamilyId,
    /// Tells the catalog's record of this column family from a later one with the same id.
    access: Arc<FileAccess>,
    catalog: Arc<Catalog>,
    order: Order,
    source: Arc<dyn TableSource>,
    /// The [`Version::tables_number`] that `levels` and `index` were built from.
    seen: Option<u64>,
    /// The file numbers at each level, in RocksDB's order.
    levels: Vec<Vec<u64>>,
    holds: ListedTables,
    index: Arc<TableIndex>,
}

impl TrackedFamily {
    pub(super) fn new(host: Box<dyn Host>, catalog: &Arc<Catalog>, metrics: &GateMetrics) -> Self {
        let FamilyInfo { name, id, options, order, has_statistics, .. } = host.info();
        let source = host.current_version().table_source();
        let access = catalog.hold_family(id, &name, &source);
        let live_tables = LiveTables {
            id,
            access,
            catalog: catalog.clone(),
            order,
            source,
            seen: None,
            levels: Vec::new(),
            holds: ListedTables::new(catalog.clone()),
            index: Arc::default(),
        };
        let has_ranges =
            live_tables.order.is_bytewise() && catalog.settings.of(&name).range_bits.is_some();
        Self {
            host,
            counters: metrics.open(name.clone()),
            name: name.into(),
            gated: options.why_ungated().is_none(),
            has_ranges,
            has_statistics,
            snapshot: None,
            unpublished: false,
            seen_version: None,
            live_tables,
            changed: Vec::new(),
        }
    }

    /// Whether there is a new SuperVersion, or any filter has changed.
    pub(super) fn is_behind(&self) -> bool {
        !self.changed.is_empty() || self.seen_version != Some(self.host.family().live_version())
    }

    /// Rebuilds the snapshot if it [is behind](Self::is_behind).
    pub(super) fn catch_up(&mut self) {
        if !self.is_behind() {
            return;
        }
        let version = self.host.current_version();
        self.live_tables.update(&*version, &self.changed);
        let LiveTables { index, order, catalog, .. } = &self.live_tables;
        let tables = |version: &(dyn Version + '_)| {
            Some(Tables {
                index: index.clone(),
                order: order.clone(),
                extractor: version.extractor(),
                false_positives: catalog.false_positives.clone(),
                has_ranges: self.has_ranges,
            })
        };
        self.snapshot =
            self.gated.then(|| FilterSnapshot::capture(&*version, tables)).flatten().map(Arc::new);
        self.seen_version = Some(version.number());
        (self.changed, self.unpublished) = (Vec::new(), true);
    }
}

impl LiveTables {
    /// Updates the index to list the tables of `version`, and to use the present filters of the
    /// tables whose file numbers are in `changed`.
    fn update(&mut self, version: &dyn Version, changed: &[u64]) {
        let (mut gone, mut added) = (HashSet::new(), Vec::new());
        let levels = (self.seen != Some(version.tables_number())).then(|| version.file_numbers());
        let mut arrivals = Vec::new();
        for (level, now) in levels.iter().flatten().enumerate() {
            let before = self.levels.get(level).map_or(&[][..], Vec::as_slice);
            // A flush or a compaction changes one contiguous run of a level's files, so only the
            // files between the common head and the common tail need to be looked at.
            let head = std::iter::zip(before, now).take_while(|(a, b)| a == b).count();
            let ends = std::iter::zip(before[head..].iter().rev(), now[head..].iter().rev());
            let tail = ends.take_while(|(a, b)| a == b).count();
            gone.extend(&before[head..before.len() - tail]);
            arrivals.extend((head..now.len() - tail).map(|index| (level, index, now[index])));
        }
        added.reserve_exact(arrivals.len());
        // `holds` is sorted by file number, so in this order each new table goes at its end.
        arrivals.sort_unstable_by_key(|&(.., number)| number);
        for (level, index, number) in arrivals {
            if gone.remove(&number) {
                self.holds.move_to(number, level as u32);
                continue;
            }
            let table = version.table(level, index);
            let site =
                Site { path: &table.path, number, family: self.id, level: Some(level as u32) };
            let held = self.holds.add(&site, table.identity, &self.source);
            added.push(Span { ends: table.ends, table: held });
        }
        let gone = Vec::from_iter(gone);
        if !(gone.is_empty() && changed.is_empty() && added.is_empty()) {
            self.index = Arc::new(self.index.updated(&gone, changed, added, &self.order));
        }
        // These are updated last, so that a panic above cannot leave a table recorded here but
        // missing from the index.
        if let Some(levels) = levels {
            (self.levels, self.seen) = (levels, Some(version.tables_number()));
        }
        self.holds.remove(&gone);
    }
}

impl Drop for LiveTables {
    fn drop(&mut self) {
        self.catalog.release_family(self.id, &self.access);
    }
}
