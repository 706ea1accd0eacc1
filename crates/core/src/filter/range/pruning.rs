//! Builds the trie of one chunk of a range filter, and prunes it to the chunk's share of bits.
//! `format-spec.md` defines the encoding.

use std::ops::Range;

use super::alphabet::{Alphabet, Bits};
use super::trie::{JUMP_BITS, STRIDE};

/// The most bits that a trie may be given. It keeps every jump within `JUMP_BITS`, with a margin
/// for error in the estimate of the trie's size.
pub(super) const MOST_BITS: f64 = 40_000.0;

/// A subtree with more keys than this stores a jump: the length of its left side, so that a search
/// can skip it.
const WALKED_KEYS: usize = 20;

/// Thresholds for pruning. A subtree becomes one leaf if its edge would cost each of its keys more
/// bits than the threshold. These prune only keys that share a long prefix, and are tried in turn
/// until half of the bits are left for the leaves.
const GENTLE_CUTS: [f64; 6] = [f64::INFINITY, 64.0, 32.0, 24.0, 16.0, 12.0];
/// Thresholds that add many more false positives. They are tried only until the trie fits at all.
const HARSH_CUTS: [f64; 8] = [12.0, 8.0, 6.0, 4.0, 2.0, 1.0, 0.25, 0.0];
const BRANCH_BITS: usize = 8;

/// A node of the unpruned trie. Nodes are stored in pre-order.
struct Node {
    first_key: usize,
    keys: usize,
    /// The bit of the keys at which the node's edge starts.
    depth: usize,
    /// The length of the edge: how many bits the keys share from `depth` on.
    edge: usize,
}

impl Node {
    fn is_leaf(&self, cut: f64) -> bool {
        self.keys == 1 || (self.edge + BRANCH_BITS) as f64 > cut * self.keys as f64
    }

    fn subtree_len(&self) -> usize {
        2 * self.keys - 1
    }
}

/// The trie of a chunk before it is pruned.
struct FullTrie<'a> {
    keys: Vec<Bits<'a>>,
    /// The bits that each key shares with the one before.
    shared: Vec<usize>,
    nodes: Vec<Node>,
}

/// Appends the length of a plain leaf, and then a trie of about `bits` bits. `keys` must be in
/// ascending order.
pub(super) fn write_trie(keys: &[&[u8]], alphabet: Alphabet, bits: f64, out: &mut Vec<u8>) {
    let mut words = vec![0; keys.iter().map(|key| key.len() / 8 + 1).sum()];
    let (mut room, count) = (&mut words[..], keys.len());
    let mut whole = FullTrie {
        keys: Vec::with_capacity(count),
        shared: Vec::with_capacity(count),
        nodes: Vec::with_capacity(2 * count),
    };
    for key in keys {
        let own = room.split_off_mut(..key.len() / 8 + 1).expect("there are words for every key");
        let key = alphabet.encode(key, false, own);
        if let Some(shared) = whole.keys.last().map_or(Some(0), |last| last.shared_with(key)) {
            whole.keys.push(key);
            whole.shared.push(shared);
        }
    }
    whole.grow(0..whole.keys.len(), 0);

    let leaving = |least: f64| {
        let whole = &whole;
        move |cut: f64| Some((cut, whole.leaf_bits(cut, bits))).filter(|&(_, left)| left >= least)
    };
    let (cut, leaf_bits) = (GENTLE_CUTS.into_iter().find_map(leaving(bits / count as f64 / 2.0)))
        .or_else(|| HARSH_CUTS.into_iter().find_map(leaving(1.0)))
        .unwrap_or((0.0, 0.0));
    // One zero past the end of a key is enough to tell it from most longer ones.
    let longest = keys.iter().map(|key| key.len() + 1).max().unwrap_or(0) * alphabet.width();
    let leaf_bits = (leaf_bits as usize).min(longest).min(u8::MAX.into());
    out.push(leaf_bits as u8);
    let mut writer = Writer { whole: &whole, cut, leaf_bits, words: Vec::new(), len: 0 };
    writer.subtree(0, true);
    out.extend(
        writer.words.iter().flat_map(|word| word.to_be_bytes()).take(writer.len.div_ceil(8)),
    );
}

/// The code that starts a node which is not a plain leaf, and its width.
fn heading(edge: usize, is_leaf: bool) -> (u64, usize) {
    let code = 2 * edge + usize::from(is_leaf) + 1;
    (code as u64, 2 * (code.ilog2() as usize + 1))
}

impl FullTrie<'_> {
    fn grow(&mut self, keys: Range<usize>, depth: usize) {
        let split = (keys.start + 1..keys.end).min_by_key(|&key| self.shared[key]);
        let edge = split.map_or(usize::MAX, |split| self.shared[split] - depth);
        self.nodes.push(Node { first_key: keys.start, keys: keys.len(), depth, edge });
        if let Some(split) = split {
            self.grow(keys.start..split, depth + edge + 1);
            self.grow(split..keys.end, depth + edge + 1);
        }
    }

    /// What is left of `bits` for each leaf's edge.
    fn leaf_bits(&self, cut: f64, bits: f64) -> f64 {
        let (mut next, mut leaves, mut spent) = (0, 0, 0);
        while let Some(node) = self.nodes.get(next) {
            if node.is_leaf(cut) {
                (next, leaves) = (next + node.subtree_len(), leaves + 1);
            } else {
                let jump = if node.keys > WALKED_KEYS { JUMP_BITS + 2 } else { 0 };
                (next, spent) = (next + 1, spent + heading(node.edge, false).1 + node.edge + jump);
            }
        }
        (bits - spent as f64) / f64::from(leaves) - 1.0
    }
}

struct Writer<'a> {
    whole: &'a FullTrie<'a>,
    cut: f64,
    leaf_bits: usize,
    words: Vec<u64>,
    len: usize,
}

impl Writer<'_> {
    fn fill_in(&mut self, at: usize, value: u64, width: usize) {
        let pair = u128::from(value) << (128 - width - at % 64);
        self.words[at / 64] |= (pair >> 64) as u64;
        self.words[at / 64 + 1] |= pair as u64;
    }

    fn push(&mut self, value: u64, width: usize) {
        self.words.resize(self.len / 64 + 2, 0);
        self.fill_in(self.len, value, width);
        self.len += width;
    }

    fn subtree(&mut self, index: usize, indexed: bool) {
        let node = &self.whole.nodes[index];
        let (is_leaf, key) = (node.is_leaf(self.cut), self.whole.keys[node.first_key]);
        let plain = is_leaf && node.edge >= self.leaf_bits;
        let (code, code_width) = if plain { (1, 1) } else { heading(node.edge, is_leaf) };
        self.push(code, code_width);
        let len = if plain { self.leaf_bits } else { node.edge };
        for done in (0..len).step_by(STRIDE) {
            let width = STRIDE.min(len - done);
            self.push(key.at(node.depth + done) >> (64 - width), width);
        }
        if is_leaf {
            return;
        }
        let has_jump = node.keys > WALKED_KEYS;
        if indexed {
            self.push(has_jump.into(), 1);
        }
        if has_jump {
            self.push(0, JUMP_BITS);
        }
        let left = self.len;
        self.subtree(index + 1, has_jump);
        if has_jump {
            let jump = u16::try_from(self.len - left).expect("a trie is kept short enough");
            self.fill_in(left - JUMP_BITS, jump.into(), JUMP_BITS);
        }
        self.subtree(index + 1 + self.whole.nodes[index + 1].subtree_len(), has_jump);
    }
}
