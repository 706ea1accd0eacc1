//! A database of any of the crate's kinds, with the gate under it.

use std::mem::ManuallyDrop;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::Arc;

use rocksdb::{AsColumnFamilyRef, DEFAULT_COLUMN_FAMILY_NAME, Options};

use super::families::ColumnFamilyDescriptor;
use super::raw;
use crate::config::Config;
use crate::error::Error;
use crate::rocks::gate::state::Gate;
use crate::rocks::installation::{Installation, keep_with_family};
use crate::rocks::sys::ColumnFamilyData;

/// What the crate's kinds of database have in common, but under no trait of its own.
pub trait Database {
    fn family(&self, name: &str) -> Option<impl AsColumnFamilyRef>;
}

pub(super) struct Opened<D> {
    pub(super) db: ManuallyDrop<D>,
    pub(super) gate: Arc<Gate>,
    pub(super) installation: Arc<Installation>,
    default_family: DefaultFamily,
}

struct DefaultFamily(NonNull<ColumnFamilyData>);

// SAFETY: RocksDB's column families are thread-safe.
unsafe impl Send for DefaultFamily {}
// SAFETY: as above.
unsafe impl Sync for DefaultFamily {}

impl<D: Database> Opened<D> {
    /// `open` is the crate's own, and must open a database with just the options that it is given.
    pub(super) fn open(
        (opts, path): (&Options, &Path),
        families: impl IntoIterator<Item = ColumnFamilyDescriptor>,
        config: &Config,
        open: impl FnOnce(
            &Options,
            &Path,
            Vec<rocksdb::ColumnFamilyDescriptor>,
        ) -> Result<D, rocksdb::Error>,
    ) -> Result<Self, Error> {
        raw::check()?;
        let mut families = Vec::from_iter(families);
        let is_default =
            |family: &ColumnFamilyDescriptor| family.name == DEFAULT_COLUMN_FAMILY_NAME;
        // The crate takes the default column family's options from `opts` only when none is named.
        if families.is_empty() {
            families.push(ColumnFamilyDescriptor::new(DEFAULT_COLUMN_FAMILY_NAME, opts.clone()));
        } else if !families.iter().any(is_default) {
            families.push(ColumnFamilyDescriptor::named(DEFAULT_COLUMN_FAMILY_NAME));
        }
        // Any other can have been created while the database was open, so it must open again.
        let mut defaults = families.iter().filter(|family| is_default(family));
        let promised = config.of(DEFAULT_COLUMN_FAMILY_NAME).bytewise_equality;
        defaults.try_for_each(|family| raw::family_options(&family.options).check(promised))?;

        let ((installation, gate), options) = (Installation::gated(config), opts.clone());
        // SAFETY: the copy is ours alone.
        let layer = unsafe { installation.prepare_database(raw::options(&options)) };
        let names = Vec::from_iter(families.iter().map(|family| family.name.clone()));
        let prepare = |ColumnFamilyDescriptor { name, mut options, ttl }| {
            // SAFETY: these options are ours alone too, and the database's keep the layer alive.
            unsafe {
                installation.prepare_family(&name, raw::family_options_mut(&mut options), &*layer)
            };
            rocksdb::ColumnFamilyDescriptor::new_with_ttl(name, options, ttl)
        };
        let db = open(&options, path, families.into_iter().map(prepare).collect())
            .map_err(|cause| Error::Open { path: path.to_owned(), cause })?;

        let default = db.family(DEFAULT_COLUMN_FAMILY_NAME).expect("it was among those opened");
        let default_family = DefaultFamily(raw::handle(&default).family().into());
        drop(default);
        let opened = Self { db: ManuallyDrop::new(db), gate, installation, default_family };
        let families = Vec::from_iter(names.iter().filter_map(|name| opened.db.family(name)));
        // SAFETY: the database is new and was opened with these options.
        unsafe {
            opened.installation.opened(layer, &Vec::from_iter(families.iter().map(raw::handle)))
        };
        drop(families);
        Ok(opened)
    }
}

impl<D> Opened<D> {
    #[inline]
    pub(super) fn default_family(&self) -> &ColumnFamilyData {
        // SAFETY: it cannot be dropped, and so lives as long as the database.
        unsafe { self.default_family.0.as_ref() }
    }
}

/// The options of each `open_default`.
pub(super) fn creating() -> Options {
    let mut options = Options::default();
    options.create_if_missing(true);
    options
}

/// Options for a new column family. The crate does not keep their comparator or their merge
/// operator alive for it, so the copy does.
pub(super) fn kept(opts: &Options) -> Options {
    let mut copy = opts.clone();
    // SAFETY: the copy is ours alone.
    unsafe { keep_with_family(raw::family_options_mut(&mut copy), opts.clone()) };
    copy
}

impl<D> Drop for Opened<D> {
    fn drop(&mut self) {
        // A forked child lacks the threads that closing waits for, and the files are its parent's.
        if self.installation.catalog().is_inherited() {
            return;
        }
        // SAFETY: it is not used again.
        unsafe { ManuallyDrop::drop(&mut self.db) }
    }
}
