//! Skipstone for C and C++. The `.cc` files here define what `c/plugin/skipstone.h` declares, and call this
//! before and after RocksDB's own open.

mod preloaded;

use std::ffi::c_void;

use super::installation::Installation;
use super::sys::{
    self, Bytes, ColumnFamilyHandle, ColumnFamilyOptions, Layer, Options, items, shield,
};
use crate::config::Config;
use crate::error::Error;

#[repr(C)]
pub(crate) struct HostFamily<'a> {
    name: Bytes<'a>,
    options: *mut ColumnFamilyOptions,
}

/// Prepares the options, and returns their layer. If it returns null, the open fails if `refuse` was
/// given a reason, and otherwise goes on as stock. `refuse` is told whether an argument is at fault.
///
/// # Safety
/// There must be `count` families, and nothing else may be using their options or `options`.
#[unsafe(no_mangle)]
unsafe extern "C" fn skipstone_host_prepare(
    setting: Bytes<'_>,
    preloaded: bool,
    options: *mut Options,
    families: *const HostFamily<'_>,
    count: usize,
    refuse: extern "C" fn(*mut c_void, bool, Bytes<'_>),
    status: *mut c_void,
) -> *mut Layer {
    // SAFETY: the caller vouches for the array.
    let families = unsafe { items(families, count) };
    let prepare = || {
        let config: Config =
            if preloaded { preloaded::config(&setting.text()) } else { setting.text().parse() }?;
        // A preloaded program never asked for Skipstone, so there no column family is a reason to fail.
        for family in families.iter().filter(|it| it.name.get() == b"default" && !preloaded) {
            // SAFETY: the caller vouches for the options.
            unsafe { &*family.options }.check(config.of("default").bytewise_equality)?;
        }
        let (installation, _) = Installation::gated(&config);
        // SAFETY: as above, and `options` keep the layer alive.
        unsafe {
            let layer = installation.prepare_database(options);
            for family in families {
                installation.prepare_family(&family.name.text(), family.options, &*layer);
            }
            Ok::<_, Error>(layer)
        }
    };
    shield(std::ptr::null_mut(), || {
        prepare().unwrap_or_else(|error| {
            refuse(status, true, Bytes::of(error.to_string().as_bytes()));
            std::ptr::null_mut()
        })
    })
}

/// Whether the adapter may touch this RocksDB's objects. If not, a preloaded program's operator is told
/// why, and any other's open is refused.
#[unsafe(no_mangle)]
extern "C" fn skipstone_host_check(
    preloaded: bool,
    refuse: extern "C" fn(*mut c_void, bool, Bytes<'_>),
    status: *mut c_void,
) -> bool {
    shield(false, || {
        if preloaded {
            preloaded::start();
        }
        let Err(error) = sys::check_library() else { return true };
        if preloaded {
            tracing::warn!("this program runs as stock, because {error}");
        } else {
            refuse(status, false, Bytes::of(error.to_string().as_bytes()));
        }
        false
    })
}

/// # Safety
/// As for [`Installation::opened`], with `count` handles.
#[unsafe(no_mangle)]
unsafe extern "C" fn skipstone_host_opened(
    installation: &Installation,
    preloaded: bool,
    path: Bytes<'_>,
    layer: *mut Layer,
    handles: *const &ColumnFamilyHandle,
    count: usize,
) {
    shield((), || {
        // SAFETY: the caller vouches for it all.
        unsafe { installation.opened(layer, items(handles, count)) };
        if preloaded {
            preloaded::opened(installation, &path.text());
        }
    });
}
