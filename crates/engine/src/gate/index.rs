//! The index that finds which of a column family's tables cover a key. It is immutable, and each
//! new SuperVersion gets a new index that shares most of the previous one.
//!
//! The index is divided into parts, which are merged like the runs of an LSM tree. New tables form
//! a new part, which absorbs the older parts that are not much larger. A deleted table leaves an
//! empty entry until its part is rebuilt. So a change costs about the same in a database of any
//! size, and a few hundred tables form a single part, which takes one search.

use std::cmp::Reverse;
use std::sync::Arc;

use skipstone_core::filter::hash::KeyHash;
use skipstone_core::filter::layout::{ProbeLocation, Prober};

use super::ranges::Ranges;
use crate::catalog::table::Table;
use crate::host::Order;
use crate::table::filter::TableFilter;

/// A part with up to this many tables is cheap enough to build again at every change.
const SMALL_PART: usize = 256;

/// A new part absorbs an older one that has up to this many times as many tables.
const MERGE_RATIO: usize = 8;

/// An index is shallow if at most this many tables cover any one key.
const SHALLOW: usize = 10;

/// Entries are stored in copy-on-write pages of this many.
const PAGE: usize = 32;

/// A table with its range of keys, both ends included.
pub(super) struct Span<'a> {
    pub(super) ends: [&'a [u8]; 2],
    pub(super) table: Arc<Table>,
}

/// One table in the index.
#[derive(Clone, Default)]
pub(super) struct Entry {
    /// Probes the filter directly, if it is a single Skipstone block of whole keys. It points into
    /// `filter`.
    pub(super) prober: Option<Prober>,
    pub(super) filter: Option<Arc<TableFilter>>,
    /// `None` if the table has been deleted, or has no keys.
    pub(super) table: Option<Arc<Table>>,
}

impl Entry {
    /// Finds the key's bits in the filter, and prefetches them. The result points into the filter,
    /// so it may be used only while this entry lives. With no prober, the result passes every key.
    #[inline(always)]
    pub(super) fn locate(&self, hash: KeyHash) -> ProbeLocation {
        match &self.prober {
            // SAFETY: the prober points into `self.filter`, which this entry owns and never
            // replaces.
            Some(prober) => unsafe { prober.locate(hash) },
            None => ProbeLocation::PASSING,
        }
    }

    fn of(table: Arc<Table>) -> Self {
        let filter = table.filter.load_full();
        // Range tombstones only hide keys, so they cannot turn an "absent" into anything else.
        if filter.is_none() && table.is_keyless() {
            return Self::default();
        }
        let prober = filter.as_ref().and_then(|filter| filter.sole_block()?.key_prober());
        Self { prober, filter, table: Some(table) }
    }
}

/// A set of tables that one search covers.
#[derive(Clone)]
pub(super) struct Part {
    pub(super) ranges: Arc<Ranges>,
    /// The file number of each entry, in rising order.
    numbers: Arc<[u64]>,
    pages: Box<[Arc<[Entry; PAGE]>]>,
    /// How many entries have a table.
    tables: usize,
    /// Whether it was split off because too many tables overlap. Merging would only split it again.
    split_off: bool,
    memory_bytes: usize,
}

impl Part {
    /// Adds one part to `parts`, or several if too many of the tables overlap.
    fn build(mut spans: Vec<Span<'_>>, order: &Order, split_off: bool, parts: &mut Vec<Self>) {
        spans.sort_by_key(|span| span.table.key.number);
        let ranges = match Ranges::new(&Vec::from_iter(spans.iter().map(|span| span.ends)), order) {
            Ok(ranges) => Arc::new(ranges),
            Err(widths) => {
                // A few wide tables over many narrow ones are split by width. Tables of much the same
                // width are split by age, so that a check can begin with the newest.
                let mean = widths.iter().sum::<usize>() / widths.len();
                let mut ordered = Vec::from_iter(widths.into_iter().zip(spans));
                if ordered.iter().filter(|(width, _)| *width < mean / 4).count() > ordered.len() / 4
                {
                    ordered.sort_by_key(|(width, _)| *width);
                }
                let mut first = Vec::from_iter(ordered.into_iter().map(|(_, span)| span));
                let second = first.split_off(first.len() / 2);
                return [first, second]
                    .into_iter()
                    .for_each(|half| Self::build(half, order, true, parts));
            }
        };
        let page = |spans: &[Span<'_>]| {
            let entry = |index: usize| spans.get(index).map(|span| Entry::of(span.table.clone()));
            Arc::new(std::array::from_fn(|index| entry(index).unwrap_or_default()))
        };
        let pages: Box<[Arc<[Entry; PAGE]>]> = spans.chunks(PAGE).map(page).collect();
        let overhead: usize = spans.iter().map(|span| span.table.overhead_bytes() + 8).sum();
        parts.push(Self {
            numbers: spans.iter().map(|span| span.table.key.number).collect(),
            tables: pages
                .iter()
                .flat_map(|page| &**page)
                .filter(|entry| entry.table.is_some())
                .count(),
            memory_bytes: ranges.memory_bytes()
                + overhead
                + pages.len() * size_of::<[Entry; PAGE]>(),
            ranges,
            pages,
            split_off,
        });
    }

