//! Skipstone for C and C++. The `.cc` files here define what `skipstone.h` declares, and call this file
//! before and after RocksDB's own open.

mod preloaded;

use std::ffi::c_void;

use skipstone_core::Error;
use skipstone_engine::installation::metrics_of_all;
use skipstone_engine::sync::catch_panic;

use crate::db::destroy::remove_sidecars;
use crate::db::family::ColumnFamilyHandle;
use crate::db::setup::{self, Opening};
use crate::ffi::{Bytes, CxxString, slice_from};
use crate::options::{ColumnFamilyOptions, Options};
use crate::versions::check_library;

#[repr(C)]
struct FamilyToPrepare<'a> {
    name: Bytes<'a>,
    options: *mut ColumnFamilyOptions,
}

/// An [`Opening`], under a name that `opening.h` does not use.
struct PreparedOpen(Opening);

/// Prepares the options. If it returns null, the open fails if `refuse` was given a reason, and otherwise
/// goes on as stock. `refuse` is given `status`, and whether an argument is at fault.
///
/// # Safety
/// There must be `count` families, and nothing else may be using their options.
#[unsafe(no_mangle)]
unsafe extern "C" fn skipstone_host_prepare(
    setting: Bytes<'_>,
    preloaded: bool,
    options: &mut Options,
    families: *const FamilyToPrepare<'_>,
    count: usize,
    refuse: extern "C" fn(*mut c_void, bool, Bytes<'_>),
    status: *mut c_void,
) -> Option<Box<PreparedOpen>> {
    let mut prepare = || {
        let settings =
            if preloaded { preloaded::settings(&setting) } else { setting.text().parse() }?;
        // SAFETY: this is the function's own precondition.
        let families = unsafe {
            slice_from(families, count).iter().map(|it| (it.name.text(), &mut *it.options))
        };
        // A preloaded program never asked for Skipstone, so there no column family is a reason to fail.
        Opening::prepare(&settings, options, families, !preloaded)
    };
    let refuse = |error: Error| refuse(status, true, Bytes::of(error.to_string().as_bytes()));
    catch_panic(None, || {
        prepare().map_err(refuse).ok().map(|opening| Box::new(PreparedOpen(opening)))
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
    catch_panic(false, || {
        if preloaded {
            preloaded::start();
        }
        let Err(error) = check_library() else { return true };
        if preloaded {
            tracing::warn!("this program runs as stock, because {error}");
        } else {
            refuse(status, false, Bytes::of(refusal_of_library(&error).as_bytes()));
        }
        false
    })
}

/// The error's own text tells a Rust program what to do about another version.
fn refusal_of_library(error: &Error) -> String {
    let Error::RocksDbVersion { expected, found } = error else { return error.to_string() };
    format!(
        "it was built for RocksDB {expected}, but the linked library is {found}. \"./dev c-library \
         PREFIX --rocksdb VERSION\" builds it for any of {}",
        env!("SKIPSTONE_ACCEPTED_VERSIONS")
    )
}

/// Ends an open. `count` is zero if it failed.
///
/// # Safety
/// There must be `count` handles, of a database that has just been opened with the prepared options.
#[unsafe(no_mangle)]
unsafe extern "C" fn skipstone_host_opened(
    prepared: Box<PreparedOpen>,
    preloaded: bool,
    handles: *const &ColumnFamilyHandle,
    count: usize,
) {
    catch_panic((), || {
        // SAFETY: this is the function's own precondition.
        let installation =
            (count > 0).then(|| unsafe { prepared.0.opened(slice_from(handles, count)) });
        installation.filter(|_| preloaded).inspect(|it| preloaded::opened(it));
    });
}

/// Gives the options filters with no gate, or gives `refuse` the reason why not.
#[unsafe(no_mangle)]
extern "C" fn skipstone_host_install(
    setting: Bytes<'_>,
    options: &mut Options,
    refuse: extern "C" fn(*mut c_void, bool, Bytes<'_>),
    status: *mut c_void,
) {
    let mut install = || setup::install(options, &setting.text().parse()?);
    catch_panic(None, || install().err())
        .inspect(|error| refuse(status, true, Bytes::of(error.to_string().as_bytes())));
}

/// For a database that RocksDB has just destroyed. Leaves the reason if its sidecars could not be removed.
#[unsafe(no_mangle)]
extern "C" fn skipstone_host_destroyed(
    options: &Options,
    path: Bytes<'_>,
    failure: &mut CxxString,
) {
    catch_panic(None, || remove_sidecars(options, path.path()).err())
        .inspect(|error| failure.set(error.to_string().as_bytes()));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_host_metrics(page: &mut CxxString) {
    catch_panic((), || page.set(metrics_of_all().as_bytes()));
}
