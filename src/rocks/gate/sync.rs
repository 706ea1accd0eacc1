//! The atomics that `protocol` runs on outside its model.

use std::alloc::{Layout, alloc_zeroed, handle_alloc_error};
pub(super) use std::sync::atomic::{AtomicBool, AtomicU64};

/// The system hands out zeroed pages on first use, so an idle column family's filter takes none.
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
