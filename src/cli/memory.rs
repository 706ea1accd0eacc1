//! What the command does under a cap on its memory, such as `ulimit -v`.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;

use rustix::process::{Resource, getrlimit};

unsafe extern "C" {
    safe fn _exit(status: std::ffi::c_int) -> !;
}

/// The lower of the process's limits on its address space and on its data, if it has either.
pub(super) fn cap() -> Option<u64> {
    [Resource::As, Resource::Data].into_iter().filter_map(|it| getrlimit(it).current).min()
}

/// Ends the process as a command that could not do its job. It allocates nothing.
pub(super) extern "C" fn exit_for_lack_of_it() {
    let message = "skipstone: error: out of memory. Raise the limit on this process, or ask for less at once\n";
    _ = std::io::stderr().write_all(message.as_bytes());
    // Handlers that run at exit might allocate, or free what other threads are using.
    _exit(2)
}

/// The system's allocator, except that running out of memory gives an error and not an abort. It is not
/// part of the stable API.
pub struct ExitingAllocator;

fn checked(memory: *mut u8) -> *mut u8 {
    if memory.is_null() {
        exit_for_lack_of_it();
    }
    memory
}

// SAFETY: every call goes to `System` with the caller's own arguments, and nothing here unwinds.
unsafe impl GlobalAlloc for ExitingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: `System` has the same preconditions.
        checked(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: `System` has the same preconditions.
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: `System` has the same preconditions, and made `memory`.
        checked(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: `System` has the same preconditions, and made `memory`.
        unsafe { System.dealloc(memory, layout) }
    }
}
