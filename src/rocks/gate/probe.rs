//! Asking one mirror's filters about a key or a prefix.

use std::sync::Arc;

use smallvec::{Array, SmallVec};

use super::index::{Entry, Part, TableIndex};
use super::protocol::Mirror;
use super::version::Extractor;
use crate::filter::hash::KeyHash;
use crate::filter::kernel::Lanes;
use crate::filter::layout::Spot;
use crate::rocks::sst::order::Order;
use crate::rocks::sst::seek::Located;
use crate::rocks::sys::Answer;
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
}

/// One table that a key must be sought in.
pub(super) struct Probe<'m> {
    spot: Spot,
    entry: &'m Entry,
    table: &'m Table,
}

pub(super) type FamilyMirror = Mirror<Tables>;

impl FamilyMirror {
    #[inline(always)]
    fn covering<'p>(&self, part: &'p Part, key: &[u8]) -> &'p [u32] {
        part.ranges.at(part.ranges.boundaries.locate(key, self.tables.order))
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
                let spot = match &entry.prober {
                    // SAFETY: the entry keeps the prober's bytes alive.
                    Some(prober) => unsafe { prober.locate(hash) },
                    None => Spot::PASSING,
                };
                probes.push(Probe { spot, entry, table });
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

    pub(super) fn memory_bytes(&self) -> usize {
        let memtables: usize = self.memtables.iter().map(|filter| filter.memory_bytes()).sum();
        memtables + self.tables.index.memory_bytes()
    }
}
