//! A sorted list of boundary keys, searched without following pointers.

use std::cmp::Ordering;
use std::ops::Range;

use super::order::Order;
use super::seek::Located;
use crate::rocks::sys::SliceTransform;

#[derive(Clone, Default)]
pub(crate) struct BoundaryKeys {
    /// The bytes that every key starts with.
    shared: Box<[u8]>,
    /// The eight bytes of each key after those. In bytewise order they settle most searches.
    heads: Box<[u64]>,
    keys: Box<[u8]>,
    ends: Box<[usize]>,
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
        let first = sorted.first().copied().unwrap_or_default();
        let shared_with_first =
            |key: &&[u8]| key.iter().zip(first).take_while(|(a, b)| a == b).count();
        let shared = sorted.iter().map(shared_with_first).min().unwrap_or(0);
        let mut end = 0;
        let ends = sorted.iter().map(|key| {
            end += key.len();
            end
        });
        Self {
            shared: first[..shared].into(),
            heads: sorted.iter().map(|key| head(&key[shared..])).collect(),
            ends: ends.collect(),
            keys: sorted.concat().into(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(crate) fn get(&self, index: usize) -> &[u8] {
        &self.keys[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.shared.len() + self.keys.len() + size_of_val(&*self.heads) + size_of_val(&*self.ends)
    }

    #[inline(always)]
    pub(crate) fn locate(&self, key: &[u8], order: Order) -> Position {
        if !order.is_bytewise() {
            return self.search(0..self.len(), key, order);
        }
        let Some(rest) = key.strip_prefix(&*self.shared) else {
            return Position {
                rank: if key < &*self.shared { 0 } else { self.len() },
                exact: false,
            };
        };
        let head = head(rest);
        let rank = self.heads.partition_point(|&other| other < head);
        if self.heads.get(rank) != Some(&head) {
            return Position { rank, exact: false };
        }
        let ties = self.heads[rank..].partition_point(|&other| other == head);
        self.search(rank..rank + ties, key, order)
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

#[inline(always)]
fn head(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(eight) => u64::from_be_bytes(*eight),
        None => bytes
            .iter()
            .enumerate()
            .fold(0, |head, (i, &byte)| head | u64::from(byte) << (56 - 8 * i)),
    }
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
                key.extend((0..rng.usize(0..14)).map(|_| [0, 0, 0, 0, 1, 255][rng.usize(0..6)]));
                key
            };
            let prefix = [&b""[..], b"\x01", b"\0\0\0\0\0\0\0\0\0\x01"][round % 3];
            let mut bounds: Vec<_> = (0..round % 20).map(|_| key(prefix)).collect();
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
