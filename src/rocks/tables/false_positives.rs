//! Keys that keep passing the filter of a table that does not hold them. `tests/gate_model.rs` uses
//! this file too.
//!
//! Each entry is a fact about one table, which never changes. So no write, snapshot or new version can
//! make it untrue, and nothing is ever withdrawn: the entries of a table that has gone are pushed out.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwapOption;

const SETS: usize = 256;
const WAYS: usize = 4;
const LONGEST_KEY: usize = 512;

/// A key, and a table that it was sought in.
#[derive(Clone, Copy)]
pub(crate) struct Sought<'a> {
    /// No other table ever has this number.
    pub(crate) table: u64,
    pub(crate) key: &'a [u8],
    pub(crate) hash: u64,
}

struct Known {
    table: u64,
    key: Box<[u8]>,
}

/// Tags are only hints, so a race over them costs at most a read.
#[derive(Default)]
#[repr(align(64))]
struct Set {
    /// The last few that passed once. Most are never sought again, and must not push out the rest.
    suspects: [AtomicU32; WAYS],
    tags: [AtomicU32; WAYS],
    known: [ArcSwapOption<Known>; WAYS],
}

/// It takes no memory until a filter has passed a key in vain.
#[derive(Default)]
pub(crate) struct FalsePositives(OnceLock<Box<[Set]>>);

impl Sought<'_> {
    /// Its set, and a tag that is not zero.
    #[inline]
    fn place(self) -> (usize, u32) {
        let mixed = self.hash ^ self.table.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((mixed >> 32) as usize % SETS, mixed as u32 | 1)
    }
}

impl FalsePositives {
    /// Whether the table is known to hold no version of the key.
    #[inline]
    pub(crate) fn has(&self, sought: Sought<'_>) -> bool {
        let (Some(sets), (set, tag)) = (self.0.get(), sought.place()) else { return false };
        let is_it = |known: &Arc<Known>| known.table == sought.table && *known.key == *sought.key;
        std::iter::zip(&sets[set].tags, &sets[set].known).any(|(hint, known)| {
            hint.load(Relaxed) == tag && known.load().as_ref().is_some_and(is_it)
        })
    }

    /// Notes that a lookup found nothing. True if that is a repeat, and so worth a search of the table.
    pub(crate) fn suspect(&self, sought: Sought<'_>) -> bool {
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

    /// The table must hold no version of the key: no value, merge operand or tombstone, of any age.
    pub(crate) fn remember(&self, sought: Sought<'_>) {
        let (Some(sets), (set, tag)) = (self.0.get(), sought.place()) else { return };
        let Set { tags, known, .. } = &sets[set];
        // The victim depends on who is there, so that two keys cannot push each other out for ever.
        let tenants =
            tags.iter().fold(tag, |mixed, other| mixed.rotate_left(7) ^ other.load(Relaxed));
        let free = tags.iter().position(|other| other.load(Relaxed) == 0);
        let way = free.unwrap_or((tenants >> 8) as usize % WAYS);
        known[way].store(Some(Arc::new(Known { table: sought.table, key: sought.key.into() })));
        tags[way].store(tag, Relaxed);
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        let sets = self.0.get().map_or(&[][..], |sets| sets);
        let known = sets.iter().flat_map(|set| &set.known).filter_map(ArcSwapOption::load_full);
        size_of_val(sets) + known.map(|known| size_of::<Known>() + known.key.len()).sum::<usize>()
    }
}
