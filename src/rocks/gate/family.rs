//! Keeping one column family's mirror up to date. Nothing here does I/O.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::index::{Span, TableIndex};
use super::probe::{FamilyMirror, Tables};
use super::protocol::Mirror;
use super::tally::{Ledger, Tallies};
use super::version::{HeldVersion, RetainedFamily};
use crate::rocks::sst::file::TableSource;
use crate::rocks::sst::order::Order;
use crate::rocks::tables::catalog::{Catalog, FamilyId, Site, TableHold};

pub(super) struct Family {
    pub(super) retained: RetainedFamily,
    /// Whether its memtables have filters. The tables are followed either way, for the shim's sake.
    gated: bool,
    has_ranges: bool,
    pub(super) has_statistics: bool,
    pub(super) tallies: Arc<Tallies>,
    /// `None` if the column family is not gated, or has a memtable that came from elsewhere.
    pub(super) mirror: Option<Arc<FamilyMirror>>,
    seen_version: Option<u64>,
    pub(super) listing: Listing,
}

/// A column family's live tables.
pub(super) struct Listing {
    pub(super) id: FamilyId,
    catalog: Arc<Catalog>,
    order: Order,
    source: Arc<TableSource>,
    /// The version's number for its tables, which `levels` and `index` show.
    seen: Option<u64>,
    levels: Vec<Vec<u64>>,
    /// Keeps every live table's filter, also while RocksDB has the table closed.
    holds: HashMap<u64, TableHold>,
    index: Arc<TableIndex>,
}

impl Family {
    pub(super) fn new(
        retained: RetainedFamily,
        gated: bool,
        catalog: &Arc<Catalog>,
        ledger: &Ledger,
    ) -> Self {
        let facts = retained.get().facts();
        catalog.hold_family(facts.id, &facts.name.text());
        let listing = Listing {
            id: facts.id,
            catalog: catalog.clone(),
            // SAFETY: the comparator lives as long as the column family. The order is used only while
            // that is retained, and by reads of it.
            order: unsafe { Order::of(facts.comparator) },
            source: Arc::new(retained.latest_version().table_source()),
            seen: None,
            levels: Vec::new(),
            holds: HashMap::new(),
            index: Arc::default(),
        };
        let has_ranges = listing.order.is_bytewise()
            && catalog.config.of(&facts.name.text()).range_bits.is_some();
        let (has_statistics, tallies) = (facts.has_statistics, ledger.open(facts.name.text()));
        Self {
            retained,
            gated,
            has_ranges,
            has_statistics,
            tallies,
            mirror: None,
            seen_version: None,
            listing,
        }
    }

    /// `changed` numbers the tables whose filters have changed. Returns whether there was anything to do.
    pub(super) fn catch_up(&mut self, changed: &[u64]) -> bool {
        if changed.is_empty()
            && self.seen_version == Some(self.retained.get().live_version_number())
        {
            return false;
        }
        let version = self.retained.latest_version();
        self.listing.follow(&version, changed);
        let Listing { index, order, catalog, .. } = &self.listing;
        let tables = |version: &HeldVersion<'_>| {
            Some(Tables {
                index: index.clone(),
                order: *order,
                extractor: version.extractor(),
                false_positives: catalog.false_positives.clone(),
                has_ranges: self.has_ranges,
                database: self.retained.database(),
            })
        };
        self.mirror = self.gated.then(|| Mirror::capture(&version, tables)).flatten().map(Arc::new);
        self.seen_version = Some(version.facts.number);
        true
    }
}

impl Listing {
    fn follow(&mut self, version: &HeldVersion<'_>, changed: &[u64]) {
        let (mut gone, mut added) = (HashSet::new(), Vec::new());
        let levels =
            (self.seen != Some(version.facts.tables_number)).then(|| version.table_numbers());
        let mut arrivals = Vec::new();
        for (level, now) in levels.iter().flatten().enumerate() {
            let before = self.levels.get(level).map_or(&[][..], Vec::as_slice);
            // A flush or a compaction changes one stretch of a level.
            let head = std::iter::zip(before, now).take_while(|(a, b)| a == b).count();
            let ends = std::iter::zip(before[head..].iter().rev(), now[head..].iter().rev());
            let tail = ends.take_while(|(a, b)| a == b).count();
            gone.extend(&before[head..before.len() - tail]);
            arrivals.extend((head..now.len() - tail).map(|index| (level, index, now[index])));
        }
        let mut new_holds = Vec::new();
        for (level, index, number) in arrivals {
            if gone.remove(&number) {
                self.holds[&number].move_to(level as u32);
                continue;
            }
            // SAFETY: the place is from this version's numbers.
            let (table, path) = unsafe { version.table(level, index) };
            let site = Site { path: &path, number, family: self.id, level: Some(table.level) };
            let hold = self.catalog.list(&site, table.identity, &self.source);
            added.push(Span {
                ends: [table.smallest.get(), table.largest.get()],
                table: Arc::clone(&hold),
            });
            new_holds.push((number, hold));
        }
        let gone = Vec::from_iter(gone);
        if !(gone.is_empty() && changed.is_empty() && added.is_empty()) {
            self.index = Arc::new(self.index.updated((&gone, changed), added, self.order));
        }
        // Only now, so that a panic above cannot leave a table listed that the index lacks.
        self.holds.extend(new_holds);
        if let Some(levels) = levels {
            (self.levels, self.seen) = (levels, Some(version.facts.tables_number));
        }
        gone.iter().for_each(|number| drop(self.holds.remove(number)));
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        self.catalog.release_family(self.id);
    }
}
