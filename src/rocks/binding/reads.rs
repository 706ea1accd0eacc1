//! The reads that pass through the gate. Each has the signature of its namesake in `rocksdb::DB`.

use rocksdb::{AsColumnFamilyRef, DBPinnableSlice, Error, ReadOptions};

use super::Db;
use crate::rocks::gate::version::FamilyKey;

impl Db {
    /// The gated form of [`rocksdb::DB::get`].
    pub fn get<K: AsRef<[u8]>>(&self, key: K) -> Result<Option<Vec<u8>>, Error> {
        let key = key.as_ref();
        self.gate.get(FamilyKey::DEFAULT, key, || self.db.get(key))
    }

    /// The gated form of [`rocksdb::DB::get_opt`].
    pub fn get_opt<K: AsRef<[u8]>>(
        &self,
        key: K,
        readopts: &ReadOptions,
    ) -> Result<Option<Vec<u8>>, Error> {
        let key = key.as_ref();
        self.gate.get(FamilyKey::DEFAULT, key, || self.db.get_opt(key, readopts))
    }

    /// The gated form of [`rocksdb::DB::get_cf`].
    pub fn get_cf<K: AsRef<[u8]>>(
        &self,
        cf: &impl AsColumnFamilyRef,
        key: K,
    ) -> Result<Option<Vec<u8>>, Error> {
        let key = key.as_ref();
        self.gate.get(FamilyKey::of(cf), key, || self.db.get_cf(cf, key))
    }

    /// The gated form of [`rocksdb::DB::get_cf_opt`].
    pub fn get_cf_opt<K: AsRef<[u8]>>(
        &self,
        cf: &impl AsColumnFamilyRef,
        key: K,
        readopts: &ReadOptions,
    ) -> Result<Option<Vec<u8>>, Error> {
        let key = key.as_ref();
        self.gate.get(FamilyKey::of(cf), key, || self.db.get_cf_opt(cf, key, readopts))
    }

