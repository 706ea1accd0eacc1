//! Searches the trie of one chunk of a range filter. A malformed trie answers "maybe", and cannot
//! make the search loop.

use std::cmp::Ordering;

use super::alphabet::Bits;
use crate::filter::word::word_at;

/// The width of the length of a left subtree.
pub(super) const JUMP_BITS: usize = 16;

/// The most bits that one load is sure to give.
pub(super) const STRIDE: usize = 56;

pub(super) struct Trie<'a> {
    pub(super) bytes: &'a [u8],
    /// The length of a plain leaf's edge.
    pub(super) leaf_bits: usize,
}

/// A place in the trie.
#[derive(Clone, Copy)]
struct Cursor {
    at: usize,
    /// The bits of key that lead to it.
    depth: usize,
    /// Whether a branch here says if it has a jump.
    indexed: bool,
}

impl Trie<'_> {
    #[inline(always)]
    fn peek(&self, at: usize) -> u64 {
        word_at(self.bytes, at / 8) << (at % 8)
    }

    /// Where a node's edge starts, its length, and whether the node is a leaf.
    #[inline(always)]
    fn node(&self, at: usize) -> Option<(usize, usize, bool)> {
        let word = self.peek(at);
        let zeros = word.leading_zeros() as usize;
        if zeros > 16 {
            return None;
        }
        let code = (word.unbounded_shr(64 - 2 * zeros as u32) as usize).wrapping_sub(1);
        let len = std::hint::select_unpredictable(zeros == 0, self.leaf_bits, code >> 1);
        Some((at + (2 * zeros).max(1), len, code & 1 == 1))
    }

    /// The end of a subtree that has no jumps.
    #[inline(always)]
    fn skip(&self, mut at: usize) -> Option<usize> {
        let mut open = 1;
        while open > 0 {
            let (edge, len, is_leaf) = self.node(at)?;
            (at, open) = (edge + len, open + 1 - 2 * usize::from(is_leaf));
        }
        Some(at)
    }

    /// Whether some leaf meets the keys from `low` to `high`. `None` leaves that side open.
    pub(super) fn meets<'b>(&self, low: Option<Bits<'b>>, high: Option<Bits<'b>>) -> bool {
        self.search(Cursor { at: 0, depth: 0, indexed: true }, low, high).unwrap_or(true)
    }

    /// Whether a leaf under `start` overlaps the range, or `None` if the trie is malformed. A bound
    /// is set to `None` once every key under the current node is known to satisfy it.
    fn search<'b>(
        &self,
        start: Cursor,
        mut low: Option<Bits<'b>>,
        mut high: Option<Bits<'b>>,
    ) -> Option<bool> {
        let Cursor { mut at, mut depth, mut indexed } = start;
        loop {
            let (edge, len, is_leaf) = self.node(at)?;
            for done in (0..len).step_by(STRIDE) {
                let unused = 64 - STRIDE.min(len - done);
                let bits = self.peek(edge + done) >> unused;
                for (bound, outside) in [(&mut low, Ordering::Less), (&mut high, Ordering::Greater)]
                {
                    match bound.map(|bound| bits.cmp(&(bound.at(depth + done) >> unused))) {
                        None | Some(Ordering::Equal) => {}
                        Some(side) if side == outside => return Some(false),
                        Some(_) => *bound = None,
                    }
                }
            }
            if is_leaf {
                return Some(true);
            }
            let (flags, branch) = (self.peek(edge + len), depth + len);
            let has_jump = indexed && flags >> 63 == 1;
            at = edge + len + usize::from(indexed) + JUMP_BITS * usize::from(has_jump);
            (depth, indexed) = (branch + 1, has_jump);
            match [low, high].map(|bound| bound.map(|bound| bound.at(branch) >> 63 == 1)) {
                [None | Some(false), Some(false)] => continue,
                [Some(true), None | Some(true)] => {}
                [Some(true), Some(false)] => return Some(false),
                [Some(false), Some(true)] => {
                    // With one bound each, neither side can fork again.
                    if self.search(Cursor { at, depth, indexed }, low.take(), None)? {
                        return Some(true);
                    }
                }
                // One child lies wholly inside.
                [None, _] | [_, None] => return Some(true),
            }
            at = if has_jump {
                at + (flags << 1 >> (64 - JUMP_BITS)) as usize
            } else {
                self.skip(at)?
            };
        }
    }
}
