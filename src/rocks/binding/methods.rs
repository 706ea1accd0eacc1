//! What every gated kind of database can do.

/// Gives `$type<D>`, which has a field `opened`, its methods. `$modal` is the crate's type that it
/// opens, which takes a thread mode.
macro_rules! gated_methods {
    ($type:ident, $modal:ident) => {
        impl $crate::rocks::binding::opened::Database for $modal<rocksdb::SingleThreaded> {
            fn family(&self, name: &str) -> Option<impl rocksdb::AsColumnFamilyRef> {
                self.cf_handle(name)
            }
        }

        impl $crate::rocks::binding::opened::Database for $modal<rocksdb::MultiThreaded> {
            fn family(&self, name: &str) -> Option<impl rocksdb::AsColumnFamilyRef> {
                self.cf_handle(name)
            }
        }

        impl<D> $type<D> {
            /// What the gate and the filters have saved so far, and where they could not help.
            pub fn stats(&self) -> $crate::stats::Stats {
                self.opened.installation.stats()
            }

            /// Switches the gate on or off, at once. While it is off, every lookup goes to RocksDB,
            /// where the tables' filters still apply.
            pub fn set_gate_enabled(&self, enabled: bool) {
                self.opened.gate.set_enabled(enabled);
            }

            /// Asks the filters alone about many keys, for jobs such as deduplication. False means that
            /// the key is absent, and true that only a read can tell. It never does I/O or enters
            /// RocksDB, so the answer is true wherever the gate stands aside.
            pub fn keys_may_exist<K: AsRef<[u8]>>(&self, keys: &[K]) -> Vec<bool> {
                self.opened.gate.may_hold_each(self.opened.default_family(), keys)
            }

            /// [`keys_may_exist`](Self::keys_may_exist), in a column family.
            pub fn keys_may_exist_cf<K: AsRef<[u8]>>(
                &self,
                cf: &impl rocksdb::AsColumnFamilyRef,
                keys: &[K],
            ) -> Vec<bool> {
                self.opened.gate.may_hold_each(super::raw::handle(cf).family(), keys)
            }

            /// Asks the filters alone whether any key starts with `prefix`, with no I/O. False means
            /// that none does. It takes range filters, or else a fixed or capped prefix extractor and a
            /// `prefix` that is at least as long as that one's; otherwise the answer is always true.
            pub fn prefix_may_exist<P: AsRef<[u8]>>(&self, prefix: P) -> bool {
                !self.opened.gate.rules_out_start(self.opened.default_family(), prefix.as_ref())
            }

            /// [`prefix_may_exist`](Self::prefix_may_exist), in a column family.
            pub fn prefix_may_exist_cf<P: AsRef<[u8]>>(
                &self,
                cf: &impl rocksdb::AsColumnFamilyRef,
                prefix: P,
            ) -> bool {
                !self.opened.gate.rules_out_start(super::raw::handle(cf).family(), prefix.as_ref())
            }

            /// Asks the filters and the memtables whether any key is at least `from` and less than `to`,
            /// with no I/O. False means that none is. Without `+ranges:N` in the setting, the answer
            /// is always true.
            pub fn range_may_exist(&self, from: impl AsRef<[u8]>, to: impl AsRef<[u8]>) -> bool {
                let family = self.opened.default_family();
                !self.opened.gate.rules_out_range(family, from.as_ref(), to.as_ref())
            }

            /// [`range_may_exist`](Self::range_may_exist), in a column family.
            pub fn range_may_exist_cf(
                &self,
                cf: &impl rocksdb::AsColumnFamilyRef,
                from: impl AsRef<[u8]>,
                to: impl AsRef<[u8]>,
            ) -> bool {
                let family = super::raw::handle(cf).family();
                !self.opened.gate.rules_out_range(family, from.as_ref(), to.as_ref())
            }
        }

        impl $type<$modal<rocksdb::SingleThreaded>> {
            /// Creates a column family, with filters and a gate.
            pub fn create_cf<N: AsRef<str>>(
                &mut self,
                name: N,
                opts: &rocksdb::Options,
            ) -> Result<(), rocksdb::Error> {
                self.opened.db.create_cf(name, &super::opened::kept(opts))
            }

            /// Drops a column family, and frees its filters.
            pub fn drop_cf(&mut self, name: &str) -> Result<(), rocksdb::Error> {
                self.opened.db.drop_cf(name)
            }
        }

        impl $type<$modal<rocksdb::MultiThreaded>> {
            /// Creates a column family, with filters and a gate.
            pub fn create_cf<N: AsRef<str>>(
                &self,
                name: N,
                opts: &rocksdb::Options,
            ) -> Result<(), rocksdb::Error> {
                self.opened.db.create_cf(name, &super::opened::kept(opts))
            }

            /// Drops a column family, and frees its filters once its last handle goes.
            pub fn drop_cf(&self, name: &str) -> Result<(), rocksdb::Error> {
                self.opened.db.drop_cf(name)
            }
        }

        impl<D> std::ops::Deref for $type<D> {
            type Target = D;

            fn deref(&self) -> &D {
                &self.opened.db
            }
        }
    };
}

pub(super) use gated_methods;
