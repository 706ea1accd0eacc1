//! The parts of stock RocksDB that the `rocksdb` crate lacks: its filters outside any table, for
//! `benches/filters` to race, its traces, and its other policies for transactions.

use std::ffi::{CString, c_char, c_void};
use std::path::Path;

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

unsafe extern "C" {
    fn sk_peer_start_trace(handle: *mut c_void, path: *const c_char);
    fn sk_peer_end_trace(handle: *mut c_void);
    fn sk_peer_write_transactions(path: *const c_char, unprepared: bool, prepares: bool);
}

fn c_string(path: &Path) -> CString {
    CString::new(path.as_os_str().as_encoded_bytes()).expect("a path has no zero byte")
}

/// Runs `work`, and has RocksDB trace it to a file.
///
/// # Safety
/// `handle` must be the C API's handle of a column family of a database that stays open.
pub unsafe fn trace<H>(handle: *mut H, file: &Path, work: impl FnOnce()) {
    // SAFETY: this is the function's own precondition.
    unsafe { sk_peer_start_trace(handle.cast(), c_string(file).as_ptr()) };
    work();
    // SAFETY: as above.
    unsafe { sk_peer_end_trace(handle.cast()) };
}

/// Makes a `WRITE_PREPARED` or `WRITE_UNPREPARED` database. A table has `flushed=old`. The log has committed
/// transactions that leave `a=first`, `b=first` and `c=second`, and a prepared one that puts `flushed` and
/// `uncommitted`. Without `prepares` it has plain writes that leave the same values, and no transaction.
pub fn write_transactions(folder: &Path, unprepared: bool, prepares: bool) {
    // SAFETY: the path is a C string that outlives the call.
    unsafe { sk_peer_write_transactions(c_string(folder).as_ptr(), unprepared, prepares) }
}
