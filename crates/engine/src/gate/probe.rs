//! Probes the filters of one snapshot for a key, a prefix or a range.

use std::sync::Arc;

use skipstone_core::filter::hash::KeyHash;
use skipstone_core::filter::layout::ProbeLocation;
use skipstone_core::filter::range::span::Span;
use skipstone_core::stats::counters::Stripe;
use smallvec::{Array, SmallVec};

use super::index::{Entry, Part, TableIndex};
use super::snapshot::FilterSnapshot;
use crate::catalog::Catalog;
use crate::catalog::false_positives::FalsePositives;
use crate::catalog::table::{Event, Table};
use crate::host::{Answer, Order, PrefixExtractor};
use crate::table::seek::Located;

/// How many probes fit on the stack. A key that more tables cover costs a heap allocation.
pub(super) const USUAL_PROBES: usize = 16;

/// Searches the memtables of the SuperVersion with this number, and returns whether they have a key
/// in the span. It returns true if it cannot tell, as when that SuperVersion is no longer current.
pub type SearchMemtables<'a> = &'a dyn Fn(u64, Span<'_>) -> bool;

/// The tables of one SuperVersion, and the options needed to probe their filters.
pub(super) struct Tables {
    pub(super) index: Arc<TableIndex>,
    pub(super) order: Order,
    pub(super) extractor: Option<PrefixExtractor>,
    pub(super) false_positives: Arc<FalsePositives>,
    /// Whether the setting asks for range filters, and the keys are in bytewise order.
    pub(super) has_ranges: bool,
}

/// One table whose key range covers a key, and the location of the key's bits in its filter.
pub(super) struct Probe<'m> {
    pub(super) location: ProbeLocation,
    pub(super) entry: &'m Entry,
    pub(super) table: &'m Table,
}

pub(super) type FamilySnapshot = FilterSnapshot<Tables>;