    /// The gated form of [`rocksdb::DB::get_pinned`].
    pub fn get_pinned<K: AsRef<[u8]>>(&self, key: K) -> Result<Option<DBPinnableSlice<'_>>, Error> {
        let key = key.as_ref();
        self.gate.get(FamilyKey::DEFAULT, key, || self.db.get_pinned(key))
    }

    /// The gated form of [`rocksdb::DB::get_pinned_opt`].
    pub fn get_pinned_opt<K: AsRef<[u8]>>(
        &self,
        key: K,
        readopts: &ReadOptions,
    ) -> Result<Option<DBPinnableSlice<'_>>, Error> {
        let key = key.as_ref();
        self.gate.get(FamilyKey::DEFAULT, key, || self.db.get_pinned_opt(key, readopts))
    }

    /// The gated form of [`rocksdb::DB::get_pinned_cf`].
    pub fn get_pinned_cf<K: AsRef<[u8]>>(
        &self,
        cf: &impl AsColumnFamilyRef,
        key: K,
    ) -> Result<Option<DBPinnableSlice<'_>>, Error> {
        let key = key.as_ref();
        self.gate.get(FamilyKey::of(cf), key, || self.db.get_pinned_cf(cf, key))
    }

    /// The gated form of [`rocksdb::DB::get_pinned_cf_opt`].
    pub fn get_pinned_cf_opt<K: AsRef<[u8]>>(
        &self,
        cf: &impl AsColumnFamilyRef,
        key: K,
        readopts: &ReadOptions,
    ) -> Result<Option<DBPinnableSlice<'_>>, Error> {
        let key = key.as_ref();
        self.gate.get(FamilyKey::of(cf), key, || self.db.get_pinned_cf_opt(cf, key, readopts))
    }

    /// The gated form of [`rocksdb::DB::key_may_exist`].
    pub fn key_may_exist<K: AsRef<[u8]>>(&self, key: K) -> bool {
        !self.gate.rules_out(FamilyKey::DEFAULT, key.as_ref()) && self.db.key_may_exist(key)
    }

    /// The gated form of [`rocksdb::DB::key_may_exist_opt`].
    pub fn key_may_exist_opt<K: AsRef<[u8]>>(&self, key: K, readopts: &ReadOptions) -> bool {
        !self.gate.rules_out(FamilyKey::DEFAULT, key.as_ref())
            && self.db.key_may_exist_opt(key, readopts)
    }

    /// The gated form of [`rocksdb::DB::key_may_exist_cf`].
    pub fn key_may_exist_cf<K: AsRef<[u8]>>(&self, cf: &impl AsColumnFamilyRef, key: K) -> bool {
        !self.gate.rules_out(FamilyKey::of(cf), key.as_ref()) && self.db.key_may_exist_cf(cf, key)
    }

    /// The gated form of [`rocksdb::DB::key_may_exist_cf_opt`].
    pub fn key_may_exist_cf_opt<K: AsRef<[u8]>>(
        &self,
        cf: &impl AsColumnFamilyRef,
        key: K,
        readopts: &ReadOptions,
    ) -> bool {
        !self.gate.rules_out(FamilyKey::of(cf), key.as_ref())
            && self.db.key_may_exist_cf_opt(cf, key, readopts)
    }

    /// The gated form of [`rocksdb::DB::key_may_exist_cf_opt_value`].
    pub fn key_may_exist_cf_opt_value<K: AsRef<[u8]>, C: AsColumnFamilyRef>(
        &self,
        cf: &C,
        key: K,
        readopts: &ReadOptions,
    ) -> (bool, Option<impl AsRef<[u8]> + use<K, C>>) {
        if self.gate.rules_out(FamilyKey::of(cf), key.as_ref()) {
            (false, None)
        } else {
            self.db.key_may_exist_cf_opt_value(cf, key, readopts)
        }
    }

    /// The gated form of [`rocksdb::DB::multi_get`].
    pub fn multi_get<K, I>(&self, keys: I) -> Vec<Result<Option<Vec<u8>>, Error>>
    where
        K: AsRef<[u8]>,
        I: IntoIterator<Item = K>,
    {
        let owned: Vec<K> = keys.into_iter().collect();
        let keys = slices(&owned);
        self.gate.get_each(
            |_| FamilyKey::DEFAULT,
            &keys,
            |places| self.db.multi_get(places.iter().map(|&place| keys[place])),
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
        self.gate.get_each(
            |place| FamilyKey::of(cfs[place]),
            &keys,
            |places| self.db.multi_get_cf(places.iter().map(|&place| (cfs[place], keys[place]))),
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
        let (family, keys) = (FamilyKey::of(cf), slices(keys));
        self.gate.get_each(
            |_| family,
            &keys,
            |places| {
                self.db.batched_multi_get_cf(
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
        self.gate.get_each(
            |_| FamilyKey::DEFAULT,
            &keys,
            |places| self.db.multi_get_opt(places.iter().map(|&place| keys[place]), readopts),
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
        self.gate.get_each(
            |place| FamilyKey::of(cfs[place]),
            &keys,
            |places| {
                self.db.multi_get_cf_opt(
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
        let (family, keys) = (FamilyKey::of(cf), slices(keys));
        self.gate.get_each(
            |_| family,
            &keys,
            |places| {
                self.db.batched_multi_get_cf_opt(
                    cf,
                    places.iter().map(|&place| keys[place]),
                    sorted_input,
                    readopts,
                )
            },
        )
    }

    /// Asks the filters alone about many keys, for jobs such as deduplication. False means that the
    /// key is absent, and true that only a read can tell. It never does I/O or enters RocksDB, so
    /// the answer is true wherever the gate stands aside.
    pub fn keys_may_exist<K: AsRef<[u8]>>(&self, keys: &[K]) -> Vec<bool> {
        self.gate.may_hold_each(FamilyKey::DEFAULT, &slices(keys))
    }

    /// [`keys_may_exist`](Self::keys_may_exist), in a column family.
    pub fn keys_may_exist_cf<K: AsRef<[u8]>>(
        &self,
        cf: &impl AsColumnFamilyRef,
        keys: &[K],
    ) -> Vec<bool> {
        self.gate.may_hold_each(FamilyKey::of(cf), &slices(keys))
    }
}

fn slices<'a, K: AsRef<[u8]> + ?Sized + 'a>(
    keys: impl IntoIterator<Item = &'a K>,
) -> Vec<&'a [u8]> {
    keys.into_iter().map(K::as_ref).collect()
}
