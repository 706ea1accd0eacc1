//! `Db`'s shorter way to the gate, which spares an absent key the crate and the C API. Each read has
//! the signature of its namesake in `rocksdb::DB`.

use rocksdb::{
    AsColumnFamilyRef, DBPinnableSlice, DBWithThreadMode, Error, ReadOptions, ThreadMode,
};

use super::db::Db;
use super::raw::handle;
use crate::rocks::sys::ReadKind::{Get, MultiGet};

impl<T: ThreadMode> Db<DBWithThreadMode<T>> {
    /// The gated form of [`rocksdb::DB::get`].
    pub fn get<K: AsRef<[u8]>>(&self, key: K) -> Result<Option<Vec<u8>>, Error> {
        let key = key.as_ref();
        self.opened.gate.get(Get, self.opened.default_family(), key, || self.opened.db.get(key))
    }

    /// The gated form of [`rocksdb::DB::get_opt`].
    pub fn get_opt<K: AsRef<[u8]>>(
        &self,
        key: K,
        readopts: &ReadOptions,
    ) -> Result<Option<Vec<u8>>, Error> {
        let key = key.as_ref();
        self.opened
            .gate
            .get(Get, self.opened.default_family(), key, || self.opened.db.get_opt(key, readopts))
    }

    /// The gated form of [`rocksdb::DB::get_cf`].
    pub fn get_cf<K: AsRef<[u8]>>(
        &self,
        cf: &impl AsColumnFamilyRef,
        key: K,
    ) -> Result<Option<Vec<u8>>, Error> {
        let key = key.as_ref();
        self.opened.gate.get(Get, handle(cf).family(), key, || self.opened.db.get_cf(cf, key))
    }

    /// The gated form of [`rocksdb::DB::get_cf_opt`].
    pub fn get_cf_opt<K: AsRef<[u8]>>(
        &self,
        cf: &impl AsColumnFamilyRef,
        key: K,
        readopts: &ReadOptions,
    ) -> Result<Option<Vec<u8>>, Error> {
        let key = key.as_ref();
        self.opened
            .gate
            .get(Get, handle(cf).family(), key, || self.opened.db.get_cf_opt(cf, key, readopts))
    }

