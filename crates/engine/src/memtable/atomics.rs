//! The atomics that a memtable's filter uses. `tests/gate_model.rs` replaces this module with one
//! that uses `loom`.

use std::alloc::{Layout, alloc_zeroed, handle_alloc_error};

pub(super) use std::sync::atomic::AtomicU64;

/// Allocates `count` zeroed words. A large allocation gets pages that the system zeroes lazily, so
/// the put that grows the filter does not stall.
pub(super) fn zeroed_words(count: usize) -> Box<[AtomicU64]> {
    assert!(count > 0);
    let layout = Layout::array::<AtomicU64>(count).expect("the filter's size is capped");
    // SAFETY: `count` is not zero, so the layout has a size. The pointer is checked for null, the
    // box will free it with the same layout, and an `AtomicU64` may be all zeros.
    unsafe {
        let words = alloc_zeroed(layout);
        if words.is_null() {
            handle_alloc_error(layout);
        }
        Box::from_raw(std::ptr::slice_from_raw_parts_mut(words.cast(), count))
    }
}
