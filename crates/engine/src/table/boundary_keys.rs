//! A sorted list of the keys at which tables or filter partitions begin and end, and the search for
//! a key's position among them. A boundary's index in the list is called its rank.
//!
//! With the bytewise comparator the search uses a trie. Each node skips the bytes that all of its
//! keys share, and compares the next seven as one integer, called a head. So a long common prefix,
//! such as a URL's host or a table id, costs one step. With any other comparator it is a binary
//! search.

use std::cmp::Ordering;
use std::ops::Range;

use skipstone_core::filter::word::word_at;

use super::seek::Located;
use crate::host::{Extractor, Order};

/// An immutable, sorted list of keys with a trie over them.
#[derive(Clone, Default)]
pub struct BoundaryKeys {
    /// The root comes first.
    nodes: Box<[Node]>,
    heads: Box<[u64]>,
    /// One for each head.
    branches: Box<[Branch]>,
    /// All the keys, concatenated. `ends` has the offset at which each one ends.
    keys: Box<[u8]>,
    ends: Box<[usize]>,
}

/// How many bytes of a key one head holds. The head's lowest byte says how many the key really has
/// there, or is 8 if the key continues past them.
const HEAD_BYTES: usize = 7;

#[derive(Clone)]
struct Node {
    /// The ranks of the node's keys, which all share their first `depth` bytes.
    keys: Range<u32>,
    depth: usize,
    /// The first eight of the shared bytes that the node skips, if it skips any.
    skipped: u64,
    /// The part of `BoundaryKeys::heads` that has the node's distinct heads, followed by
    /// `u64::MAX`.
    heads: Range<u32>,
}

#[derive(Clone, Copy)]
struct Branch {
    /// The rank of the first key with this head.
    rank: u32,
    /// The node for the keys with this head. Zero unless several of them continue past the head.
    child: u32,
}

/// Where a key falls among the boundaries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// How many boundaries are less than the key.
    pub rank: usize,
    /// Whether the next boundary equals it.
    pub exact: bool,
}

