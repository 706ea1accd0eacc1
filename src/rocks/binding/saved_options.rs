//! The options that a database last ran with. The crate's `load_latest` hides them in descriptors.

use std::ffi::c_void;
use std::path::Path;

use rocksdb::Options;

use super::raw;
use crate::error::Error;
use crate::rocks::sys::{self, Bytes, Text};

pub(crate) type Families = Vec<(String, Options)>;

/// Each column family's name and options, or RocksDB's reason why they cannot be had. Comparators
/// and merge operators that belong to the application are left at their defaults, or with `whole`
/// are a reason.
pub(crate) fn load(folder: &Path, whole: bool) -> Result<Families, String> {
    extern "C" fn push(list: *mut c_void, name: Bytes<'_>) -> *mut sys::Options {
        let options = Options::default();
        let raw = raw::options(&options);
        // SAFETY: `list` is the vector below, which nothing else touches during the call.
        unsafe { &mut *list.cast::<Families>() }.push((name.text(), options));
        raw
    }
    raw::check().map_err(|error| error.to_string())?;
    let (mut families, mut error) = (Families::new(), Text::default());
    // SAFETY: `push` expects this list, and both pointers outlive the call.
    let loaded = unsafe {
        sys::sk_load_saved_options(
            Bytes::of_path(folder),
            whole,
            push,
            (&raw mut families).cast(),
            &mut error,
        )
    };
    if loaded { Ok(families) } else { Err(error.bytes().text()) }
}

/// Applies a RocksDB options string, or gives RocksDB's reason why not.
pub fn change(options: &mut Options, changes: &str) -> Result<(), String> {
    raw::check().map_err(|error| error.to_string())?;
    let (changes, mut error) = (Bytes::of(changes.as_bytes()), Text::default());
    // SAFETY: we have the options to ourselves.
    let changed = unsafe { sys::sk_change_options(raw::options(options), changes, &mut error) };
    if changed { Ok(()) } else { Err(error.bytes().text()) }
}

/// The database's options, and each column family's.
pub(super) fn for_opening(folder: &Path, whole: bool) -> Result<(Options, Families), Error> {
    let unusable =
        |cause| Error::unreadable(folder, format!("its saved options cannot be used: {cause}"));
    let mut families = load(folder, whole).map_err(unusable)?;
    // The file names a policy even where the user set none, and that would let scans skip tables.
    for (_, options) in &mut families {
        if raw::family_options(options).facts().has_filter_policy {
            change(options, "block_based_table_factory={filter_policy=nullptr}")
                .map_err(unusable)?;
        }
    }
    let database = families.first().map(|(_, options)| options.clone()).unwrap_or_default();
    Ok((database, families))
}
