//! A hash table from keys to counters, which never grows past its memory budget.

use byteorder::{ByteOrder, LittleEndian};
use skipstone_core::filter::hash::scale;
use skipstone_core::filter::kernel::prefetch;

use super::Question;

/// In the arena, each key is preceded by its 8-byte counter and its 4-byte length.
const HEADER_LEN: usize = 12;

/// What a key costs beside the arena: its slots, and its place in the list that is sorted later.
const OVERHEAD: usize = 2 * size_of::<Slot>() + size_of::<Sortable>();

#[derive(Clone, Copy, Default)]
struct Slot {
    /// Part of the hash. Zero in a free slot.
    tag: u32,
    offset: u32,
}

/// A key's offset in the arena, with the eight of its bytes that are being sorted on.
#[derive(Clone, Copy)]
struct Sortable {
    head: u64,
    offset: u32,
    /// How many bytes of `head` are the key's. The others are padding.
    head_len: u32,
}

#[derive(Default)]
pub struct Counts {
    slots: Vec<Slot>,
    arena: Vec<u8>,
    keys: usize,
    most_keys: usize,
    most_bytes: usize,
    /// Set when a key does not fit. All new keys are then refused, even shorter ones, so that no
    /// key is counted partly here and partly in a later round.
    full: bool,
}

impl Counts {
    /// Empties the table, and sizes it for at most `records` keys.
    pub fn reset(&mut self, records: u64, budget: usize) {
        self.most_bytes = (budget / 2).min(1 << 31);
        self.most_keys = (records as usize).clamp(1, self.most_bytes / OVERHEAD);
        self.slots.clear();
        self.slots.resize(2 * self.most_keys, Slot::default());
        self.arena.clear();
        self.arena.reserve_exact(self.most_bytes);
        (self.keys, self.full) = (0, false);
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        prefetch(self.slots.as_ptr().wrapping_add(scale(hash, self.slots.len() as u64)));
    }

    #[inline(always)]
    pub fn entry(&self, offset: usize) -> (&[u8], u64) {
        let (header, rest) = self.arena[offset..].split_at(HEADER_LEN);
        (&rest[..LittleEndian::read_u32(&header[8..]) as usize], LittleEndian::read_u64(header))
    }

    /// Counts one occurrence of a key, which is from the second source if `second` is set. Returns
    /// false if the key is new and there is no room. The first key always has room.
    #[inline(always)]
    pub fn add(&mut self, key: &[u8], hash: u64, second: bool, question: Question) -> bool {
        let (tag, mut index) = (hash as u32 | 1, scale(hash, self.slots.len() as u64));
        while self.slots[index].tag != 0 {
            let offset = self.slots[index].offset as usize;
            if self.slots[index].tag == tag
                && let (stored, counter) = self.entry(offset)
                && stored == key
            {
                LittleEndian::write_u64(
                    &mut self.arena[offset..],
                    question.updated_counter(counter, second),
                );
                return true;
            }
            index = if index + 1 == self.slots.len() { 0 } else { index + 1 };
        }
        let fits = self.keys < self.most_keys
            && self.arena.len() + HEADER_LEN + key.len() <= self.most_bytes;
        self.full |= !fits && self.keys > 0;
        if !self.full {
            self.slots[index] = Slot { tag, offset: self.arena.len() as u32 };
            self.arena.extend(question.updated_counter(0, second).to_le_bytes());
            self.arena.extend((key.len() as u32).to_le_bytes());
            self.arena.extend_from_slice(key);
            self.keys += 1;
        }
        !self.full
    }

    /// The offset in the arena, the bytes and the counter of each key.
    pub fn entries(&self) -> impl Iterator<Item = (usize, &[u8], u64)> {
        let mut next = 0;
        (0..self.keys).map(move |_| {
            let (offset, (key, counter)) = (next, self.entry(next));
            next += HEADER_LEN + key.len();
            (offset, key, counter)
        })
    }

    /// The keys that `question` keeps, in order.
    pub fn sorted(&self, question: Question) -> impl Iterator<Item = &[u8]> + Clone {
        let mut kept = Vec::with_capacity(self.keys);
        let wanted = self.entries().filter(|&(_, _, counter)| question.keeps(counter));
        kept.extend(wanted.map(|(offset, ..)| Sortable {
            head: 0,
            offset: offset as u32,
            head_len: 0,
        }));
        self.sort(&mut kept, 0);
        let kept = std::rc::Rc::new(kept);
        (0..kept.len()).map(move |index| self.entry(kept[index].offset as usize).0)
    }

    /// Sorts keys that share their first `depth` bytes, by eight more at a time, so that comparisons
    /// stay inside the list.
    fn sort(&self, keys: &mut [Sortable], depth: usize) {
        const DEEPEST: usize = 256;
        let rest = |key: &Sortable| &self.entry(key.offset as usize).0[depth..];
        if keys.len() < 4 || depth >= DEEPEST {
            return keys.sort_unstable_by_key(rest);
        }
        for key in &mut *keys {
            let rest = rest(key);
            (key.head, key.head_len) = (u64::from_be_bytes(padded(rest)), rest.len().min(8) as u32);
        }
        keys.sort_unstable_by_key(|key| u128::from(key.head) << 32 | u128::from(key.head_len));
        // The keys are distinct, so those that tie have all eight bytes.
        for tied in keys.chunk_by_mut(|a, b| (a.head, a.head_len) == (b.head, b.head_len)) {
            if tied.len() > 1 {
                self.sort(tied, depth + 8);
            }
        }
    }
}

/// The first `N` bytes, or as many as there are and then zeros.
#[inline(always)]
pub fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; N];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    })
}
