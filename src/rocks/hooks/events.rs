//! What happens to a database and its options. RocksDB's mutex is never held during the events.

use std::ffi::{c_int, c_void};
use std::sync::Arc;

use crate::rocks::installation::{Installation, Keepsake};
use crate::rocks::sys::{
    Bytes, ColumnFamilyData, ColumnFamilyHandle, ColumnFamilyOptions, Layer, shield,
};

/// Gives `refuse` the reason, if a database must not open for writing with these options.
#[unsafe(no_mangle)]
extern "C" fn skipstone_validate(
    installation: &Installation,
    options: &ColumnFamilyOptions,
    max_open_files: c_int,
    refuse: extern "C" fn(*mut c_void, Bytes<'_>),
    status: *mut c_void,
) {
    shield((), || {
        if let Err(error) = installation.validate(options, max_open_files) {
            refuse(status, Bytes::of(error.to_string().as_bytes()));
        }
    });
}

/// # Safety
/// Nothing else may be using `options`.
#[unsafe(no_mangle)]
unsafe extern "C" fn skipstone_family_prepare(
    installation: &Installation,
    layer: &Layer,
    name: Bytes<'_>,
    options: *mut ColumnFamilyOptions,
) {
    // SAFETY: the caller vouches for the options.
    shield((), || unsafe { installation.prepare_family(&name.text(), options, layer) });
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_family_created(installation: &Installation, handle: &ColumnFamilyHandle) {
    // SAFETY: only the layer calls this, with its own database's handle.
    shield((), || unsafe { installation.adopt(&[handle]) });
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_family_dropped(installation: &Installation, family: &ColumnFamilyData) {
    shield((), || installation.family_dropped(family));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_database_closing(installation: &Installation) {
    shield((), || installation.close());
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_memtable_sealed(installation: &Installation) {
    shield((), || installation.memtable_sealed());
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_version_changed(installation: &Installation) {
    shield((), || installation.version_changed());
}

/// A negative level leaves the table's level as it is.
#[unsafe(no_mangle)]
extern "C" fn skipstone_table_placed(
    installation: &Installation,
    path: Bytes<'_>,
    number: u64,
    family: Bytes<'_>,
    level: c_int,
) {
    shield((), || {
        installation.table_placed(path.path(), number, &family.text(), level.try_into().ok())
    });
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_table_written(installation: &Installation, family: Bytes<'_>, ours: bool) {
    shield((), || installation.catalog().note_writer(&family.text(), ours));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_factory_bypassed(installation: &Installation, bypassed: bool) {
    shield((), || installation.catalog().note_factory_bypassed(bypassed));
}

/// `has_family` tells whether `db` has a column family of that name.
#[unsafe(no_mangle)]
extern "C" fn skipstone_check_family_names(
    installation: &Installation,
    has_family: extern "C" fn(*mut c_void, Bytes<'_>) -> bool,
    db: *mut c_void,
) {
    shield((), || installation.match_names(|name| has_family(db, Bytes::of(name.as_bytes()))));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_factory_dropped(installation: &Installation) {
    shield((), || installation.factory_dropped());
}

/// # Safety
/// `installation` must be a reference that the adapter was given, and not be used again.
#[unsafe(no_mangle)]
unsafe extern "C" fn skipstone_installation_release(installation: *const Installation) {
    // SAFETY: the caller vouches for the pointer.
    shield((), || drop(unsafe { Arc::from_raw(installation) }));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_keepsake_release(keepsake: Box<Keepsake>) {
    shield((), || drop(keepsake));
}
