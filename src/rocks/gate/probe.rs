//! Asking one mirror's filters about a key or a prefix.

use std::sync::Arc;

use super::index::{Entry, Part, TableIndex};
use super::protocol::Mirror;
use super::version::Extractor;
use crate::filter::hash::KeyHash;
use crate::filter::kernel::{Lanes, prefetch};
use crate::rocks::sst::order::Order;
use crate::rocks::sst::seek::Located;
use crate::rocks::sys::Answer;
use crate::rocks::tables::table::Event;
use crate::stats::counters::Stripe;

/// What a version has besides its memtables.
pub(super) struct Tables {
    pub(super) index: Arc<TableIndex>,
    pub(super) order: Order,
    pub(super) extractor: Option<Extractor>,
}

pub(super) type FamilyMirror = Mirror<Tables>;

impl FamilyMirror {
    #[inline(always)]
    fn covering<'p>(&self, part: &'p Part, key: &[u8]) -> &'p [u32] {
        part.ranges.at(part.ranges.boundaries.locate(key, self.tables.order))
    }

    /// Starts the loads that asking about the key will need, and returns the tables that cover it in
    /// the index's first part.
    #[inline(always)]
    pub(super) fn prepare(&self, key: &[u8], hash: KeyHash) -> &[u32] {
        self.memtables
            .iter()
            .flat_map(|filter| filter.words_for(hash.0))
            .for_each(|word| prefetch(word));
        let Some(part) = self.tables.index.0.first() else { return &[] };
        let tables = self.covering(part, key);
        for &table in tables {
            if let Some(prober) = &part.entry(table).prober {
                prober.prefetch(hash);
            }
        }
        tables
    }

    /// `Absent` if every filter says so, which is then counted for each table. Otherwise RocksDB will
    /// ask them again, and the table shim counts.
    ///
    /// # Safety
    /// The CPU must support `L`.
    #[inline(always)]
    pub(super) unsafe fn ask_key<L: Lanes>(
        &self,
        (key, hash): (&[u8], KeyHash),
        prepared: &[u32],
        stripe: Stripe,
    ) -> Answer {
        if self.memtables_may_hold(hash.0) {
            return Answer::Maybe;
        }
        let parts = &self.tables.index.0;
        for (place, part) in parts.iter().enumerate() {
            for &table in if place == 0 { prepared } else { self.covering(part, key) } {
                let entry = part.entry(table);
                let answer = match &entry.prober {
                    // SAFETY: the entry keeps the prober's bytes alive; the caller vouches for `L`.
                    Some(prober) => Answer::from_probe(unsafe { prober.contains_with::<L>(hash) }),
                    None => self.ask_indirectly(entry, key, hash),
                };
                if answer != Answer::Absent {
                    return answer;
                }
            }
        }
        for (place, part) in parts.iter().enumerate() {
            let tables = if place == 0 { prepared } else { self.covering(part, key) };
            count(part, tables, stripe, Event::Skipped);
        }
        Answer::Absent
    }

    #[inline(never)]
    fn ask_indirectly(&self, entry: &Entry, key: &[u8], hash: KeyHash) -> Answer {
        let Tables { order, extractor, .. } = &self.tables;
        let by_prefix = || {
            let extractor = extractor.as_ref()?;
            let prefix = extractor.get().prefix_of(key)?;
            Some(self.ask_table_about_prefix(entry, Located { key, prefix }, extractor))
        };
        match &entry.filter {
            Some(filter) => match filter.ask_key(key, hash, || *order) {
                Answer::Unknown => by_prefix().unwrap_or(Answer::Unknown),
                answer => answer,
            },
            None if entry.table.is_none() => Answer::Absent,
            None => Answer::Unknown,
        }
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
            None if entry.table.is_none() => Answer::Absent,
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
        self.prepare(sought.key, hash);
        if self.memtables_may_hold(hash.0) {
            return Answer::Maybe;
        }
        for part in &self.tables.index.0 {
            let boundaries = &part.ranges.boundaries;
            let Some(position) =
                boundaries.locate_prefix(sought, extractor.get(), self.tables.order)
            else {
                return Answer::Maybe;
            };
            let mut answers = (part.ranges.at(position).iter())
                .map(|&table| self.ask_table_about_prefix(part.entry(table), sought, extractor));
            if let Some(answer) = answers.find(|&answer| answer != Answer::Absent) {
                return answer;
            }
        }
        for part in &self.tables.index.0 {
            count(part, self.covering(part, sought.key), stripe, Event::SeekSkipped);
        }
        Answer::Absent
    }

    pub(super) fn memory_bytes(&self) -> usize {
        let memtables: usize = self.memtables.iter().map(|filter| filter.memory_bytes()).sum();
        memtables + self.tables.index.memory_bytes()
    }
}

#[inline(always)]
fn count(part: &Part, tables: &[u32], stripe: Stripe, event: Event) {
    for &table in tables {
        if let Some(table) = &part.entry(table).table {
            table.count(stripe, event, 1);
        }
    }
}
