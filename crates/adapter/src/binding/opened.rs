//! A database of any of the `rocksdb` crate's kinds, with the gate under it.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use rocksdb::{
    AsColumnFamilyRef, DBWithThreadMode, DEFAULT_COLUMN_FAMILY_NAME, MultiThreaded,
    OptimisticTransactionDB, Options, SingleThreaded, TransactionDB,
};
use skipstone_core::Error;
use skipstone_core::settings::Settings;
use skipstone_engine::gate::Gate;
use skipstone_engine::installation::Installation;
use skipstone_engine::sync::catch_panic;

use super::descriptor::ColumnFamilyDescriptor;
use super::raw;
use crate::db::family::{ColumnFamilyData, DBImpl};
use crate::db::setup::{self, Opening};
use crate::options::ColumnFamilyOptions;

/// The crate's options, which keep their comparator and merge operator alive.
struct KeptAlive {
    _options: Options,
}

unsafe extern "C" {
    /// Holds `kept` for as long as any column family that is made with `options` lives.
    safe fn sk_keep_with_family(options: &mut ColumnFamilyOptions, kept: Box<KeptAlive>);
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_kept_alive_release(kept: Box<KeptAlive>) {
    catch_panic((), || drop(kept));
}

/// Gives the options filters with no gate. They are unchanged after an error.
pub fn install(options: &mut Options, settings: &Settings) -> Result<Arc<Installation>, Error> {
    raw::check()?;
    setup::install(raw::options_mut(options), settings)
}

/// Options for a new column family. The crate does not keep their comparator or their merge operator alive
/// for it, so the copy does.
fn for_new_family(options: &Options) -> Options {
    let mut copy = options.clone();
    sk_keep_with_family(
        raw::options_mut(&mut copy).family_mut(),
        Box::new(KeptAlive { _options: options.clone() }),
    );
    copy
}

/// The crate's kinds of database all have `cf_handle`, but share no trait for it.
pub trait Database {
    fn family(&self, name: &str) -> Option<impl AsColumnFamilyRef>;
}

macro_rules! databases {
    ($($kind:ident),*) => {
        databases!($($kind<SingleThreaded>, $kind<MultiThreaded>),*);
        $(
            impl Opened<$kind<SingleThreaded>> {
                pub fn create_cf(&mut self, name: &str, options: &Options) -> Result<(), rocksdb::Error> {
                    self.db.create_cf(name, &for_new_family(options))
                }

                pub fn drop_cf(&mut self, name: &str) -> Result<(), rocksdb::Error> {
                    self.db.drop_cf(name)
                }
            }

            impl Opened<$kind<MultiThreaded>> {
                pub fn create_cf(&self, name: &str, options: &Options) -> Result<(), rocksdb::Error> {
                    self.db.create_cf(name, &for_new_family(options))
                }
            }
        )*
    };
    ($($type:ty),*) => {$(
        impl Database for $type {
            fn family(&self, name: &str) -> Option<impl AsColumnFamilyRef> {
                self.cf_handle(name)
            }
        }
    )*};
}
databases!(DBWithThreadMode, OptimisticTransactionDB, TransactionDB);

pub struct Opened<D> {
    db: ManuallyDrop<D>,
    installation: Arc<Installation>,
    /// These two live as long as `db`, and are lent out for no longer.
    root: &'static DBImpl,
    default_family: &'static ColumnFamilyData,
}

impl<D: Database> Opened<D> {
    /// `open` is the crate's own, and must open a database with just the options that it is given.
    pub fn open<E: From<Error>>(
        opts: &Options,
        families: impl IntoIterator<Item = ColumnFamilyDescriptor>,
        settings: &Settings,
        open: impl FnOnce(&Options, Vec<rocksdb::ColumnFamilyDescriptor>) -> Result<D, E>,
    ) -> Result<Self, E> {
        raw::check()?;
        let mut families = Vec::from_iter(families);
        if !families.iter().any(|family| family.name == DEFAULT_COLUMN_FAMILY_NAME) {
            // The crate takes the default column family's options from `opts` only when none is named.
            let options = if families.is_empty() { opts.clone() } else { Options::default() };
            families.push(ColumnFamilyDescriptor::new(DEFAULT_COLUMN_FAMILY_NAME, options));
        }
        let mut options = opts.clone();
        let each = families
            .iter_mut()
            .map(|it| (it.name.clone(), raw::options_mut(&mut it.options).family_mut()));
        let opening = Opening::prepare(settings, raw::options_mut(&mut options), each, true)?;

        let names = Vec::from_iter(families.iter().map(|family| family.name.clone()));
        let describe = |it: ColumnFamilyDescriptor| {
            rocksdb::ColumnFamilyDescriptor::new_with_ttl(it.name, it.options, it.ttl)
        };
        let db = open(&options, families.into_iter().map(describe).collect())?;

        let handles = Vec::from_iter(names.iter().filter_map(|name| db.family(name)));
        let default = db.family(DEFAULT_COLUMN_FAMILY_NAME).expect("it was among those opened");
        // SAFETY: the database was just opened with the prepared options. Its default column family cannot
        // be dropped, so both references are good for as long as `db` is.
        let (installation, root, default_family) = unsafe {
            let root = &*std::ptr::from_ref(raw::handle(&default).database());
            let family = &*std::ptr::from_ref(raw::family(&default));
            (opening.opened(&Vec::from_iter(handles.iter().map(raw::handle))), root, family)
        };
        drop((handles, default));
        Ok(Self { db: ManuallyDrop::new(db), installation, root, default_family })
    }
}

impl<D> Opened<D> {
    #[inline]
    pub fn db(&self) -> &D {
        &self.db
    }

    pub fn installation(&self) -> &Installation {
        &self.installation
    }

    #[inline]
    pub fn gate(&self) -> &Gate {
        self.installation.gate().expect("it was opened with one")
    }

    #[inline]
    pub fn default_family(&self) -> &ColumnFamilyData {
        self.default_family
    }

    pub fn prefix_may_exist(&self, family: &ColumnFamilyData, prefix: &[u8]) -> bool {
        !self.gate().rules_out_start(family, prefix, &family.memtable_search(self.root))
    }

    pub fn range_may_exist(&self, family: &ColumnFamilyData, from: &[u8], to: &[u8]) -> bool {
        !self.gate().rules_out_range(family, from, to, &family.memtable_search(self.root))
    }
}

impl<D> Drop for Opened<D> {
    fn drop(&mut self) {
        // A forked child lacks the threads that closing waits for, and the files are its parent's.
        if !self.installation.catalog().is_inherited() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.db) }
        }
    }
}
