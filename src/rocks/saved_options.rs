//! The options that a database last ran with. The crate's `load_latest` hides them in descriptors.

use std::ffi::c_void;
use std::path::Path;

use rocksdb::Options;

use super::ffi::{Bytes, Text, raw_options};

type Families = Vec<(String, Options)>;

unsafe extern "C" {
    fn sk_load_saved_options(
        folder: Bytes<'_>,
        sink: extern "C" fn(*mut c_void, Bytes<'_>) -> *mut c_void,
        list: *mut c_void,
        error: *mut c_void,
    ) -> bool;
}

/// Each column family's name and options, or RocksDB's reason why they cannot be had. Comparators
/// and merge operators that belong to the application are left at their defaults.
pub(crate) fn load(folder: &Path) -> Result<Families, String> {
    extern "C" fn push(list: *mut c_void, name: Bytes<'_>) -> *mut c_void {
        let options = Options::default();
        let raw = raw_options(&options);
        // SAFETY: `list` is the vector below, which nothing else touches during the call.
        unsafe { &mut *list.cast::<Families>() }.push((name.text(), options));
        raw
    }
    super::install::check_version().map_err(|error| error.to_string())?;
    let (mut families, mut error) = (Families::new(), Text::default());
    // SAFETY: `push` expects this list, and both pointers outlive the call.
    let loaded = unsafe {
        sk_load_saved_options(
            Bytes::of_path(folder),
            push,
            (&raw mut families).cast(),
            error.place(),
        )
    };
    if loaded { Ok(families) } else { Err(error.bytes().text()) }
}