    /// The gated form of [`rocksdb::DB::get_pinned`].
    pub fn get_pinned<K: AsRef<[u8]>>(&self, key: K) -> Result<Option<DBPinnableSlice<'_>>, Error> {
        let key = key.as_ref();
        self.opened
            .gate
            .get(Get, self.opened.default_family(), key, || self.opened.db.get_pinned(key))
    }

    /// The gated form of [`rocksdb::DB::get_pinned_opt`].
    pub fn get_pinned_opt<K: AsRef<[u8]>>(
        &self,
        key: K,
        readopts: &ReadOptions,
    ) -> Result<Option<DBPinnableSlice<'_>>, Error> {
        let key = key.as_ref();
        self.opened.gate.get(Get, self.opened.default_family(), key, || {
            self.opened.db.get_pinned_opt(key, readopts)
        })
    }

    /// The gated form of [`rocksdb::DB::get_pinned_cf`].
    pub fn get_pinned_cf<K: AsRef<[u8]>>(
        &self,
        cf: &impl AsColumnFamilyRef,
        key: K,
    ) -> Result<Option<DBPinnableSlice<'_>>, Error> {
        let key = key.as_ref();
        self.opened
            .gate
            .get(Get, handle(cf).family(), key, || self.opened.db.get_pinned_cf(cf, key))
    }

    /// The gated form of [`rocksdb::DB::get_pinned_cf_opt`].
    pub fn get_pinned_cf_opt<K: AsRef<[u8]>>(
        &self,
        cf: &impl AsColumnFamilyRef,
        key: K,
        readopts: &ReadOptions,
    ) -> Result<Option<DBPinnableSlice<'_>>, Error> {
        let key = key.as_ref();
        self.opened.gate.get(Get, handle(cf).family(), key, || {
            self.opened.db.get_pinned_cf_opt(cf, key, readopts)
        })
    }

    /// The gated form of [`rocksdb::DB::key_may_exist`].
    pub fn key_may_exist<K: AsRef<[u8]>>(&self, key: K) -> bool {
        let key = key.as_ref();
        self.opened
            .gate
            .guess(self.opened.default_family(), key, || self.opened.db.key_may_exist(key))
            .unwrap_or(false)
    }

    /// The gated form of [`rocksdb::DB::key_may_exist_opt`].
    pub fn key_may_exist_opt<K: AsRef<[u8]>>(&self, key: K, readopts: &ReadOptions) -> bool {
        let key = key.as_ref();
        self.opened
            .gate
            .guess(self.opened.default_family(), key, || {
                self.opened.db.key_may_exist_opt(key, readopts)
            })
            .unwrap_or(false)
    }

    /// The gated form of [`rocksdb::DB::key_may_exist_cf`].
    pub fn key_may_exist_cf<K: AsRef<[u8]>>(&self, cf: &impl AsColumnFamilyRef, key: K) -> bool {
        let key = key.as_ref();
        self.opened
            .gate
            .guess(handle(cf).family(), key, || self.opened.db.key_may_exist_cf(cf, key))
            .unwrap_or(false)
    }

    /// The gated form of [`rocksdb::DB::key_may_exist_cf_opt`].
    pub fn key_may_exist_cf_opt<K: AsRef<[u8]>>(
        &self,
        cf: &impl AsColumnFamilyRef,
        key: K,
        readopts: &ReadOptions,
    ) -> bool {
        let key = key.as_ref();
        self.opened
            .gate
            .guess(handle(cf).family(), key, || {
                self.opened.db.key_may_exist_cf_opt(cf, key, readopts)
            })
            .unwrap_or(false)
    }

    /// The gated form of [`rocksdb::DB::key_may_exist_cf_opt_value`].
    pub fn key_may_exist_cf_opt_value<K: AsRef<[u8]>, C: AsColumnFamilyRef>(
        &self,
        cf: &C,
        key: K,
        readopts: &ReadOptions,
    ) -> (bool, Option<impl AsRef<[u8]> + use<K, C, T>>) {
        let key = key.as_ref();
        let guess = || self.opened.db.key_may_exist_cf_opt_value(cf, key, readopts);
        self.opened.gate.guess(handle(cf).family(), key, guess).unwrap_or((false, None))
    }

    /// The gated form of [`rocksdb::DB::multi_get`].
    pub fn multi_get<K, I>(&self, keys: I) -> Vec<Result<Option<Vec<u8>>, Error>>
    where
        K: AsRef<[u8]>,
        I: IntoIterator<Item = K>,
    {
        let owned: Vec<K> = keys.into_iter().collect();
        let keys = slices(&owned);
        self.opened.gate.get_each(
            MultiGet,
            |_| self.opened.default_family(),
            &keys,
            |places| self.opened.db.multi_get(places.iter().map(|&place| keys[place])),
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
        self.opened.gate.get_each(
            MultiGet,
            |place| handle(cfs[place]).family(),
            &keys,
            |places| {
                self.opened.db.multi_get_cf(places.iter().map(|&place| (cfs[place], keys[place])))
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
        let (family, keys) = (handle(cf).family(), slices(keys));
        self.opened.gate.get_each(
            MultiGet,
            |_| family,
            &keys,
            |places| {
                self.opened.db.batched_multi_get_cf(
                    cf,
                    places.iter().map(|&place| keys[place]),
                    sorted_input,
                )
            },
        )
    }

    /// The gated form of [`rocksdb::DB::multi_get_opt`].
    pub fn multi_get_opt<K, I>(
        &self,
        keys: I,
        readopts: &ReadOptions,
    ) -> Vec<Result<Option<Vec<u8>>, Error>>
    where
        K: AsRef<[u8]>,
        I: IntoIterator<Item = K>,
    {
        let owned: Vec<K> = keys.into_iter().collect();
        let keys = slices(&owned);
        self.opened.gate.get_each(
            MultiGet,
            |_| self.opened.default_family(),
            &keys,
            |places| {
                self.opened.db.multi_get_opt(places.iter().map(|&place| keys[place]), readopts)
            },
        )
    }

    /// The gated form of [`rocksdb::DB::multi_get_cf_opt`].
    pub fn multi_get_cf_opt<'a, 'b: 'a, K, I, W>(
        &'a self,
        keys: I,
        readopts: &ReadOptions,
    ) -> Vec<Result<Option<Vec<u8>>, Error>>
    where
        K: AsRef<[u8]>,
        I: IntoIterator<Item = (&'b W, K)>,
        W: 'b + AsColumnFamilyRef,
    {
        let (cfs, owned): (Vec<&W>, Vec<K>) = keys.into_iter().unzip();
        let keys = slices(&owned);
        self.opened.gate.get_each(
            MultiGet,
            |place| handle(cfs[place]).family(),
            &keys,
            |places| {
                self.opened.db.multi_get_cf_opt(
                    places.iter().map(|&place| (cfs[place], keys[place])),
                    readopts,
                )
            },
        )
    }

    /// The gated form of [`rocksdb::DB::batched_multi_get_cf_opt`].
    pub fn batched_multi_get_cf_opt<'a, K, I>(
        &self,
        cf: &impl AsColumnFamilyRef,
        keys: I,
        sorted_input: bool,
        readopts: &ReadOptions,
    ) -> Vec<Result<Option<DBPinnableSlice<'_>>, Error>>
    where
        K: AsRef<[u8]> + 'a + ?Sized,
        I: IntoIterator<Item = &'a K>,
    {
        let (family, keys) = (handle(cf).family(), slices(keys));
        self.opened.gate.get_each(
            MultiGet,
            |_| family,
            &keys,
            |places| {
                self.opened.db.batched_multi_get_cf_opt(
                    cf,
                    places.iter().map(|&place| keys[place]),
                    sorted_input,
                    readopts,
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