impl FamilySnapshot {
    /// The tables of `part` whose key range covers the key, as indexes of its entries.
    #[inline(always)]
    pub(super) fn covering<'p>(&self, part: &'p Part, key: &[u8]) -> &'p [u32] {
        part.ranges.at(part.ranges.boundaries.locate(key, &self.tables.order))
    }

    /// The entries of every part whose key range covers the key.
    fn covering_entries(&self, key: &[u8]) -> impl Iterator<Item = &Entry> {
        let in_part = move |part| self.covering(part, key).iter().map(move |&it| part.entry(it));
        self.tables.index.parts.iter().flat_map(in_part)
    }

    pub(super) fn count_covering(&self, key: &[u8]) -> usize {
        self.covering_entries(key).filter(|it| it.table.is_some()).count()
    }

    /// Counts a miss for each table whose key range covers the key, and that has no filter in this
    /// snapshot. It is for queries that never reach a table's shim, which would have counted them
    /// towards loading a cold filter.
    pub(super) fn note_misses(&self, key: &[u8], catalog: &Catalog) {
        let unfiltered = self.covering_entries(key).filter(|it| it.filter.is_none());
        for table in unfiltered.filter_map(|it| it.table.as_deref()) {
            catalog.note_miss(table, None);
        }
    }

    /// Appends a probe for each table whose key range covers the key, and prefetches the filter's
    /// bits.
    #[inline(always)]
    pub(super) fn prepare<'m>(
        &'m self,
        key: &[u8],
        hash: KeyHash,
        probes: &mut SmallVec<impl Array<Item = Probe<'m>>>,
    ) {
        for part in &self.tables.index.parts {
            for &table in self.covering(part, key) {
                let entry = part.entry(table);
                let Some(table) = &entry.table else { continue };
                probes.push(Probe { location: entry.locate(hash), entry, table });
            }
        }
    }

    /// The slow path, for a key that passed the direct probe or a table that has no prober. It
    /// probes any other kind of filter, and then looks for a known false positive.
    #[inline(never)]
    pub(super) fn ask_table_slowly(&self, probe: &Probe<'_>, key: &[u8], hash: KeyHash) -> Answer {
        let Probe { entry, table, .. } = *probe;
        let Tables { order, extractor, false_positives, .. } = &self.tables;
        let by_prefix = || {
            let extractor = extractor.as_ref()?;
            let prefix = extractor.rule.prefix_of(key)?;
            Some(self.ask_table_about_prefix(entry, Located { key, prefix }, extractor))
        };
        let answer = match &entry.filter {
            _ if entry.prober.is_some() => Answer::Maybe,
            Some(filter) => match filter.ask_key(key, hash, order) {
                Answer::Unknown => by_prefix().unwrap_or(Answer::Unknown),
                answer => answer,
            },
            None => Answer::Unknown,
        };
        false_positives.correct(table.lookup_of(key, hash), answer)
    }

    fn ask_table_about_prefix(
        &self,
        entry: &Entry,
        sought: Located<'_>,
        extractor: &PrefixExtractor,
    ) -> Answer {
        match &entry.filter {
            Some(filter) => filter.ask_whole_prefix(sought, extractor, &self.tables.order),
            None => Answer::Unknown,
        }
    }

    /// Returns `Absent` if no memtable or table has a key with the prefix. `extractor` must be this
    /// snapshot's prefix extractor.
    pub(super) fn ask_prefix(
        &self,
        sought: Located<'_>,
        extractor: &PrefixExtractor,
        stripe: Stripe,
    ) -> Answer {
        // A memtable keeps the extractor that it was made with, whatever the options say now.
        let suits = |name: &Option<Arc<str>>| name.as_ref() == Some(&extractor.name);
        if !self.memtables.iter().all(|filter| suits(&filter.extractor)) {
            return Answer::Unknown;
        }
        let hash = KeyHash::of(sought.prefix);
        let mut probes = SmallVec::<[_; USUAL_PROBES]>::new();
        self.prepare(sought.key, hash, &mut probes);
        let has_boundary = |part: &Part| {
            let may_extract =
                |rank| extractor.rule.is_built_in() || part.is_filtered_key(rank, &extractor.name);
            let boundaries = &part.ranges.boundaries;
            boundaries
                .locate_prefix(sought, &extractor.rule, may_extract, &self.tables.order)
                .is_none()
        };
        if self.memtables_may_hold(hash.0) || self.tables.index.parts.iter().any(has_boundary) {
            return Answer::Maybe;
        }
        let mut answers =
            probes.iter().map(|it| self.ask_table_about_prefix(it.entry, sought, extractor));
        if let Some(answer) = answers.find(|&answer| answer != Answer::Absent) {
            return answer;
        }
        probes.iter().for_each(|probe| probe.table.count(stripe, Event::SeekSkipped, 1));
        Answer::Absent
    }

    /// `Absent` if no memtable or table has a key in the span.
    pub(super) fn ask_range(
        &self,
        search_memtables: SearchMemtables<'_>,
        span: Span<'_>,
        stripe: Stripe,
    ) -> Answer {
        let mut entries = SmallVec::<[_; USUAL_PROBES]>::new();
        for part in &self.tables.index.parts {
            // If no table begins or ends inside the span, then the tables that overlap the span are
            // exactly the tables that cover its start.
            let boundaries = &part.ranges.boundaries;
            let position = boundaries.locate(span.first, &Order::Bytewise);
            if position.rank < boundaries.len() && span.reaches(boundaries.get(position.rank)) {
                return Answer::Maybe;
            }
            let covering = part.ranges.at(position).iter().map(|&table| part.entry(table));
            entries
                .extend(covering.filter_map(|entry| Some((entry.table.as_ref()?, &entry.filter))));
        }
        for (_, filter) in &entries {
            match filter.as_ref().and_then(|filter| filter.ranges.as_ref()) {
                None => return Answer::Unknown,
                Some(ranges) if ranges.meets(span) => return Answer::Maybe,
                Some(_) => {}
            }
        }
        // A memtable's Bloom filter cannot answer for a range, so the memtables are searched.
        let any_written = self.memtables.iter().any(|filter| !filter.is_empty());
        if any_written && search_memtables(self.number, span) {
            return Answer::Maybe;
        }
        entries.iter().for_each(|(table, _)| table.count(stripe, Event::RangeSkipped, 1));
        Answer::Absent
    }

    pub(super) fn memory_bytes(&self) -> usize {
        let memtables: usize = self.memtables.iter().map(|filter| filter.memory_bytes()).sum();
        memtables + self.tables.index.memory_bytes()
    }
}
