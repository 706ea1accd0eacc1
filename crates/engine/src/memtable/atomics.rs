//! The atomics that a memtable's filter uses. `tests/gate_model.rs` replaces this module with one
//! that uses `loom`.

use std::alloc::{Layout, alloc_zeroed, handle_alloc_error};
use std::ops::Deref;

pub(super) use std::sync::atomic::AtomicU64;

const WORDS_PER_LINE: usize = 8;

/// Words that start at the start of a cache line.
pub(super) struct Words(Box<[AtomicU64]>);

impl Deref for Words {
    type Target = [AtomicU64];

    #[inline(always)]
    fn deref(&self) -> &[AtomicU64] {
        let skipped = (self.0.as_ptr().addr() / 8).wrapping_neg() % WORDS_PER_LINE;
        &self.0[skipped..][..self.0.len() - WORDS_PER_LINE]
    }
}

/// Allocates `count` zeroed words. A large allocation gets pages that the system zeroes lazily, so
/// the put that grows the filter does not stall. Asking the allocator for the alignment would lose
/// that, so this allocates a line more than it uses.
pub(super) fn zeroed_words(count: usize) -> Words {
    let count = count + WORDS_PER_LINE;
    let layout = Layout::array::<AtomicU64>(count).expect("the filter's size is capped");
    // SAFETY: `count` is not zero, so the layout has a size. The pointer is checked for null, the
    // box will free it with the same layout, and an `AtomicU64` may be all zeros.
    unsafe {
        let words = alloc_zeroed(layout);
        if words.is_null() {
            handle_alloc_error(layout);
        }
        Words(Box::from_raw(std::ptr::slice_from_raw_parts_mut(words.cast(), count)))
    }
}
