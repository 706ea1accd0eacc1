//! Finds the tables whose key ranges cover a key, with one search however many levels there are.
//!
//! The smallest and largest keys of the tables cut the key space into segments: each boundary, and
//! each gap between two. Every segment lists the tables that cover it.

use crate::host::Order;
use crate::table::boundary_keys::{BoundaryKeys, Position};

/// The segments' lists grow with the square of the number of overlapping tables. This limit on
/// their total length allows about 32 tables to overlap.
const MOST_MEMBERS_PER_TABLE: usize = 128;

/// The key ranges of a fixed list of tables. A table is identified by its index in that list.
pub(super) struct Ranges {
    pub(super) boundaries: BoundaryKeys,
    /// The ranks of each table's smallest and largest key.
    spans: Box<[[u32; 2]]>,
    /// The tables that cover segment `s` are `members[starts[s]..starts[s + 1]]`.
    starts: Box<[u32]>,
    members: Box<[u32]>,
    /// The most tables that cover any one key.
    pub(super) depth: usize,
}

impl Ranges {
    /// Takes each table's smallest and largest key, both inclusive. If too many tables overlap, the
    /// error has the number of segments that each table covers, so that the caller can split the
    /// list.
    pub(super) fn new(tables: &[[&[u8]; 2]], order: &Order) -> Result<Self, Vec<usize>> {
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
        for (table, span) in spans.iter().enumerate().rev() {
            for segment in covered(span) {
                members[next[segment] as usize] = table as u32;
                next[segment] += 1;
            }
        }
        let boundaries = BoundaryKeys::new(&keys);
        let depth = starts.windows(2).map(|ends| (ends[1] - ends[0]) as usize).max().unwrap_or(0);
        Ok(Self {
            boundaries,
            spans: spans.into(),
            starts: starts.into(),
            members: members.into(),
            depth,
        })
    }

    pub(super) fn ends_of(&self, table: usize) -> [&[u8]; 2] {
        self.spans[table].map(|rank| self.boundaries.get(rank as usize))
    }

    /// The tables whose smallest or largest key is the boundary of this rank.
    pub(super) fn ending_at(&self, rank: usize) -> impl Iterator<Item = u32> {
        let covering = self.at(Position { rank, exact: true }).iter().copied();
        covering.filter(move |&table| self.spans[table as usize].contains(&(rank as u32)))
    }

    /// The tables whose range holds the key at `position`, from the last in the list to the first.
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
