//! RocksDB's own filters, outside any table, for `benches/filters` to race.

use std::ffi::c_void;

// It is named so that RocksDB is linked.
use librocksdb_sys as _;

/// A key, laid out as RocksDB's `Slice`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Bytes<'a>(*const u8, usize, std::marker::PhantomData<&'a [u8]>);

pub fn refs<K: AsRef<[u8]>>(keys: &[K]) -> Vec<Bytes<'_>> {
    keys.iter()
        .map(|key| Bytes(key.as_ref().as_ptr(), key.as_ref().len(), std::marker::PhantomData))
        .collect()
}

impl AsRef<[u8]> for Bytes<'_> {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        // SAFETY: `refs` made this from a slice that lives as long.
        unsafe { std::slice::from_raw_parts(self.0, self.1) }
    }
}

unsafe extern "C" {
    pub fn sk_peer_build(
        ribbon: bool,
        bits_per_key: f64,
        keys: *const Bytes<'_>,
        count: usize,
        bytes: &mut usize,
    ) -> *mut c_void;
    /// Returns how many of the keys pass.
    pub fn sk_peer_probe(
        filter: *mut c_void,
        keys: *const Bytes<'_>,
        count: usize,
        batched: bool,
    ) -> usize;
    pub fn sk_peer_free(filter: *mut c_void);
}
