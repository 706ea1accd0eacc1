//! A small cache of known false positives: keys that repeatedly pass the filter of a table that
//! does not hold them. `tests/gate_model.rs` compiles this file too.
//!
//! Each entry says that one table has no version of one key. Tables never change, so no write,
//! snapshot or compaction can make an entry untrue, and none needs invalidating. The entries of a
//! deleted table stay until newer ones replace them.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwapOption;

use crate::host::Answer;

const SETS: usize = 256;
const WAYS: usize = 4;
const LONGEST_KEY: usize = 512;

/// A key, and the table in which it is being looked up.
#[derive(Clone, Copy)]
pub struct TableLookup<'a> {
    /// The table's serial number in the catalog, which no other table ever has.
    pub table: u64,
    pub key: &'a [u8],
    pub hash: u64,
}

/// A key that a table is known not to hold.
struct Known {
    table: u64,
    key: Box<[u8]>,
}

/// One set of the set-associative cache. A tag is 32 bits of a hash of the table and key. Tags are
/// only hints, as the full key is always compared, so a race on them costs at most one table read.
#[derive(Default)]
#[repr(align(64))]
struct Set {
    /// The tags of the latest false positives that have been seen only once. Most keys never come
    /// again, so they wait here and do not evict entries of `known`.
    suspects: [AtomicU32; WAYS],
    /// The tag of each entry of `known`, or zero where that is empty.
    tags: [AtomicU32; WAYS],
    known: [ArcSwapOption<Known>; WAYS],
}

/// One installation's known false positives. It allocates nothing before the first false positive.
#[derive(Default)]
pub struct FalsePositives(OnceLock<Box<[Set]>>);

impl TableLookup<'_> {
    /// The index of this key's set, and its tag, which is never zero.
    #[inline]
    fn place(self) -> (usize, u32) {
        let mixed = self.hash ^ self.table.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((mixed >> 32) as usize % SETS, mixed as u32 | 1)
    }
}

impl FalsePositives {
    /// Whether the table is known to hold no version of the key.
    #[inline]
    pub fn has(&self, sought: TableLookup<'_>) -> bool {
        let (Some(sets), (set, tag)) = (self.0.get(), sought.place()) else { return false };
        let is_it = |known: &Arc<Known>| known.table == sought.table && *known.key == *sought.key;
        std::iter::zip(&sets[set].tags, &sets[set].known).any(|(hint, known)| {
            hint.load(Relaxed) == tag && known.load().as_ref().is_some_and(is_it)
        })
    }

    /// Turns a filter's `Maybe` into `Absent` if it is a false positive that is known.
    #[inline]
    pub fn correct(&self, sought: TableLookup<'_>, answer: Answer) -> Answer {
        if answer == Answer::Maybe && self.has(sought) { Answer::Absent } else { answer }
    }

    /// Called after a false positive. Returns true if the same one was seen recently, in which case
    /// the caller should search the table for any version of the key, and
    /// [`remember`](Self::remember) it if there is none.
    pub fn note_false_positive(&self, sought: TableLookup<'_>) -> bool {
        if sought.key.len() > LONGEST_KEY || self.has(sought) {
            return false;
        }
        let sets = self.0.get_or_init(|| (0..SETS).map(|_| Set::default()).collect());
        let (set, tag) = sought.place();
        let suspects = &sets[set].suspects;
        if let Some(repeat) = suspects.iter().find(|other| other.load(Relaxed) == tag) {
            repeat.store(0, Relaxed);
            return true;
        }
        suspects.iter().fold(tag, |newer, place| place.swap(newer, Relaxed));
        false
    }

    /// Records a false positive. The table must hold no version of the key: no value, merge operand
    /// or tombstone, at any sequence number.
    pub fn remember(&self, sought: TableLookup<'_>) {
        let (Some(sets), (set, tag)) = (self.0.get(), sought.place()) else { return };
        let Set { tags, known, .. } = &sets[set];
        // The entry to evict depends on all the tags in the set, so that two keys cannot go on
        // evicting each other for ever.
        let mixed_tags =
            tags.iter().fold(tag, |mixed, other| mixed.rotate_left(7) ^ other.load(Relaxed));
        let free = tags.iter().position(|other| other.load(Relaxed) == 0);
        let way = free.unwrap_or((mixed_tags >> 8) as usize % WAYS);
        known[way].store(Some(Arc::new(Known { table: sought.table, key: sought.key.into() })));
        tags[way].store(tag, Relaxed);
    }

    pub fn memory_bytes(&self) -> usize {
        let sets = self.0.get().map_or(&[][..], |sets| sets);
        let known = sets.iter().flat_map(|set| &set.known).filter_map(ArcSwapOption::load_full);
        size_of_val(sets) + known.map(|known| size_of::<Known>() + known.key.len()).sum::<usize>()
    }
}
