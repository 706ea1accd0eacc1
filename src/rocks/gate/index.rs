//! Which tables may hold a key, found with one search however many levels there are.
//!
//! The smallest and largest keys of all tables cut the key space into segments: each boundary, and
//! each gap between two. Every segment lists the tables that cover it.

use std::sync::Arc;

use crate::filter::hash::KeyHash;
use crate::filter::kernel::Lanes;
use crate::filter::layout::Prober;
use crate::rocks::sst::block::Answer;
use crate::rocks::sst::boundary_keys::{BoundaryKeys, Position};
use crate::rocks::sst::filter::TableFilter;
use crate::rocks::sst::order::Order;
use crate::rocks::tables::table::{Event, Table};
use crate::stats::counters::Stripe;

/// The lists grow with the square of the number of tables that overlap. Past this many members, and
/// past this many for each table, the gate would cost more than it saved.
const MOST_MEMBERS: usize = 1 << 22;
const MOST_MEMBERS_PER_TABLE: usize = 256;

/// A table with its range of keys, both ends included.
pub(super) struct Span<'a> {
    pub(super) smallest: &'a [u8],
    pub(super) largest: &'a [u8],
    pub(super) table: Arc<Table>,
}

struct Entry {
    /// A short cut into `filter`, which keeps its bytes alive.
    prober: Option<Prober>,
    filter: Option<Arc<TableFilter>>,
    table: Arc<Table>,
}

pub(super) struct TableIndex {
    fence: BoundaryKeys,
    order: Order,
    /// Segment `s` has the members from `starts[s]` up to `starts[s + 1]`.
    starts: Box<[u32]>,
    members: Box<[u32]>,
    entries: Box<[Entry]>,
}

#[inline(always)]
fn segment(position: Position) -> usize {
    2 * position.rank + usize::from(position.exact)
}

impl TableIndex {
    /// `None` if too many of the tables overlap.
    pub(super) fn new(spans: Vec<Span<'_>>, order: Order) -> Option<Self> {
        let mut bounds: Vec<&[u8]> =
            spans.iter().flat_map(|span| [span.smallest, span.largest]).collect();
        bounds.sort_by(|a, b| order.compare(a, b));
        bounds.dedup_by(|a, b| order.compare(a, b).is_eq());
        let fence = BoundaryKeys::new(&bounds);
        let segment_of = |key: &[u8]| segment(fence.locate(key, order));
        let covered: Vec<_> = spans
            .iter()
            .map(|span| segment_of(span.smallest)..segment_of(span.largest) + 1)
            .collect();

        let total: usize = covered.iter().map(ExactSizeIterator::len).sum();
        if total > MOST_MEMBERS.max(MOST_MEMBERS_PER_TABLE * spans.len()).min(u32::MAX as usize) {
            return None;
        }
        let mut starts = vec![0; 2 * fence.len() + 2];
        covered.iter().cloned().flatten().for_each(|segment| starts[segment + 1] += 1);
        (1..starts.len()).for_each(|segment| starts[segment] += starts[segment - 1]);
        let (mut members, mut next) = (vec![0; total], starts.clone());
        for (table, segments) in (0..).zip(covered) {
            for segment in segments {
                members[next[segment] as usize] = table;
                next[segment] += 1;
            }
        }

        let entry = |span: Span<'_>| {
            let filter = span.table.filter.load_full();
            let prober = filter.as_ref().and_then(|filter| filter.sole_block()?.key_prober());
            Entry { prober, filter, table: span.table }
        };
        let entries = spans.into_iter().map(entry).collect();
        Some(Self { fence, order, starts: starts.into(), members: members.into(), entries })
    }

    /// The tables whose range holds `key`.
    #[inline(always)]
    pub(super) fn covering(&self, key: &[u8]) -> &[u32] {
        let segment = segment(self.fence.locate(key, self.order));
        &self.members[self.starts[segment] as usize..self.starts[segment + 1] as usize]
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, tables: &[u32], hash: KeyHash) {
        for &table in tables {
            if let Some(prober) = &self.entries[table as usize].prober {
                prober.prefetch(hash);
            }
        }
    }

    /// `Absent` if all of `tables` say so, which is then counted for each. Otherwise RocksDB will
    /// ask them again, and the table shim counts.
    ///
    /// # Safety
    /// The CPU must support `L`.
    #[inline(always)]
    pub(super) unsafe fn ask<L: Lanes>(
        &self,
        tables: &[u32],
        key: &[u8],
        hash: KeyHash,
        stripe: Stripe,
    ) -> Answer {
        for &table in tables {
            let entry = &self.entries[table as usize];
            let answer = match &entry.prober {
                // SAFETY: the entry keeps the prober's bytes alive; the caller vouches for `L`.
                Some(prober) => Answer::from_probe(unsafe { prober.contains_with::<L>(hash) }),
                None => self.ask_indirectly(entry, key, hash),
            };
            if answer != Answer::Absent {
                return answer;
            }
        }
        for &table in tables {
            self.entries[table as usize].table.count(stripe, Event::Skipped, 1);
        }
        Answer::Absent
    }

    #[inline(never)]
    fn ask_indirectly(&self, entry: &Entry, key: &[u8], hash: KeyHash) -> Answer {
        entry
            .filter
            .as_ref()
            .map_or(Answer::Unknown, |filter| filter.ask_key(key, hash, || self.order))
    }

    pub(super) fn memory_bytes(&self) -> usize {
        let tables: usize = self.entries.iter().map(|entry| entry.table.overhead_bytes()).sum();
        let lists =
            size_of_val(&*self.starts) + size_of_val(&*self.members) + size_of_val(&*self.entries);
        self.fence.memory_bytes() + lists + tables
    }
}
