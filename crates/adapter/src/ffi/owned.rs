//! C++ objects that Rust owns.

use std::ffi::c_void;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

unsafe extern "C" {
    fn sk_delete(object: *mut c_void);
}

/// Owns a C++ object whose class derives from `OwnedByRust`. Only C++ can make one.
#[repr(transparent)]
pub struct Owned<T>(NonNull<T>);

// SAFETY: no such class is tied to a thread, and its const methods use only RocksDB's thread-safe objects.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Owned<T> {}

impl<T> Deref for Owned<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the object lives until `drop`.
        unsafe { self.0.as_ref() }
    }
}

impl<T> DerefMut for Owned<T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the object lives until `drop`, and has no other owner.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: `OwnedByRust` is the object's only base class, so it has the same address.
        unsafe { sk_delete(self.0.as_ptr().cast()) }
    }
}
