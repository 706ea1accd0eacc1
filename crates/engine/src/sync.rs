//! Panic handling: no panic may unwind into C++, and a lock stays usable after one.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Runs a callback that C++ has called, and returns `fallback` if it panics.
#[inline]
pub fn catch_panic<T>(fallback: T, callback: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(callback)).unwrap_or(fallback)
}

/// Locks a mutex even if it is poisoned. That is safe because a panic under any of Skipstone's
/// locks leaves the data valid.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
