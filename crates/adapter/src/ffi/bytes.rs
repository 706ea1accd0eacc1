//! Strings of bytes, in both directions.

use std::ffi::OsStr;
use std::marker::PhantomData;
use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Borrowed bytes, laid out as RocksDB's `Slice` is. It is not `Copy`, so a callback that is given a
/// reference to one cannot keep the bytes.
#[repr(C)]
pub struct Bytes<'a> {
    data: *const u8,
    len: usize,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a> Bytes<'a> {
    #[inline]
    pub fn of(bytes: &'a [u8]) -> Self {
        Self { data: bytes.as_ptr(), len: bytes.len(), borrowed: PhantomData }
    }

    pub fn of_path(path: &'a Path) -> Self {
        Self::of(path.as_os_str().as_bytes())
    }

    #[inline]
    pub fn into_slice(self) -> &'a [u8] {
        // SAFETY: `of` and the C++ make a `Bytes<'a>` only from bytes that live for 'a.
        unsafe { slice_from(self.data, self.len) }
    }

    pub fn path(&self) -> &Path {
        Path::new(OsStr::from_bytes(self))
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(self).into_owned()
    }
}

impl Deref for Bytes<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        Self { ..*self }.into_slice()
    }
}

impl AsRef<[u8]> for Bytes<'_> {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

/// An array from C++, where an empty one may have a null pointer.
///
/// # Safety
/// Unless `count` is zero, `first` must point to that many items that live for 'a.
#[inline]
pub unsafe fn slice_from<'a, T>(first: *const T, count: usize) -> &'a [T] {
    debug_assert!(count == 0 || (!first.is_null() && first.is_aligned()));
    // SAFETY: with a count above zero, this is the function's own precondition.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}

/// A place for C++ to leave a string, such as an error.
#[derive(Default)]
pub struct Text(Vec<u8>);

impl Text {
    /// The string that `fill` leaves.
    pub fn from(fill: impl FnOnce(&mut Self)) -> Self {
        let mut text = Self::default();
        fill(&mut text);
        text
    }

    pub fn bytes(&self) -> Bytes<'_> {
        Bytes::of(&self.0)
    }
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_text_set(text: &mut Text, bytes: Bytes<'_>) {
    text.0 = bytes.to_vec();
}

/// Makes a call that can fail. It has failed if it leaves an error, which is the text of a RocksDB `Status`
/// or of an exception.
pub fn attempt<T>(call: impl FnOnce(&mut Text) -> T) -> Result<T, String> {
    let mut error = Text::default();
    let result = call(&mut error);
    if error.0.is_empty() { Ok(result) } else { Err(error.bytes().text()) }
}

super::opaque::opaque!(
    /// A `std::string`, for Rust to leave a result in.
    CxxString
);

unsafe extern "C" {
    safe fn sk_string_set(string: &mut CxxString, bytes: Bytes<'_>);
}

impl CxxString {
    pub fn set(&mut self, bytes: &[u8]) {
        sk_string_set(self, Bytes::of(bytes));
    }
}
