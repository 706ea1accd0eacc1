//! The table factory's calls from C++.

use std::ffi::c_int;
use std::sync::Arc;

use skipstone_engine::installation::Installation;
use skipstone_engine::sync::catch_panic;

#[unsafe(no_mangle)]
extern "C" fn skipstone_opening_for_writing(installation: &Installation, max_open_files: c_int) {
    catch_panic((), || installation.opening_for_writing(max_open_files));
}

/// Whether the installation has a gate, and its database has yet to open. One of RocksDB's opens may call
/// another meanwhile.
#[unsafe(no_mangle)]
extern "C" fn skipstone_is_opening(installation: &Installation) -> bool {
    installation.gate().is_some() && installation.catalog().database.get().is_none()
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_factory_dropped(installation: &Installation) {
    catch_panic((), || installation.factory_dropped());
}

/// # Safety
/// `installation` must come from `Arc::into_raw`, and must not be used again.
#[unsafe(no_mangle)]
unsafe extern "C" fn skipstone_installation_release(installation: *const Installation) {
    // SAFETY: this is the function's own precondition.
    catch_panic((), || drop(unsafe { Arc::from_raw(installation) }));
}
