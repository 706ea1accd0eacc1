//! RocksDB's own objects, inside the `rocksdb` crate's.

use std::sync::LazyLock;

use rocksdb::{AsColumnFamilyRef, BlockBasedOptions, Options};
use skipstone_core::Error;

use crate::db::family::{ColumnFamilyData, ColumnFamilyHandle};
use crate::db::setup::sk_max_open_files;
use crate::options;
use crate::versions::check_library;

/// Which word of the crate's `Options` points to the C API's. `rocksdb` 0.24 has no way to get that pointer,
/// and the compiler chooses where the field lies. So it is found in options that hold no other pointer.
static POINTER_WORD: LazyLock<Option<usize>> = LazyLock::new(|| {
    const MARK: i32 = 0x5c1b;
    // Every other word of these options is then a null pointer or the tag of an `Option`.
    let mut probe = Options::default();
    probe.set_block_based_table_factory(&BlockBasedOptions::default());
    probe.set_max_open_files(MARK);
    // SAFETY: in each supported version of the crate, these options have a value in every word.
    let read = |word| unsafe { word_of(&probe, word) };
    let mut words = 0..size_of::<Options>() / size_of::<usize>();
    let word = words.find(|&word| read(word).addr() > 1)?;
    // SAFETY: the options hold the pointer somewhere, and no other word can be one.
    (words.all(|word| read(word).addr() <= 1) && sk_max_open_files(unsafe { &*read(word) }) == MARK)
        .then_some(word)
});

/// # Safety
/// That word of the options must be initialised.
unsafe fn word_of(options: &Options, word: usize) -> *mut options::Options {
    debug_assert!((word + 1) * size_of::<usize>() <= size_of::<Options>());
    // SAFETY: the word lies inside the options, and is initialised.
    unsafe { std::ptr::from_ref(options).cast::<*mut options::Options>().add(word).read() }
}

/// Whether Skipstone can work with this crate and its RocksDB. The functions on options panic unless so.
pub(super) fn check() -> Result<(), Error> {
    check_library()?;
    POINTER_WORD
        .map(drop)
        .ok_or_else(|| Error::RocksDbLayout { flaw: "the crate's Options differs".to_owned() })
}

pub(super) fn options(options: &Options) -> &options::Options {
    // SAFETY: the word points to the C API's options, which hold a C++ `Options` and nothing else.
    unsafe { &*word_of(options, POINTER_WORD.expect("the crate was checked")) }
}

pub(super) fn options_mut(options: &mut Options) -> &mut options::Options {
    // SAFETY: as in `options`, and each of the crate's options has a C++ object to itself.
    unsafe { &mut *word_of(options, POINTER_WORD.expect("the crate was checked")) }
}

#[inline]
pub(super) fn handle(family: &impl AsColumnFamilyRef) -> &ColumnFamilyHandle {
    // SAFETY: the C API's handle starts with a pointer to RocksDB's, and the borrow keeps both alive.
    // Only the crate can make the pointer that this trait gives, and it trusts it in the same way.
    unsafe { family.inner().cast::<&ColumnFamilyHandle>().read() }
}

#[inline]
pub fn family(family: &impl AsColumnFamilyRef) -> &ColumnFamilyData {
    handle(family).family()
}
