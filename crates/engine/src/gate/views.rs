//! What readers see of the gate: a view of each column family. The set of views is immutable. It is
//! stored in pages, so that the next set shares every page in which nothing has changed.

use std::sync::Arc;

use super::counters::GateCounters;
use super::probe::FamilySnapshot;
use crate::host::ColumnFamily;

const PAGE: usize = 64;

/// The snapshot and counters that readers use for one column family.
#[derive(Clone)]
pub(super) struct View {
    pub(super) snapshot: Option<Arc<FamilySnapshot>>,
    pub(super) counters: Arc<GateCounters>,
    /// Whether the database has a RocksDB `Statistics` object.
    pub(super) has_statistics: bool,
}

#[derive(Clone, Default)]
pub(super) struct Views {
    /// The addresses that identify the column families, in rising order. The views are in the same order.
    addresses: Arc<[usize]>,
    pages: Box<[Arc<[View]>]>,
}

impl Views {
    /// Takes each column family's address and view, in rising order of address.
    pub(super) fn new(families: impl Iterator<Item = (usize, View)>) -> Self {
        let (addresses, views): (Vec<_>, Vec<_>) = families.unzip();
        Self { addresses: addresses.into(), pages: views.chunks(PAGE).map(Arc::from).collect() }
    }

    /// Replaces the view at this index in the order of addresses.
    pub(super) fn replace(&mut self, index: usize, view: View) {
        Arc::make_mut(&mut self.pages[index / PAGE])[index % PAGE] = view;
    }

    #[inline(always)]
    pub(super) fn of(&self, family: &impl ColumnFamily) -> Option<&View> {
        let index = self.addresses.binary_search(&family.address()).ok()?;
        Some(&self.pages[index / PAGE][index % PAGE])
    }

    #[inline(always)]
    pub(super) fn snapshot(&self, family: &impl ColumnFamily) -> Option<&FamilySnapshot> {
        self.of(family)?.snapshot.as_deref()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &View> {
        self.pages.iter().flat_map(|page| &**page)
    }
}
