//! RocksDB's own filters, outside any table. `benches/filters` includes this file, and the library
//! does not.

use std::ffi::c_void;

use super::Bytes;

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
