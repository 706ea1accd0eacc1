//! A column family's tables, in a form that is quick to search and cheap to change.
//!
//! The index is itself a small LSM tree. New tables make a new part, which takes in the older parts
//! that are not much larger. A table that goes leaves a vacancy. So a change costs about as much in
//! any size of tree, and a few hundred tables are one part, which takes one search.

use std::cmp::Reverse;
use std::sync::Arc;

use super::ranges::Ranges;
use crate::filter::hash::KeyHash;
use crate::filter::layout::{Prober, Spot};
use crate::rocks::sst::filter::TableFilter;
use crate::rocks::sst::order::Order;
use crate::rocks::tables::table::Table;

/// A part with up to this many tables is cheap enough to build again at every change.
const SMALL_PART: usize = 256;

/// A new part takes in an older one that has up to this many times its tables.
const MERGE_RATIO: usize = 8;

/// Entries are copied this many at a time when one of them changes.
const PAGE: usize = 32;

/// A table with its range of keys, both ends included.
pub(super) struct Span<'a> {
    pub(super) ends: [&'a [u8]; 2],
    pub(super) table: Arc<Table>,
}

#[derive(Clone, Default)]
pub(super) struct Entry {
    /// A short cut into `filter`, which keeps its bytes alive.
    pub(super) prober: Option<Prober>,
    pub(super) filter: Option<Arc<TableFilter>>,
    /// `None` in a vacancy.
    pub(super) table: Option<Arc<Table>>,
}

impl Entry {
    /// The result may be used for as long as this entry lives.
    #[inline(always)]
    pub(super) fn locate(&self, hash: KeyHash) -> Spot {
        match &self.prober {
            // SAFETY: `filter` keeps the prober's bytes alive.
            Some(prober) => unsafe { prober.locate(hash) },
            None => Spot::PASSING,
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

#[derive(Clone)]
pub(super) struct Part {
    pub(super) ranges: Arc<Ranges>,
    /// The file number of each entry, in rising order.
    numbers: Arc<[u64]>,
    pages: Box<[Arc<[Entry; PAGE]>]>,
    /// The entries that are not vacant.
    tables: usize,
    /// Whether it was split off because too many tables overlap. Merging would only split it again.
    split_off: bool,
    memory_bytes: usize,
}

impl Part {
    /// Adds one part to `parts`, or several if too many of the tables overlap.
    fn build(mut spans: Vec<Span<'_>>, order: Order, split_off: bool, parts: &mut Vec<Self>) {
        spans.sort_by_key(|span| span.table.key.number);
        let ranges = match Ranges::new(&Vec::from_iter(spans.iter().map(|span| span.ends)), order) {
            Ok(ranges) => Arc::new(ranges),
            Err(widths) => {
                let mut by_width = Vec::from_iter(widths.into_iter().zip(spans));
                by_width.sort_by_key(|(width, _)| *width);
                let mut narrow = Vec::from_iter(by_width.into_iter().map(|(_, span)| span));
                let wide = narrow.split_off(narrow.len() / 2);
                return [narrow, wide]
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

    /// Does nothing unless the part has a table with this number.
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

/// The largest part comes first.
#[derive(Default)]
pub(super) struct TableIndex(pub(super) Vec<Part>);

impl TableIndex {
    /// This index without the tables numbered `removed`, with the present filters of those numbered
    /// `changed`, and with `added`.
    pub(super) fn updated(
        &self,
        (removed, changed): (&[u64], &[u64]),
        added: Vec<Span<'_>>,
        order: Order,
    ) -> Self {
        let mut old = self.0.clone();
        for part in &mut old {
            removed.iter().for_each(|&number| part.replace(number, |_| Entry::default()));
            changed.iter().for_each(|&number| part.replace(number, Entry::of));
        }
        let mut dissolved: Vec<_> =
            old.extract_if(.., |part| part.tables <= part.numbers.len() / 2).collect();
        let mut loose = added.len() + dissolved.iter().map(|part| part.tables).sum::<usize>();
        while let Some(smallest) = old.iter().rposition(|part| !part.split_off)
            && loose > 0
            && old[smallest].tables <= SMALL_PART.max(MERGE_RATIO * loose)
        {
            loose += old[smallest].tables;
            dissolved.push(old.remove(smallest));
        }
        if loose > 0 {
            let spans = dissolved.iter().flat_map(Part::spans);
            Part::build(
                spans.chain(added.into_iter().map(|span| Span { ..span })).collect(),
                order,
                false,
                &mut old,
            );
        }
        old.sort_by_key(|part| Reverse(part.tables));
        Self(old)
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.0.iter().map(|part| part.memory_bytes).sum()
    }
}
