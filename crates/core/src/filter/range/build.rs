//! Builds the payload of a range filter from keys in ascending order. It holds only one chunk's
//! keys at a time.

use byteorder::{ByteOrder, LittleEndian};

use super::alphabet::Alphabet;
use super::pruning::{MOST_BITS, write_trie};
use super::span::cut;
use super::{Directory, ENTRY_LEN};
use crate::filter::aligned::AlignedBytes;

/// A chunk is then a few cache lines, and its entry and anchor cost each key about half a bit.
const CHUNK_KEYS: usize = 256;

/// A list of byte strings in one buffer.
#[derive(Default)]
struct Strings {
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl Strings {
    fn push(&mut self, string: &[u8]) {
        self.starts.push(self.bytes.len());
        self.bytes.extend_from_slice(string);
    }

    fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let ends = self.starts.iter().copied().skip(1).chain([self.bytes.len()]);
        self.starts.iter().zip(ends).map(|(&start, end)| &self.bytes[start..end])
    }

    fn last(&self) -> Option<&[u8]> {
        self.starts.last().map(|&start| &self.bytes[start..])
    }
}

#[derive(Default)]
pub struct RangeBuild {
    bits_per_key: f64,
    pub entries: u64,
    disordered: bool,
    waiting: Strings,
    /// The prefix that all keys in the finished chunks share.
    shared: Vec<u8>,
    /// The last key of the finished chunks.
    last: Vec<u8>,
    anchors: Strings,
    chunks: Strings,
}

fn shared_len(a: &[u8], b: &[u8]) -> usize {
    std::iter::zip(a, b).take_while(|(a, b)| a == b).count()
}

impl RangeBuild {
    pub fn new(bits_per_key: f64) -> Self {
        Self { bits_per_key, ..Self::default() }
    }

    #[inline]
    pub fn add(&mut self, key: &[u8]) {
        let key = cut(key);
        if let Some(ordering) =
            self.waiting.last().map(|last| last.cmp(key)).filter(|it| it.is_ge())
        {
            self.disordered |= ordering.is_gt();
            return;
        }
        if self.waiting.starts.len() == CHUNK_KEYS {
            self.close_chunk();
        }
        self.waiting.push(key);
        self.entries += 1;
    }

    fn payload_len(&self) -> usize {
        let chunks = self.anchors.starts.len();
        let anchors = self.shared.len() + self.anchors.bytes.len() - chunks * self.shared.len();
        (chunks + 1) * ENTRY_LEN + anchors + self.chunks.bytes.len()
    }

    fn close_chunk(&mut self) {
        let mut keys = Vec::from_iter(self.waiting.iter());
        let (Some(&first), Some(&last)) = (keys.first(), keys.last()) else { return };
        let depth = shared_len(first, last);
        if self.anchors.starts.is_empty() {
            self.shared = first[..depth].to_vec();
            self.anchors.push(&first[..depth]);
        } else {
            self.shared.truncate(shared_len(&self.shared, last));
            self.anchors.push(&first[..depth.max(shared_len(&self.last, first) + 1)]);
        }
        self.last = last.to_vec();

        let mut used = [false; 256];
        for key in &mut keys {
            *key = &key[depth..];
            key.iter().for_each(|&byte| used[usize::from(byte)] = true);
        }
        let alphabet = Alphabet::with(&used);
        self.chunks.push(&[depth as u8, alphabet.number()]);
        // A chunk may use the bits that earlier chunks left unspent, within limits.
        let share = keys.len() as f64 * self.bits_per_key;
        let left = self.entries as f64 * self.bits_per_key - 8.0 * self.payload_len() as f64;
        let bits = left.clamp(0.75 * share, 2.0 * share).min(MOST_BITS);
        write_trie(&keys, alphabet, bits, &mut self.chunks.bytes);
        self.waiting.bytes.clear();
        self.waiting.starts.clear();
    }

    /// The payload, followed by `spare` zero bytes, or why there can be none.
    pub fn finish(mut self, spare: usize) -> Result<(Directory, AlignedBytes), &'static str> {
        self.close_chunk();
        let (len, chunks) = (self.payload_len(), self.anchors.starts.len());
        if self.disordered {
            return Err("its keys must come in rising order of their bytes");
        } else if u32::try_from(len + spare).is_err() {
            return Err("it would take 4 GiB or more");
        }
        let mut block = AlignedBytes::zeroed(len + spare);
        let mut at = (chunks + 1) * ENTRY_LEN;
        block[at..][..self.shared.len()].copy_from_slice(&self.shared);
        at += self.shared.len();
        for (field, strings, skipped) in
            [(0, &self.anchors, self.shared.len()), (4, &self.chunks, 0)]
        {
            let strings = strings.iter().map(|string| &string[skipped..]);
            for (entry, string) in strings.chain([&[][..]]).enumerate() {
                LittleEndian::write_u32(&mut block[entry * ENTRY_LEN + field..], at as u32);
                block[at..][..string.len()].copy_from_slice(string);
                at += string.len();
            }
        }
        Ok((Directory { chunks }, block))
    }
}
