//! The atomics that `memtable` runs on outside its model.

use std::alloc::{Layout, alloc_zeroed, handle_alloc_error};
pub(super) use std::sync::atomic::AtomicU64;

/// A large run comes zeroed from the system, so that the put which asks for it does not stall.
pub(super) fn zeroed_words(count: usize) -> Box<[AtomicU64]> {
    assert!(count > 0);
    let layout = Layout::array::<AtomicU64>(count).expect("the filter's size is capped");
    // SAFETY: the layout is not empty and is the one that the box will free, and zero bytes are a
    // valid atomic.
    unsafe {
        let words = alloc_zeroed(layout);
        if words.is_null() {
            handle_alloc_error(layout);
        }
        Box::from_raw(std::ptr::slice_from_raw_parts_mut(words.cast(), count))
    }
}
