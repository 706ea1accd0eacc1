//! What readers see of the gate: a view of each column family, in a hash table. The table is immutable.
//! It is stored in pages, so that the next table shares every page in which nothing has changed.

use std::sync::Arc;

use skipstone_core::filter::hash::scale;

use super::counters::GateCounters;
use super::probe::FamilySnapshot;
use crate::host::ColumnFamily;

const PAGE: usize = 32;

/// The snapshot and counters that readers use for one column family.
#[derive(Clone)]
pub(super) struct View {
    /// The address that identifies the column family.
    pub(super) address: usize,
    pub(super) snapshot: Option<Arc<FamilySnapshot>>,
    pub(super) counters: Arc<GateCounters>,
    /// Whether the database has a RocksDB `Statistics` object.
    pub(super) has_statistics: bool,
}

/// Uses linear probing, and is less than half full.
#[derive(Clone)]
pub(super) struct Views {
    pages: Box<[Arc<[Option<View>; PAGE]>]>,
}

impl Default for Views {
    fn default() -> Self {
        Self::new(std::iter::empty())
    }
}

impl Views {
    pub(super) fn new(views: impl ExactSizeIterator<Item = View>) -> Self {
        let pages = (0..=2 * views.len() / PAGE).map(|_| Arc::default()).collect();
        let mut table = Self { pages };
        views.for_each(|view| table.insert(view));
        table
    }

    /// Replaces the column family's view, if it has one.
    pub(super) fn insert(&mut self, view: View) {
        let (slot, _) = self.find(view.address);
        Arc::make_mut(&mut self.pages[slot / PAGE])[slot % PAGE] = Some(view);
    }

    /// The slot that has the view with this address, or else the empty slot where it belongs.
    #[inline(always)]
    fn find(&self, address: usize) -> (usize, Option<&View>) {
        let slots = self.pages.len() * PAGE;
        let mut slot = scale((address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15), slots as u64);
        loop {
            match &self.pages[slot / PAGE][slot % PAGE] {
                Some(view) if view.address != address => slot = (slot + 1) % slots,
                view => return (slot, view.as_ref()),
            }
        }
    }

    #[inline(always)]
    pub(super) fn of(&self, family: &impl ColumnFamily) -> Option<&View> {
        self.find(family.address()).1
    }

    #[inline(always)]
    pub(super) fn snapshot(&self, family: &impl ColumnFamily) -> Option<&FamilySnapshot> {
        self.of(family)?.snapshot.as_deref()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &View> {
        self.pages.iter().flat_map(|page| page.iter().flatten())
    }
}
