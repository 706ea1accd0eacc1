//! The plain types that cross to the C++ adapter, and the rule that no panic does.

use std::ffi::{OsStr, c_void};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rocksdb::{AsRawPtr, Options};

/// Borrowed bytes. Where C++ makes one, the declaration that receives it states the lifetime.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Bytes<'a> {
    data: *const u8,
    len: usize,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a> Bytes<'a> {
    #[inline]
    pub(crate) fn of(bytes: &'a [u8]) -> Self {
        Self { data: bytes.as_ptr(), len: bytes.len(), borrowed: PhantomData }
    }

    pub(crate) fn of_path(path: &'a Path) -> Self {
        Self::of(path.as_os_str().as_bytes())
    }

    #[inline]
    pub(crate) fn get(self) -> &'a [u8] {
        // SAFETY: both `of` and the adapter make these only from bytes that live for 'a.
        unsafe { items(self.data, self.len) }
    }

    pub(crate) fn path(self) -> &'a Path {
        Path::new(OsStr::from_bytes(self.get()))
    }

    pub(crate) fn text(self) -> String {
        String::from_utf8_lossy(self.get()).into_owned()
    }
}

/// An array from C++, where an empty one may have a null pointer.
///
/// # Safety
/// Unless `count` is zero, `first` must point to that many items that live for 'a.
#[inline]
pub(crate) unsafe fn items<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller vouches for the items.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}

/// A place for C++ to leave a string, such as an error.
#[derive(Default)]
#[repr(transparent)]
pub(crate) struct Text(Vec<u8>);

impl Text {
    /// For a C++ parameter of type `rust::Text*`.
    pub(crate) fn place(&mut self) -> *mut c_void {
        std::ptr::from_mut(self).cast()
    }

    pub(crate) fn bytes(&self) -> Bytes<'_> {
        Bytes::of(&self.0)
    }
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_text_set(text: &mut Text, bytes: Bytes<'_>) {
    text.0 = bytes.get().to_vec();
}

/// The C++ `Options` inside the crate's.
pub(crate) fn raw_options(options: &Options) -> *mut c_void {
    // SAFETY: this only reads the pointer; each user of it states its own case.
    unsafe { options.as_raw_ptr() }.cast()
}

/// Runs a callback from C++, and gives `fallback` if it panics.
#[inline]
pub(crate) fn shield<T>(fallback: T, callback: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(callback)).unwrap_or(fallback)
}

/// Locks, even after a panic that [`shield`] absorbed: every update under our locks leaves valid data.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl AsRef<[u8]> for Bytes<'_> {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self.get()
    }
}
