//! A sorted list of boundary keys, and the search for a key's place among them.
//!
//! In bytewise order it searches a trie. Each node skips what all of its keys share, however long, and
//! tells them apart by their next seven bytes. So tenants, URLs and table ids cost a step, and no more.

use std::cmp::Ordering;
use std::ops::Range;

use super::order::Order;
use super::seek::Located;
use crate::filter::word::word_at;
use crate::rocks::sys::SliceTransform;

#[derive(Clone, Default)]
pub(crate) struct BoundaryKeys {
    /// The root comes first.
    nodes: Box<[Node]>,
    heads: Box<[u64]>,
    /// One for each head.
    branches: Box<[Branch]>,
    keys: Box<[u8]>,
    ends: Box<[usize]>,
}

/// The bytes of a key that one head holds. Its last byte has their number, or one more if others follow.
const HEAD_BYTES: usize = 7;

#[derive(Clone)]
struct Node {
    /// The ranks of its keys, which agree up to `depth`.
    keys: Range<u32>,
    depth: usize,
    /// The first eight of the bytes that it skips, if it skips any.
    skipped: u64,
    /// Its keys' distinct heads, and then one that is greater than any.
    heads: Range<u32>,
}

#[derive(Clone, Copy)]
struct Branch {
    /// The rank of the first key with this head.
    rank: u32,
    /// Zero unless several keys go on past the head.
    child: u32,
}

/// Where a key falls among the boundaries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Position {
    /// How many boundaries are less than the key.
    pub(crate) rank: usize,
    /// Whether the next boundary equals it.
    pub(crate) exact: bool,
}

impl BoundaryKeys {
    /// `sorted` must be in the order that searches will use.
    pub(crate) fn new(sorted: &[&[u8]]) -> Self {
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
    pub(crate) fn get(&self, index: usize) -> &[u8] {
        &self.keys[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        let trie =
            size_of_val(&*self.nodes) + size_of_val(&*self.heads) + size_of_val(&*self.branches);
        trie + self.keys.len() + size_of_val(&*self.ends)
    }

    #[inline(always)]
    pub(crate) fn locate(&self, key: &[u8], order: Order) -> Position {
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

    /// Where all the keys of a prefix lie, or `None` if they may lie on both sides of a boundary.
    /// RocksDB requires the keys of one prefix to be neighbours, so such a boundary has the prefix.
    pub(crate) fn locate_prefix(
        &self,
        sought: Located<'_>,
        extractor: &SliceTransform,
        order: Order,
    ) -> Option<Position> {
        let position = self.locate(sought.key, order);
        let mut beside = position.rank.saturating_sub(1)..self.len().min(position.rank + 1);
        let shares = |index: usize| extractor.prefix_of(self.get(index)) == Some(sought.prefix);
        (!position.exact && !beside.any(shares)).then_some(position)
    }

    #[inline(never)]
    fn search(&self, mut range: Range<usize>, key: &[u8], order: Order) -> Position {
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

/// Heads are in the order of their keys. `depth` must not be past the key's end.
#[inline(always)]
fn head(key: &[u8], depth: usize) -> u64 {
    word_at(key, depth) & !0xff | (key.len() - depth).min(HEAD_BYTES + 1) as u64
}

#[inline(always)]
fn goes_on(head: u64) -> bool {
    usize::from(head as u8) > HEAD_BYTES
}

/// How many `heads` are less than `head`, which the last is not. Each step waits for three loads at once,
/// where a binary search would wait for two in turn.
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
                assert_eq!(boundaries.locate(&probe, Order::BYTEWISE), Position { rank, exact });
            }
        }
    }
}
