//! Asking one mirror's filters about a key, a prefix or a range.

use std::sync::Arc;

use smallvec::{Array, SmallVec};

use super::index::{Entry, Part, TableIndex};
use super::passage::Passage;
use super::protocol::Mirror;
use super::version::{Database, Extractor};
use crate::filter::hash::KeyHash;
use crate::filter::kernel::Lanes;
use crate::filter::layout::Spot;
use crate::filter::range::span::Span;
use crate::rocks::sst::order::Order;
use crate::rocks::sst::seek::Located;
use crate::rocks::sys::{Answer, ColumnFamilyData};
use crate::rocks::tables::false_positives::FalsePositives;
use crate::rocks::tables::table::{Event, Table};
use crate::stats::counters::Stripe;

/// A key that more tables cover costs an allocation.
pub(super) const USUAL_PROBES: usize = 16;

/// What a version has besides its memtables.
pub(super) struct Tables {
    pub(super) index: Arc<TableIndex>,
    pub(super) order: Order,
    pub(super) extractor: Option<Extractor>,
    pub(super) false_positives: Arc<FalsePositives>,
    /// Whether they are meant to have range filters, and are in bytewise order.
    pub(super) has_ranges: bool,
    pub(super) database: Database,
}

/// One table that a key must be sought in.
pub(super) struct Probe<'m> {
    pub(super) spot: Spot,
    pub(super) entry: &'m Entry,
    pub(super) table: &'m Table,
}

pub(super) type FamilyMirror = Mirror<Tables>;

impl FamilyMirror {
    #[inline(always)]
    pub(super) fn covering<'p>(&self, part: &'p Part, key: &[u8]) -> &'p [u32] {
        part.ranges.at(part.ranges.boundaries.locate(key, self.tables.order))
    }

    pub(super) fn count_covering(&self, key: &[u8]) -> usize {
        let in_part = |part: &Part| {
            self.covering(part, key).iter().filter(|&&it| part.entry(it).table.is_some()).count()
        };
        self.tables.index.0.iter().map(in_part).sum()
    }

    /// Lists the tables that cover the key, and starts the loads that asking them will need.
    #[inline(always)]
    pub(super) fn prepare<'m>(
        &'m self,
        (key, hash): (&[u8], KeyHash),
        probes: &mut SmallVec<impl Array<Item = Probe<'m>>>,
    ) {
        for part in &self.tables.index.0 {
            for &table in self.covering(part, key) {
                let entry = part.entry(table);
                let Some(table) = &entry.table else { continue };
                probes.push(Probe { spot: entry.locate(hash), entry, table });
            }
        }
    }

    /// `Absent` if every table's filter says so, which is then counted for each. Otherwise RocksDB will
    /// ask them again, and the table shim counts.
    ///
    /// # Safety
    /// The CPU must support `L`.
    #[inline(always)]
    pub(super) unsafe fn ask_tables<L: Lanes>(
        &self,
        (key, hash): (&[u8], KeyHash),
        probes: &[Probe<'_>],
        stripe: Stripe,
    ) -> Answer {
        for probe in probes {
            // SAFETY: the entry keeps the spot's bytes alive, and the caller vouches for `L`.
            if unsafe { probe.spot.passes::<L>() } {
                match self.ask_further(probe, key, hash) {
                    Answer::Absent => {}
                    answer => return answer,
                }
            }
        }
        for probe in probes {
            probe.table.count(stripe, Event::Skipped, 1);
        }
        Answer::Absent
    }

    /// For a key that passed, or a table whose filter has no short cut.
    #[inline(never)]
    fn ask_further(
        &self,
        &Probe { entry, table, .. }: &Probe<'_>,
        key: &[u8],
        hash: KeyHash,
    ) -> Answer {
        let Tables { order, extractor, false_positives, .. } = &self.tables;
        let by_prefix = || {
            let extractor = extractor.as_ref()?;
            let prefix = extractor.get().prefix_of(key)?;
            Some(self.ask_table_about_prefix(entry, Located { key, prefix }, extractor))
        };
        let answer = match &entry.filter {
            _ if entry.prober.is_some() => Answer::Maybe,
            Some(filter) => match filter.ask_key(key, hash, || *order) {
                Answer::Unknown => by_prefix().unwrap_or(Answer::Unknown),
                answer => answer,
            },
            None => Answer::Unknown,
        };
        let known = answer == Answer::Maybe && false_positives.has(table.sought(key, hash));
        if known { Answer::Absent } else { answer }
    }

    fn ask_table_about_prefix(
        &self,
        entry: &Entry,
        sought: Located<'_>,
        extractor: &Extractor,
    ) -> Answer {
        match &entry.filter {
            Some(filter) => filter.ask_whole_prefix(
                sought,
                (extractor.get(), &extractor.name),
                self.tables.order,
            ),
            None => Answer::Unknown,
        }
    }

    /// `Absent` if no memtable or table has any key with the prefix. `extractor` is the mirror's.
    pub(super) fn ask_prefix(
        &self,
        sought: Located<'_>,
        extractor: &Extractor,
        stripe: Stripe,
    ) -> Answer {
        // A memtable keeps the extractor that it was made with, whatever the options say now.
        let suits = |name: &Option<Box<str>>| name.as_ref() == Some(&extractor.name);
        if !self.memtables.iter().all(|filter| suits(&filter.extractor)) {
            return Answer::Unknown;
        }
        let hash = KeyHash::of(sought.prefix);
        let mut probes = SmallVec::<[_; USUAL_PROBES]>::new();
        self.prepare((sought.key, hash), &mut probes);
        let has_boundary = |part: &Part| {
            part.ranges
                .boundaries
                .locate_prefix(sought, extractor.get(), self.tables.order)
                .is_none()
        };
        if self.memtables_may_hold(hash.0) || self.tables.index.0.iter().any(has_boundary) {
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

    /// `Absent` if no memtable or table of `family`, which must be the mirror's, has a key in the span.
    pub(super) fn ask_range(
        &self,
        family: &ColumnFamilyData,
        span: Span<'_>,
        stripe: Stripe,
    ) -> Answer {
        let mut entries = SmallVec::<[_; USUAL_PROBES]>::new();
        for part in &self.tables.index.0 {
            // Unless a table begins or ends in the span, the tables that cover its start are all that meet it.
            let boundaries = &part.ranges.boundaries;
            let position = boundaries.locate(span.first, Order::BYTEWISE);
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
        // A filter of hashes knows nothing of ranges, so the memtables themselves are searched.
        let any_written = self.memtables.iter().any(|filter| !filter.is_empty());
        // A read that is under way on this thread, as in a merge operator, has RocksDB's hold on the version.
        let nested = Passage::current() != Passage::None;
        if any_written && (nested || self.tables.database.memtables_meet(family, self.number, span))
        {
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