impl BoundaryKeys {
    /// `sorted` must be in the order that searches will use.
    pub fn new(sorted: &[&[u8]]) -> Self {
        let (mut nodes, mut heads, mut branches) = (Vec::new(), Vec::new(), Vec::new());
        let node = |keys: Range<u32>, depth: usize| Node { keys, depth, skipped: 0, heads: 0..0 };
        nodes.extend((!sorted.is_empty()).then(|| node(0..sorted.len() as u32, 0)));
        let mut next = 0;
        while let Some(Node { keys, depth: known, .. }) = nodes.get(next).cloned() {
            let members = &sorted[keys.start as usize..keys.end as usize];
            let shared = |key: &&[u8]| {
                std::iter::zip(&key[known..], &members[0][known..])
                    .take_while(|(a, b)| a == b)
                    .count()
            };
            let depth = known + members.iter().map(shared).min().unwrap_or(0);
            let (first_head, mut rank) = (heads.len() as u32, keys.start);
            for tied in members.chunk_by(|a, b| head(a, depth) == head(b, depth)) {
                let (mut child, end) = (0, rank + tied.len() as u32);
                if tied.len() > 1 && goes_on(head(tied[0], depth)) {
                    child = nodes.len() as u32;
                    nodes.push(node(rank..end, depth + HEAD_BYTES));
                }
                heads.push(head(tied[0], depth));
                branches.push(Branch { rank, child });
                rank = end;
            }
            heads.push(u64::MAX);
            branches.push(Branch { rank, child: 0 });
            nodes[next] = Node {
                keys,
                depth,
                skipped: word_at(members[0], known),
                heads: first_head..heads.len() as u32,
            };
            next += 1;
        }
        let mut end = 0;
        let ends = sorted.iter().map(|key| {
            end += key.len();
            end
        });
        Self {
            nodes: nodes.into(),
            heads: heads.into(),
            branches: branches.into(),
            ends: ends.collect(),
            keys: sorted.concat().into(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.keys[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }

    pub fn memory_bytes(&self) -> usize {
        let trie =
            size_of_val(&*self.nodes) + size_of_val(&*self.heads) + size_of_val(&*self.branches);
        trie + self.keys.len() + size_of_val(&*self.ends)
    }

    #[inline(always)]
    pub fn locate(&self, key: &[u8], order: &Order) -> Position {
        let Some(mut node) = self.nodes.first().filter(|_| order.is_bytewise()) else {
            return self.search(0..self.len(), key, order);
        };
        let mut known = 0;
        loop {
            if node.depth > known && !self.agrees(node, key, known) {
                let before = key < self.get(node.keys.start as usize);
                let rank = if before { node.keys.start } else { node.keys.end };
                return Position { rank: rank as usize, exact: false };
            }
            let (start, head) = (node.heads.start as usize, head(key, node.depth));
            let heads = &self.heads[start..node.heads.end as usize];
            let place = rank_among(heads, head);
            let Branch { rank, child } = self.branches[start + place];
            let rank = rank as usize;
            if heads[place] != head || !goes_on(head) {
                return Position { rank, exact: heads[place] == head };
            }
            known = node.depth + HEAD_BYTES;
            if child == 0 {
                let ordering = self.get(rank)[known..].cmp(&key[known..]);
                return Position {
                    rank: rank + usize::from(ordering.is_lt()),
                    exact: ordering.is_eq(),
                };
            }
            node = &self.nodes[child as usize];
        }
    }

    /// Whether `key` has the bytes that the node skips, from `known` on.
    #[inline(always)]
    fn agrees(&self, node: &Node, key: &[u8], known: usize) -> bool {
        let Some(bytes) = key.get(known..node.depth) else { return false };
        match 8usize.checked_sub(bytes.len()) {
            Some(unused) => (word_at(key, known) ^ node.skipped) >> (8 * unused) == 0,
            None => *bytes == self.get(node.keys.start as usize)[known..node.depth],
        }
    }

    /// The position of all the keys that have a prefix, or `None` if a boundary may fall among
    /// them. RocksDB requires keys with the same prefix to be contiguous, so such a boundary would
    /// have the prefix itself. `may_extract(rank)` says whether a boundary may be passed to the
    /// extractor.
    pub fn locate_prefix(
        &self,
        sought: Located<'_>,
        extractor: &Extractor,
        may_extract: impl Fn(usize) -> bool,
        order: &Order,
    ) -> Option<Position> {
        let position = self.locate(sought.key, order);
        let mut beside = position.rank.saturating_sub(1)..self.len().min(position.rank + 1);
        let shares = |rank: usize| {
            !may_extract(rank) || extractor.prefix_of(self.get(rank)) == Some(sought.prefix)
        };
        (!position.exact && !beside.any(shares)).then_some(position)
    }

    #[inline(never)]
    fn search(&self, mut range: Range<usize>, key: &[u8], order: &Order) -> Position {
        let mut exact = false;
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            match order.compare(self.get(middle), key) {
                Ordering::Less => range.start = middle + 1,
                ordering => (range.end, exact) = (middle, ordering.is_eq()),
            }
        }
        Position { rank: range.start, exact }
    }
}

/// The head of `key` at `depth`, which must not be past its end. Heads sort in the order of their
/// keys.
#[inline(always)]
fn head(key: &[u8], depth: usize) -> u64 {
    word_at(key, depth) & !0xff | (key.len() - depth).min(HEAD_BYTES + 1) as u64
}

/// Whether the key has more bytes after the ones in this head.
#[inline(always)]
fn goes_on(head: u64) -> bool {
    usize::from(head as u8) > HEAD_BYTES
}

/// How many of the sorted `heads` are less than `head`. The last of them must not be. This is a
/// four-way search: each step makes three independent loads, where a binary search would make two
/// dependent ones.
#[inline(always)]
fn rank_among(heads: &[u64], head: u64) -> usize {
    let (mut first, mut among) = (0, heads.len());
    let is_less = |place: usize| usize::from(heads[place.min(heads.len() - 1)] < head);
    while among > 1 {
        among = among.div_ceil(4);
        let less = |quarters: usize| is_less(first + quarters * among - 1);
        first += among * (less(1) + less(2) + less(3));
    }
    first
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn locate_agrees_with_a_plain_search() {
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..2000 {
            // Few symbols, so that keys are often prefixes of each other and heads often tie.
            let mut key = |prefix: &[u8]| {
                let mut key = prefix.to_vec();
                key.extend(
                    (0..rng.usize(0..4 + round % 31))
                        .map(|_| [1, 255, 0][rng.usize(0..6 + round % 17).min(2)]),
                );
                key
            };
            let prefix = [&b""[..], b"\x01", b"\0\0\0\0\0\0\0\0\0\x01"][round % 3];
            let mut bounds: Vec<_> = (0..round % 50).map(|_| key(prefix)).collect();
            bounds.sort();
            let boundaries =
                BoundaryKeys::new(&bounds.iter().map(Vec::as_slice).collect::<Vec<_>>());
            for probe in
                (0..20).map(|i| key(if i < 15 { prefix } else { b"" })).chain(bounds.clone())
            {
                let rank = bounds.partition_point(|bound| *bound < probe);
                let exact = bounds.get(rank) == Some(&probe);
                assert_eq!(boundaries.locate(&probe, &Order::Bytewise), Position { rank, exact });
            }
        }
    }
}
