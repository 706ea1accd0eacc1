//! RocksDB's own objects, inside the crate's.

use std::sync::LazyLock;

use rocksdb::{AsColumnFamilyRef, BlockBasedOptions, Options};

use crate::error::Error;
use crate::rocks::sys::{self, ColumnFamilyHandle, ColumnFamilyOptions};

/// Which word of the crate's `Options` points to the C API's. Not every version of the crate will
/// give that pointer, and the compiler chooses where it lies, so it is looked for.
static POINTER_WORD: LazyLock<Option<usize>> = LazyLock::new(|| {
    const MARK: i32 = 0x5c1b;
    // All else that the options hold is then a null pointer or a tag.
    let mut probe = Options::default();
    probe.set_block_based_table_factory(&BlockBasedOptions::default());
    probe.set_max_open_files(MARK);
    // SAFETY: in each checked version of the crate, these options have a value in every word.
    let read = |word| unsafe { word_of(&probe, word) };
    let mut words = 0..size_of::<Options>() / size_of::<usize>();
    let word = words.find(|&word| read(word).addr() > 1)?;
    // SAFETY: the options hold that pointer somewhere, and no other word can be one.
    (words.all(|word| read(word).addr() <= 1)
        && unsafe { sys::sk_max_open_files(read(word)) } == MARK)
        .then_some(word)
});

/// # Safety
/// That word must lie inside the options, and have a value.
unsafe fn word_of(options: &Options, word: usize) -> *mut sys::Options {
    // SAFETY: the caller vouches for the word.
    unsafe { std::ptr::from_ref(options).cast::<*mut sys::Options>().add(word).read() }
}

/// Whether Skipstone can work with this crate and its RocksDB. All else here needs that.
pub(super) fn check() -> Result<(), Error> {
    sys::check_library()?;
    let lost = || Error::RocksDbLayout { flaw: "the crate's Options differs".to_owned() };
    POINTER_WORD.map(drop).ok_or_else(lost)
}

/// The C API's options hold a C++ `Options` and nothing else.
pub(super) fn options(options: &Options) -> *mut sys::Options {
    // SAFETY: this only reads the pointer; each user of it states its own case.
    unsafe { word_of(options, POINTER_WORD.expect("the crate was checked")) }
}

pub(super) fn family_options_mut(of: &mut Options) -> *mut ColumnFamilyOptions {
    // SAFETY: this only works out an address inside the options.
    unsafe { sys::sk_family_options(options(of)) }
}

pub(super) fn family_options(of: &Options) -> &ColumnFamilyOptions {
    // SAFETY: they are a part of the options, which nothing changes while they are borrowed.
    unsafe { &*sys::sk_family_options(options(of)) }
}

#[inline]
pub(super) fn handle(family: &impl AsColumnFamilyRef) -> &ColumnFamilyHandle {
    // SAFETY: the C API's handle starts with a pointer to RocksDB's, and the borrow keeps both alive.
    // Only the crate can make the pointer that this trait gives, and it trusts it in the same way.
    unsafe { family.inner().cast::<&ColumnFamilyHandle>().read() }
}
