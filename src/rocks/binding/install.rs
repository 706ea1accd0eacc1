//! Putting the policy and the table shim into a user's options.

use std::ffi::{c_int, c_void};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use rocksdb::Options;

use crate::config::{Config, Policy};
use crate::error::Error;
use crate::rocks::sys::{Bytes, Text, raw_options, shield};
use crate::rocks::tables::catalog::Registry;
use crate::stats::Stats;

/// Mirrors `OptionFacts` in install.cc.
#[repr(C)]
struct OptionFacts<'a> {
    table_format: Bytes<'a>,
    /// Empty unless the comparator may call different bytes equal.
    aliasing_comparator: Bytes<'a>,
    max_open_files: c_int,
    block_based: bool,
    has_filter_policy: bool,
}

unsafe extern "C" {
    fn sk_rocksdb_versions(headers: *mut c_void, library: *mut c_void);
    fn sk_option_facts<'a>(options: *const c_void) -> OptionFacts<'a>;
    fn sk_install(options: *mut c_void, registry: *const c_void, bits_per_key: f64, stock: bool);
    fn sk_listen(options: *mut c_void, registry: *const c_void);
}

/// Gives every table written with `options` a Skipstone filter, and has every table read with them
/// ask its filter before the disk. Tables that have RocksDB's own filters go on using those.
///
/// This works for any kind of RocksDB database, and for `SstFileWriter`. Call it last, as a later
/// `set_block_based_table_factory` or `optimize_for_point_lookup` undoes it, and call it on the
/// options of each column family. All other options stay as they are.
///
/// ```
/// let folder = tempfile::tempdir()?;
/// let mut options = rocksdb::Options::default();
/// options.create_if_missing(true);
/// let filters = skipstone::install(&mut options, &"bloom:20".parse()?)?;
///
/// let db = rocksdb::DB::open(&options, &folder)?;
/// db.put("apple", "red")?;
/// db.put("cherry", "red")?;
/// db.flush()?;
/// assert_eq!(db.get("banana")?, None);
/// assert_eq!(filters.stats().total.reads_skipped, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If the linked RocksDB is not the expected version, the tables are not block-based, or the
/// comparator may call different bytes equal. The options are then unchanged.
pub fn install(options: &mut Options, config: &Config) -> Result<Filters, Error> {
    let registry = Registry::new(config, false);
    check(options, config)?;
    install_unchecked(options, &registry);
    listen(options, &registry);
    Ok(Filters { registry })
}

/// A handle on the filters of every database that uses the options given to [`install`]. Dropping
/// it changes nothing.
#[derive(Clone)]
pub struct Filters {
    registry: Arc<Registry>,
}

impl Filters {
    /// What the filters have saved so far, and which tables have none that can be used.
    pub fn stats(&self) -> Stats {
        self.registry.stats()
    }
}

impl fmt::Debug for Filters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Filters").field("config", &self.registry.config).finish_non_exhaustive()
    }
}

fn facts(options: &Options) -> OptionFacts<'_> {
    // SAFETY: the names belong to the table factory and the comparator, which `options` keeps.
    unsafe { sk_option_facts(raw_options(options)) }
}

/// Without one, RocksDB reads no table's filter.
#[cfg(feature = "cli")]
pub(crate) fn has_filter_policy(options: &Options) -> bool {
    facts(options).has_filter_policy
}

/// A library of another version has other classes, and the adapter would call the wrong virtuals.
pub(crate) fn check_version() -> Result<(), Error> {
    let (mut headers, mut library) = (Text::default(), Text::default());
    // SAFETY: both places outlive the call, which uses only RocksDB's stable interface.
    unsafe { sk_rocksdb_versions(headers.place(), library.place()) };
    let (expected, found) = (headers.bytes().text(), library.bytes().text());
    if expected == found { Ok(()) } else { Err(Error::RocksDbVersion { expected, found }) }
}

pub(super) fn check(options: &Options, config: &Config) -> Result<(), Error> {
    check_version()?;
    let facts = facts(options);
    if !facts.block_based {
        return Err(Error::TableFormat { name: facts.table_format.text() });
    }
    check_comparator(facts.aliasing_comparator, config)
}

fn check_comparator(aliasing: Bytes<'_>, config: &Config) -> Result<(), Error> {
    if aliasing.get().is_empty() || config.bytewise_equality {
        Ok(())
    } else {
        Err(Error::Comparator { name: aliasing.text() })
    }
}

/// The version must have been checked. RocksDB itself refuses the result if the comparator is unfit.
pub(super) fn install_unchecked(options: &mut Options, registry: &Arc<Registry>) {
    let OptionFacts { block_based, max_open_files, .. } = facts(options);
    assert!(block_based, "only block-based tables hold filters");
    registry.tables_reopen.fetch_or(max_open_files != -1, Ordering::Relaxed);
    let (bits_per_key, stock) =
        (registry.config.bits_per_key(), registry.config.policy == Policy::Stock);
    // SAFETY: we have the options to ourselves, their factory is block-based, and the adapter gives
    // the registry back through `skipstone_registry_release`.
    unsafe {
        sk_install(
            raw_options(options),
            Arc::into_raw(registry.clone()).cast(),
            bits_per_key,
            stock,
        )
    }
}

pub(super) fn listen(options: &mut Options, registry: &Arc<Registry>) {
    // SAFETY: we have the options to ourselves, and the adapter gives the registry back.
    unsafe { sk_listen(raw_options(options), Arc::into_raw(registry.clone()).cast()) }
}

/// # Safety
/// `registry` must come from `Arc::into_raw`, and not be used again.
#[unsafe(no_mangle)]
unsafe extern "C" fn skipstone_registry_release(registry: *const Registry) {
    // SAFETY: the caller vouches for the pointer.
    shield((), || drop(unsafe { Arc::from_raw(registry) }));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_registry_validate(
    registry: &Registry,
    aliasing_comparator: Bytes<'_>,
    max_open_files: c_int,
    refuse: extern "C" fn(*mut c_void, Bytes<'_>),
    status: *mut c_void,
) {
    // RocksDB validates options only when it opens a database for writing.
    registry.writable.store(true, Ordering::Relaxed);
    registry.in_use.store(true, Ordering::Relaxed);
    registry.tables_reopen.fetch_or(max_open_files != -1, Ordering::Relaxed);
    if let Err(error) = check_comparator(aliasing_comparator, &registry.config) {
        refuse(status, Bytes::of(error.to_string().as_bytes()));
    }
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_registry_factory_dropped(registry: &Registry) {
    if !registry.in_use.load(Ordering::Relaxed) {
        let warning = "the table factory that install set was replaced or dropped before any database used it. \
                       Call install after set_block_based_table_factory and optimize_for_point_lookup";
        shield((), || registry.warn(warning.to_owned()));
    }
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_registry_bypassed(registry: &Registry, family: Bytes<'_>) {
    shield((), || {
        registry.warn(format!(
            "column family {:?} writes tables without Skipstone: its options were not given to install, \
             or its table factory or filter policy was replaced afterwards",
            family.text()
        ));
    });
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_table_placed(path: Bytes<'_>, family: Bytes<'_>, level: c_int) {
    shield((), || Registry::relabel_everywhere(path.path(), &family.text(), level.try_into().ok()));
}
