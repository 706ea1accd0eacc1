//! A reader of range filters written from `format-spec.md` alone. It lists every leaf, and uses no jump.

use crate::second_reader::{crc32, number};

struct Chunk {
    anchor: Vec<u8>,
    prefix: Vec<u8>,
    alphabet: Vec<u8>,
    leaves: Vec<Vec<bool>>,
}

pub struct Ranges(Vec<Chunk>);

struct Stream<'a>(&'a [u8], usize);

impl Stream<'_> {
    fn bit(&mut self) -> bool {
        self.1 += 1;
        self.0[(self.1 - 1) / 8] & 0x80 >> ((self.1 - 1) % 8) != 0
    }

    fn number(&mut self, start: usize, bits: usize) -> usize {
        (0..bits).fold(start, |number, _| number << 1 | usize::from(self.bit()))
    }

    fn node(
        &mut self,
        mut path: Vec<bool>,
        leaf_bits: usize,
        indexed: bool,
        all: &mut Vec<Vec<bool>>,
    ) {
        let zeros = (0..).take_while(|_| !self.bit()).count();
        let code = if zeros == 0 { 2 * leaf_bits + 1 } else { self.number(1, zeros - 1) - 1 };
        path.extend((0..code / 2).map(|_| self.bit()));
        if code % 2 == 1 {
            return all.push(path);
        }
        let jump = (indexed && self.bit()).then(|| self.number(0, 16) + self.1);
        self.node([&path[..], &[false]].concat(), leaf_bits, jump.is_some(), all);
        assert!(jump.is_none_or(|right| right == self.1));
        self.node([&path[..], &[true]].concat(), leaf_bits, jump.is_some(), all);
    }
}

impl Ranges {
    pub fn read(bytes: &[u8]) -> Self {
        let (covered, seal) = bytes.split_at(bytes.len() - 9);
        assert!(u64::from(crc32(covered)) == number(&seal[..4]) && seal.ends_with(b"\0SKIP"));
        let (payload, descriptor) = covered.split_at(covered.len() - 32);
        assert_eq!(descriptor[20..], [0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 3, 1]);
        let chunks = number(&descriptor[16..20]) as usize;
        let offset = |field: usize| number(&payload[4 * field..][..4]) as usize;
        let part = |field: usize| &payload[offset(field)..offset(field + 2)];
        let chunk = |index: usize| {
            let anchor = [&payload[8 * (chunks + 1)..offset(0)], part(2 * index)].concat();
            let (&[depth, alphabet, leaf_bits], trie) =
                part(2 * index + 1).split_first_chunk().unwrap();
            let alphabet = match alphabet {
                0 => b"0123456789abcdef".to_vec(),
                1 => b"0123456789ABCDEF".to_vec(),
                2 => b",-./0123456789:_".to_vec(),
                3 => (0x20..0x40).chain(0x5f..0x7f).collect(),
                4 => (0..0x80).collect(),
                _ => (0..=0xff).collect(),
            };
            let mut leaves = Vec::new();
            Stream(trie, 0).node(Vec::new(), leaf_bits.into(), true, &mut leaves);
            Chunk { prefix: anchor[..depth.into()].to_vec(), anchor, alphabet, leaves }
        };
        Self((0..chunks).map(chunk).collect())
    }

    /// Only for a prefix that has no byte outside the alphabets.
    pub fn may_hold_prefix(&self, prefix: &[u8]) -> bool {
        let chunks = self.0.iter().enumerate().filter(|&(index, chunk)| {
            let next = self.0.get(index + 1);
            next.is_none_or(|next| *next.anchor > *prefix)
                && (*chunk.anchor <= *prefix || chunk.anchor.starts_with(prefix))
        });
        chunks.into_iter().any(|(_, chunk)| {
            let Some(rest) = prefix.strip_prefix(&*chunk.prefix) else {
                return chunk.prefix.starts_with(prefix);
            };
            let rank = |byte: &u8| chunk.alphabet.iter().position(|it| it == byte).unwrap();
            let width = chunk.alphabet.len().ilog2();
            let bits = rest
                .iter()
                .map(rank)
                .flat_map(|rank| (0..width).rev().map(move |bit| rank >> bit & 1 == 1));
            let bits = Vec::from_iter(bits);
            chunk.leaves.iter().any(|leaf| leaf.starts_with(&bits) || bits.starts_with(leaf))
        })
    }
}
