//! What every kind of database with a gate has: its simplest opens, and its methods.

use std::path::Path;

use rocksdb::Options;
use skipstone_adapter::binding::descriptor::ColumnFamilyDescriptor;
use skipstone_adapter::binding::opened::{Database, Opened};

use crate::config::Config;
use crate::error::Error;

/// Every open ends here. `open` is the `rocksdb` crate's.
pub(super) fn open_gated<D: Database>(
    opts: &Options,
    path: &Path,
    cfs: impl IntoIterator<Item = ColumnFamilyDescriptor>,
    config: &Config,
    open: impl FnOnce(
        &Options,
        &Path,
        Vec<rocksdb::ColumnFamilyDescriptor>,
    ) -> Result<D, rocksdb::Error>,
) -> Result<Opened<D>, Error> {
    Opened::open(opts, cfs, config, |opts, cfs| {
        open(opts, path, cfs).map_err(|cause| Error::Open { path: path.to_owned(), cause })
    })
}

/// The `rocksdb` crate gives default options to a column family that is only named.
pub(super) fn named(name: impl AsRef<str>) -> ColumnFamilyDescriptor {
    ColumnFamilyDescriptor::new(name.as_ref(), Options::default())
}

/// `destroy`, and the opens that lead to a type's own `open_cf_descriptors`. `$extra` is an argument that all of them take
/// after the options, as those of a `TransactionDB` do.
macro_rules! simple_opens {
    ($($extra:ident: $type:ty)?) => {
        /// Opens a database with default options, and creates it if need be.
        pub fn open_default<P: AsRef<Path>>(path: P, config: &Config) -> Result<Self, Error> {
            let mut opts = Options::default();
            opts.create_if_missing(true);
            Self::open(&opts, $(&<$type>::default(),)? path, config)
        }

        /// Opens a database that has only the default column family.
        pub fn open<P: AsRef<Path>>(opts: &Options, $($extra: &$type,)? path: P, config: &Config) -> Result<Self, Error> {
            Self::open_cf_descriptors(opts, $($extra,)? path, [], config)
        }

        /// Deletes a closed database, with its sidecars.
        pub fn destroy<P: AsRef<Path>>(opts: &Options, path: P) -> Result<(), Error> {
            skipstone_adapter::binding::closed::destroy(opts, path.as_ref())
        }

        /// Opens the named column families with default options, as the crate does, and with filters.
        pub fn open_cf<P, I, N>(opts: &Options, $($extra: &$type,)? path: P, cfs: I, config: &Config) -> Result<Self, Error>
        where
            P: AsRef<Path>,
            I: IntoIterator<Item = N>,
            N: AsRef<str>,
        {
            let cfs = cfs.into_iter().map(super::common::named);
            Self::open_cf_descriptors(opts, $($extra,)? path, cfs, config)
        }
    };
}

