//! Which of a fixed set of tables may hold a key, found with one search however many levels there are.
//!
//! The smallest and largest keys of the tables cut the key space into segments: each boundary, and
//! each gap between two. Every segment lists the tables that cover it.

use crate::rocks::sst::boundary_keys::{BoundaryKeys, Position};
use crate::rocks::sst::order::Order;

/// The lists grow with the square of the number of tables that overlap. This allows about 32 deep.
const MOST_MEMBERS_PER_TABLE: usize = 128;

pub(super) struct Ranges {
    pub(super) boundaries: BoundaryKeys,
    /// The ranks of each table's smallest and largest key.
    spans: Box<[[u32; 2]]>,
    /// Segment `s` has the members from `starts[s]` up to `starts[s + 1]`.
    starts: Box<[u32]>,
    members: Box<[u32]>,
}

impl Ranges {
    /// Both ends of a table are in its range. If too many overlap, gives the width of each instead.
    pub(super) fn new(tables: &[[&[u8]; 2]], order: Order) -> Result<Self, Vec<usize>> {
        let mut ends: Vec<(&[u8], usize)> =
            tables.as_flattened().iter().copied().zip(0..).collect();
        ends.sort_by(|a, b| order.compare(a.0, b.0));
        let (mut keys, mut spans) = (Vec::new(), vec![[0; 2]; tables.len()]);
        for equal in ends.chunk_by(|a, b| order.compare(a.0, b.0).is_eq()) {
            equal.iter().for_each(|&(_, end)| spans[end / 2][end % 2] = keys.len() as u32);
            keys.push(equal[0].0);
        }
        let covered = |&[first, last]: &[u32; 2]| 2 * first as usize + 1..2 * last as usize + 2;
        let widths = spans.iter().map(|span| covered(span).len());
        let total: usize = widths.clone().sum();
        if total > MOST_MEMBERS_PER_TABLE * tables.len() {
            return Err(widths.collect());
        }

        let mut starts = vec![0; 2 * keys.len() + 2];
        spans.iter().flat_map(covered).for_each(|segment| starts[segment + 1] += 1);
        (1..starts.len()).for_each(|segment| starts[segment] += starts[segment - 1]);
        let (mut members, mut next) = (vec![0; total], starts.clone());
        // The narrowest is likely to be in the largest run, whose filter is the slowest to load.
        let mut narrowest_first = Vec::from_iter((0..).zip(&spans));
        narrowest_first.sort_by_key(|(_, span)| covered(span).len());
        for (table, span) in narrowest_first {
            for segment in covered(span) {
                members[next[segment] as usize] = table;
                next[segment] += 1;
            }
        }
        let boundaries = BoundaryKeys::new(&keys);
        Ok(Self { boundaries, spans: spans.into(), starts: starts.into(), members: members.into() })
    }

    pub(super) fn ends_of(&self, table: usize) -> [&[u8]; 2] {
        self.spans[table].map(|rank| self.boundaries.get(rank as usize))
    }

    /// The tables whose range holds the key at `position`.
    #[inline(always)]
    pub(super) fn at(&self, position: Position) -> &[u32] {
        let segment = 2 * position.rank + usize::from(position.exact);
        &self.members[self.starts[segment] as usize..self.starts[segment + 1] as usize]
    }

    pub(super) fn memory_bytes(&self) -> usize {
        let lists =
            size_of_val(&*self.spans) + size_of_val(&*self.starts) + size_of_val(&*self.members);
        self.boundaries.memory_bytes() + lists
    }
}