    #[inline(always)]
    pub(super) fn entry(&self, index: u32) -> &Entry {
        &self.pages[index as usize / PAGE][index as usize % PAGE]
    }

    /// Whether the boundary key of this rank is known to be a stored key, which RocksDB passed to
    /// the named prefix extractor when it built a filter. Only such keys may be passed to a user's
    /// extractor. In a table with range deletions, a boundary may instead be the end of a deleted
    /// range.
    pub(super) fn is_filtered_key(&self, rank: usize, extractor: &str) -> bool {
        self.ranges.ending_at(rank).filter_map(|table| self.entry(table).filter.as_ref()).any(
            |filter| filter.extractor.as_deref() == Some(extractor) && !filter.has_range_deletions,
        )
    }

    /// Replaces the entry of the table with this file number, if the part has that table.
    fn replace(&mut self, number: u64, with: fn(Arc<Table>) -> Entry) {
        let Ok(index) = self.numbers.binary_search(&number) else { return };
        let Some(table) = self.entry(index as u32).table.clone() else { return };
        let entry = with(table);
        self.tables -= usize::from(entry.table.is_none());
        Arc::make_mut(&mut self.pages[index / PAGE])[index % PAGE] = entry;
    }

    fn spans(&self) -> impl Iterator<Item = Span<'_>> {
        (0..self.numbers.len()).filter_map(|index| {
            let table = self.entry(index as u32).table.clone()?;
            Some(Span { ends: self.ranges.ends_of(index), table })
        })
    }
}

/// The index of one column family's tables.
#[derive(Default)]
pub(super) struct TableIndex {
    /// The largest comes first in a shallow index, and the one with the newest table in any other.
    pub(super) parts: Vec<Part>,
    /// Whether so few tables cover any one key that all of their filters may be probed at once.
    pub(super) is_shallow: bool,
}

impl TableIndex {
    /// A new index in which the tables with file numbers in `removed` are gone, the tables with
    /// file numbers in `changed` have their present filters, and the tables in `added` are
    /// included.
    pub(super) fn updated(
        &self,
        removed: &[u64],
        changed: &[u64],
        added: Vec<Span<'_>>,
        order: &Order,
    ) -> Self {
        let mut old = self.parts.clone();
        old.sort_by_key(|part| Reverse(part.tables));
        for part in &mut old {
            removed.iter().for_each(|&number| part.replace(number, |_| Entry::default()));
            changed.iter().for_each(|&number| part.replace(number, Entry::of));
        }
        let mut merged: Vec<_> =
            old.extract_if(.., |part| part.tables <= part.numbers.len() / 2).collect();
        let mut new_tables = added.len() + merged.iter().map(|part| part.tables).sum::<usize>();
        while let Some(smallest) = old.iter().rposition(|part| !part.split_off)
            && new_tables > 0
            && old[smallest].tables <= SMALL_PART.max(MERGE_RATIO * new_tables)
        {
            new_tables += old[smallest].tables;
            merged.push(old.remove(smallest));
        }
        if new_tables > 0 {
            let spans = merged.iter().flat_map(Part::spans);
            Part::build(
                spans.chain(added.into_iter().map(|span| Span { ..span })).collect(),
                order,
                false,
                &mut old,
            );
        }
        let is_shallow = old.iter().map(|part| part.ranges.depth).sum::<usize>() <= SHALLOW;
        let newest = |part: &Part| part.numbers[part.numbers.len() - 1];
        old.sort_by_key(|part| Reverse(if is_shallow { part.tables as u64 } else { newest(part) }));
        Self { parts: old, is_shallow }
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.parts.iter().map(|part| part.memory_bytes).sum()
    }
}
