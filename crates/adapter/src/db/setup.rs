//! Putting Skipstone into RocksDB's options, and under the database that is then opened with them. Every
//! binding does it through here.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use skipstone_core::Error;
use skipstone_core::settings::Settings;
use skipstone_engine::host::Service;
use skipstone_engine::installation::Installation;
use skipstone_engine::sync::catch_panic;

use super::family::{ColumnFamilyHandle, Family, sk_database_name};
use super::info_log::sk_log_of;
use crate::ffi::{Bytes, Owned, opaque};
use crate::options::{ColumnFamilyOptions, Options};

opaque!(DbInterceptor);

/// If a database has any listener, RocksDB 11 visits all of its column families after each flush and
/// compaction. So a database that opens with this many gets none of ours, unless it has the user's. The
/// gate's thread then catches up with a new SuperVersion once a reader notices it, or within a second.
const TOO_MANY_FAMILIES_FOR_A_LISTENER: usize = 100;

unsafe extern "C" {
    pub(crate) safe fn sk_max_open_files(options: &Options) -> c_int;
    /// Takes over a reference from `Arc::into_raw`. The options must have a plain table factory.
    fn sk_install(options: &mut Options, installation: *const Installation, bits_per_key: f64);
    /// Takes over a reference from `Arc::into_raw`.
    fn sk_interceptor_new(
        options: &mut Options,
        installation: *const Installation,
    ) -> Owned<DbInterceptor>;
    /// Whether our listener would be the first, in a RocksDB that then visits every column family.
    safe fn sk_listener_would_cost(options: &Options) -> bool;
    safe fn sk_interceptor_listen(interceptor: &mut DbInterceptor, options: &mut Options);
    /// `service` must be one that the options allow.
    fn sk_prepare_family(
        interceptor: &DbInterceptor,
        options: &mut ColumnFamilyOptions,
        service: Service,
        bits_per_key: f64,
    );
    /// Gives the interceptor to the database that `handle` belongs to, whose reads then go through it. False,
    /// with the interceptor deleted, if that database was opened with other options.
    fn sk_interceptor_attach(
        interceptor: Owned<DbInterceptor>,
        handle: &ColumnFamilyHandle,
    ) -> bool;
    pub(crate) safe fn sk_family_options(options: &Options) -> *mut ColumnFamilyOptions;
}

impl Options {
    pub(crate) fn family(&self) -> &ColumnFamilyOptions {
        // SAFETY: they are a base class of the options.
        unsafe { &*sk_family_options(self) }
    }

    #[cfg(feature = "rocksdb")]
    pub(crate) fn family_mut(&mut self) -> &mut ColumnFamilyOptions {
        // SAFETY: they are a base class of the options.
        unsafe { &mut *sk_family_options(self) }
    }
}

/// Gives the options our table factory and listener, with no gate. They may serve any number of databases.
pub(crate) fn install(
    options: &mut Options,
    settings: &Settings,
) -> Result<Arc<Installation>, Error> {
    if settings.each().all(Settings::is_off) {
        return Ok(Installation::new(settings, false));
    }
    options.family().summary().check(settings.promises_bytewise_equality(None))?;
    let installation = Installation::new(settings, false);
    installation.note_open_files(sk_max_open_files(options));
    // SAFETY: the check above has found a plain table factory.
    unsafe { sk_install(options, Arc::into_raw(installation.clone()), settings.bits_per_key()) };
    // With a setting for each column family, this waits for a table to tell whose options these are.
    if settings.families.is_empty() {
        installation
            .catalog()
            .note_replaced(None, options.family().summary().replaced_bits_per_key);
    }
    Ok(installation)
}

/// One database with a gate, between the preparing of its options and its open.
pub(crate) struct Opening {
    installation: Arc<Installation>,
    interceptor: Owned<DbInterceptor>,
}

impl Opening {
    /// Changes `options` and those of each column family. With `strict` it fails if filters cannot serve the
    /// default column family. Any other may have been created while the database was open, and so must open.
    pub(crate) fn prepare<'a>(
        settings: &Settings,
        options: &mut Options,
        families: impl IntoIterator<Item = (String, &'a mut ColumnFamilyOptions)>,
        strict: bool,
    ) -> Result<Self, Error> {
        let families = Vec::from_iter(families);
        let must_be_served =
            |name: &str| strict && name == "default" && !settings.of(name).is_off();
        for (name, options) in families.iter().filter(|(name, _)| must_be_served(name)) {
            options.summary().check(settings.promises_bytewise_equality(Some(name)))?;
        }
        let installation = Installation::new(settings, true);
        installation.note_open_files(sk_max_open_files(options));
        // SAFETY: the reference comes from `Arc::into_raw`.
        let mut interceptor =
            unsafe { sk_interceptor_new(options, Arc::into_raw(installation.clone())) };
        let mut served = 0;
        for (name, family) in families {
            let service = prepare_family(&installation, &interceptor, &name, family);
            served += usize::from(service != Service::None);
        }
        if served < TOO_MANY_FAMILIES_FOR_A_LISTENER || !sk_listener_would_cost(options) {
            sk_interceptor_listen(&mut interceptor, options);
        } else {
            installation.db_state.gets_events.store(false, Ordering::Relaxed);
        }
        Ok(Self { installation, interceptor })
    }

    /// Puts the gate under the database, before anybody else can use it.
    ///
    /// # Safety
    /// `handles` must be those of a database that has just been opened.
    pub(crate) unsafe fn opened(self, handles: &[&ColumnFamilyHandle]) -> Arc<Installation> {
        debug_assert!(!handles.is_empty(), "every database has a default column family");
        let database = handles[0].database();
        // SAFETY: once attached, the database owns the interceptor, which calls `Installation::close` before
        // the database closes. That drops the families and the LOG.
        if unsafe { sk_interceptor_attach(self.interceptor, handles[0]) } {
            // SAFETY: as above.
            let (families, log) = unsafe {
                (handles.iter().map(|handle| Family::retain(handle)).collect(), sk_log_of(database))
            };
            let log = log.map(|log| Box::new(log) as _);
            self.installation.opened(sk_database_name(database).path(), families, log);
        }
        self.installation
    }
}

fn prepare_family(
    installation: &Installation,
    interceptor: &DbInterceptor,
    name: &str,
    options: &mut ColumnFamilyOptions,
) -> Service {
    let service = installation.service_for(Some(name), &options.summary());
    // SAFETY: the service was chosen from these options.
    unsafe {
        sk_prepare_family(
            interceptor,
            options,
            service,
            installation.catalog().settings.of(name).bits_per_key(),
        );
    }
    service
}

/// For a column family that is about to be created.
#[unsafe(no_mangle)]
extern "C" fn skipstone_family_prepare(
    installation: &Installation,
    interceptor: &DbInterceptor,
    name: Bytes<'_>,
    options: &mut ColumnFamilyOptions,
) {
    catch_panic((), || _ = prepare_family(installation, interceptor, &name.text(), options));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_family_created(installation: &Installation, handle: &ColumnFamilyHandle) {
    // SAFETY: only the interceptor calls this, and it calls `Installation::close` before its database closes.
    catch_panic((), || installation.add_families(vec![unsafe { Family::retain(handle) }]));
}
