//! A database's events, from `listener.cc` and `interceptor.cc`. RocksDB's mutex may be held
//! during `skipstone_factory_bypassed`, which only records a warning, and during no other.

use std::ffi::{c_int, c_void};

use skipstone_engine::gate::Changed;
use skipstone_engine::installation::Installation;
use skipstone_engine::sync::catch_panic;

use super::family::{ColumnFamilyData, DBImpl};
use super::info_log::sk_log_of;
use crate::ffi::Bytes;

#[unsafe(no_mangle)]
extern "C" fn skipstone_family_dropped(installation: &Installation, family: &ColumnFamilyData) {
    catch_panic((), || installation.family_dropped(family.info()));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_primary_followed(installation: &Installation) {
    catch_panic((), || installation.primary_followed());
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_database_closing(installation: &Installation) {
    catch_panic((), || installation.close());
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_memtable_sealed(installation: &Installation, family: Bytes<'_>) {
    catch_panic((), || installation.memtable_sealed(&family.text()));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_version_changed(installation: &Installation, family: Bytes<'_>) {
    catch_panic((), || installation.version_changed(Changed::Named(&family.text())));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_versions_changed(installation: &Installation) {
    catch_panic((), || installation.version_changed(Changed::Any));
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
    catch_panic((), || {
        installation.table_placed(path.path(), number, &family.text(), level.try_into().ok())
    });
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_table_written(installation: &Installation, family: Bytes<'_>, ours: bool) {
    catch_panic((), || installation.catalog().note_writer(&family.text(), ours));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_factory_bypassed(installation: &Installation, bypassed: bool) {
    catch_panic((), || installation.catalog().note_factory_bypassed(bypassed));
}

/// `has_family` tells whether `db` has a column family of that name.
#[unsafe(no_mangle)]
extern "C" fn skipstone_check_family_names(
    installation: &Installation,
    has_family: extern "C" fn(*mut c_void, Bytes<'_>) -> bool,
    db: *mut c_void,
) {
    catch_panic((), || installation.match_names(|name| has_family(db, Bytes::of(name.as_bytes()))));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_update_log(installation: &Installation, db: &DBImpl, session: Bytes<'_>) {
    // SAFETY: a database does not close during one of its events, and the LOG is dropped before this returns.
    let log = unsafe { sk_log_of(db) };
    catch_panic((), || {
        log.into_iter()
            .for_each(|log| installation.db_state.update_log_during_event(&session.text(), &log))
    });
}