/// Gives `$type<D>`, which has a field `opened`, its methods. `$modal` is the crate's type that it
/// opens, which takes a thread mode.
macro_rules! gated_methods {
    ($type:ident, $modal:ident) => {
        impl<D> $type<D> {
            /// What the gate and the filters have saved so far, and where they could not help.
            pub fn stats(&self) -> skipstone_core::stats::Stats {
                self.opened.installation().stats()
            }

            /// Switches the gate on or off, at once. While it is off, every lookup goes to RocksDB,
            /// where the tables' filters still apply.
            pub fn set_gate_enabled(&self, enabled: bool) {
                self.control(skipstone_core::settings::controls::Controls {
                    gate: Some(enabled),
                    ..Default::default()
                });
            }

            /// Sets the limit on the memory of table filters, or with `None` takes it away. It returns once
            /// they have shrunk or grown to suit. If the `Config` had a limit, that one is changed, for all
            /// the databases that share it.
            pub fn set_memory_limit(&self, bytes: Option<usize>) {
                self.control(skipstone_core::settings::controls::Controls {
                    memory: bytes.or(Some(usize::MAX)),
                    ..Default::default()
                });
            }

            /// Changes what [`Config::audit`](crate::Config::audit) set, at once.
            pub fn set_audit(&self, one_in: u32) {
                self.control(skipstone_core::settings::controls::Controls {
                    audit: Some(one_in),
                    ..Default::default()
                });
            }

            fn control(&self, changes: skipstone_core::settings::controls::Controls) {
                self.opened.installation().db_state.control(changes);
            }

            /// Asks the filters alone about many keys, for jobs such as deduplication. False means that
            /// the key is absent, and true that only a read can tell. It never does I/O, so
            /// the answer is true wherever the gate cannot answer.
            pub fn keys_may_exist<K: AsRef<[u8]>>(&self, keys: &[K]) -> Vec<bool> {
                self.opened.gate().may_hold_each(self.opened.default_family(), keys)
            }

            /// [`keys_may_exist`](Self::keys_may_exist), in a column family.
            pub fn keys_may_exist_cf<K: AsRef<[u8]>>(
                &self,
                cf: &impl rocksdb::AsColumnFamilyRef,
                keys: &[K],
            ) -> Vec<bool> {
                self.opened.gate().may_hold_each(skipstone_adapter::binding::raw::family(cf), keys)
            }

            /// Asks the filters alone whether any key starts with `prefix`, with no I/O. False means
            /// that none does. It takes range filters, or else a fixed or capped prefix extractor and a
            /// `prefix` that is at least as long as that one's; otherwise the answer is always true.
            pub fn prefix_may_exist<P: AsRef<[u8]>>(&self, prefix: P) -> bool {
                let family = self.opened.default_family();
                self.opened.prefix_may_exist(family, prefix.as_ref())
            }

            /// [`prefix_may_exist`](Self::prefix_may_exist), in a column family.
            pub fn prefix_may_exist_cf<P: AsRef<[u8]>>(
                &self,
                cf: &impl rocksdb::AsColumnFamilyRef,
                prefix: P,
            ) -> bool {
                let family = skipstone_adapter::binding::raw::family(cf);
                self.opened.prefix_may_exist(family, prefix.as_ref())
            }

            /// Asks the filters and the memtables whether any key is at least `from` and less than `to`,
            /// with no I/O. False means that none is. Without `+ranges:N` in the setting, the answer
            /// is always true.
            pub fn range_may_exist(&self, from: impl AsRef<[u8]>, to: impl AsRef<[u8]>) -> bool {
                let family = self.opened.default_family();
                self.opened.range_may_exist(family, from.as_ref(), to.as_ref())
            }

            /// [`range_may_exist`](Self::range_may_exist), in a column family.
            pub fn range_may_exist_cf(
                &self,
                cf: &impl rocksdb::AsColumnFamilyRef,
                from: impl AsRef<[u8]>,
                to: impl AsRef<[u8]>,
            ) -> bool {
                let family = skipstone_adapter::binding::raw::family(cf);
                self.opened.range_may_exist(family, from.as_ref(), to.as_ref())
            }
        }

        impl $type<$modal<rocksdb::SingleThreaded>> {
            /// Creates a column family, with filters and a gate.
            pub fn create_cf<N: AsRef<str>>(
                &mut self,
                name: N,
                opts: &rocksdb::Options,
            ) -> Result<(), rocksdb::Error> {
                self.opened.create_cf(name.as_ref(), opts)
            }

            /// Drops a column family, and frees its filters.
            pub fn drop_cf(&mut self, name: &str) -> Result<(), rocksdb::Error> {
                self.opened.drop_cf(name)
            }
        }

        impl $type<$modal<rocksdb::MultiThreaded>> {
            /// Creates a column family, with filters and a gate.
            pub fn create_cf<N: AsRef<str>>(
                &self,
                name: N,
                opts: &rocksdb::Options,
            ) -> Result<(), rocksdb::Error> {
                self.opened.create_cf(name.as_ref(), opts)
            }

            /// Drops a column family, and frees its filters once its last handle goes.
            pub fn drop_cf(&self, name: &str) -> Result<(), rocksdb::Error> {
                self.opened.db().drop_cf(name)
            }
        }

        impl<D> std::ops::Deref for $type<D> {
            type Target = D;

            fn deref(&self) -> &D {
                self.opened.db()
            }
        }
    };
}

pub(super) use {gated_methods, simple_opens};
