//! `Db`'s shorter way to the gate, which spares an absent key the crate and the C API. Each read has
//! the signature of its namesake in `rocksdb::DB`.
//!
//! Reads that take `ReadOptions` are not here. They reach the gate through the deref and the adapter,
//! which can see whether RocksDB would refuse those options.

use rocksdb::{AsColumnFamilyRef, DBPinnableSlice, DBWithThreadMode, Error, ThreadMode};

use skipstone_adapter::binding::raw::family;
use skipstone_adapter::db::reads::{get, get_each, key_may_exist};
use skipstone_engine::host::ReadKind::{Get, MultiGet};

use super::plain::Db;

impl<T: ThreadMode> Db<DBWithThreadMode<T>> {
    /// The gated form of [`rocksdb::DB::get`].
    pub fn get<K: AsRef<[u8]>>(&self, key: K) -> Result<Option<Vec<u8>>, Error> {
        let key = key.as_ref();
        get(self.opened.gate(), Get, self.opened.default_family(), key, || {
            self.opened.db().get(key)
        })
    }

    /// The gated form of [`rocksdb::DB::get_cf`].
    pub fn get_cf<K: AsRef<[u8]>>(
        &self,
        cf: &impl AsColumnFamilyRef,
        key: K,
    ) -> Result<Option<Vec<u8>>, Error> {
        let key = key.as_ref();
        get(self.opened.gate(), Get, family(cf), key, || self.opened.db().get_cf(cf, key))
    }

    /// The gated form of [`rocksdb::DB::get_pinned`].
    pub fn get_pinned<K: AsRef<[u8]>>(&self, key: K) -> Result<Option<DBPinnableSlice<'_>>, Error> {
        let key = key.as_ref();
        get(self.opened.gate(), Get, self.opened.default_family(), key, || {
            self.opened.db().get_pinned(key)
        })
    }

    /// The gated form of [`rocksdb::DB::get_pinned_cf`].
    pub fn get_pinned_cf<K: AsRef<[u8]>>(
        &self,
        cf: &impl AsColumnFamilyRef,
        key: K,
    ) -> Result<Option<DBPinnableSlice<'_>>, Error> {
        let key = key.as_ref();
        get(self.opened.gate(), Get, family(cf), key, || self.opened.db().get_pinned_cf(cf, key))
    }

    /// The gated form of [`rocksdb::DB::key_may_exist`].
    pub fn key_may_exist<K: AsRef<[u8]>>(&self, key: K) -> bool {
        let key = key.as_ref();
        key_may_exist(self.opened.gate(), self.opened.default_family(), key, || {
            self.opened.db().key_may_exist(key)
        })
    }

    /// The gated form of [`rocksdb::DB::key_may_exist_cf`].
    pub fn key_may_exist_cf<K: AsRef<[u8]>>(&self, cf: &impl AsColumnFamilyRef, key: K) -> bool {
        let key = key.as_ref();
        key_may_exist(self.opened.gate(), family(cf), key, || {
            self.opened.db().key_may_exist_cf(cf, key)
        })
    }

    /// The gated form of [`rocksdb::DB::multi_get`].
    pub fn multi_get<K, I>(&self, keys: I) -> Vec<Result<Option<Vec<u8>>, Error>>
    where
        K: AsRef<[u8]>,
        I: IntoIterator<Item = K>,
    {
        let owned: Vec<K> = keys.into_iter().collect();
        let keys = slices(&owned);
        get_each(
            self.opened.gate(),
            MultiGet,
            |_| self.opened.default_family(),
            &keys,
            |places| self.opened.db().multi_get(places.iter().map(|&place| keys[place])),
        )
    }

    /// The gated form of [`rocksdb::DB::multi_get_cf`].
    pub fn multi_get_cf<'a, 'b: 'a, K, I, W>(
        &'a self,
        keys: I,
    ) -> Vec<Result<Option<Vec<u8>>, Error>>
    where
        K: AsRef<[u8]>,
        I: IntoIterator<Item = (&'b W, K)>,
        W: 'b + AsColumnFamilyRef,
    {
        let (cfs, owned): (Vec<&W>, Vec<K>) = keys.into_iter().unzip();
        let keys = slices(&owned);
        get_each(
            self.opened.gate(),
            MultiGet,
            |place| family(cfs[place]),
            &keys,
            |places| {
                self.opened.db().multi_get_cf(places.iter().map(|&place| (cfs[place], keys[place])))
            },
        )
    }

    /// The gated form of [`rocksdb::DB::batched_multi_get_cf`].
    pub fn batched_multi_get_cf<'a, K, I>(
        &self,
        cf: &impl AsColumnFamilyRef,
        keys: I,
        sorted_input: bool,
    ) -> Vec<Result<Option<DBPinnableSlice<'_>>, Error>>
    where
        K: AsRef<[u8]> + 'a + ?Sized,
        I: IntoIterator<Item = &'a K>,
    {
        let (family, keys) = (family(cf), slices(keys));
        get_each(
            self.opened.gate(),
            MultiGet,
            |_| family,
            &keys,
            |places| {
                self.opened.db().batched_multi_get_cf(
                    cf,
                    places.iter().map(|&place| keys[place]),
                    sorted_input,
                )
            },
        )
    }
}

fn slices<'a, K: AsRef<[u8]> + ?Sized + 'a>(
    keys: impl IntoIterator<Item = &'a K>,
) -> Vec<&'a [u8]> {
    keys.into_iter().map(K::as_ref).collect()
}
