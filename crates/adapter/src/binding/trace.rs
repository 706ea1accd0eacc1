//! The operations in a file that RocksDB's `StartTrace` wrote.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use skipstone_core::Error;

use crate::ffi::{Bytes, Sink, Text, attempt, with_sink};
use crate::versions::check_library;

/// A record starts with a time, a type and a length.
const RECORD_HEADER_LEN: usize = 13;

/// Traces of the block cache and of I/O start with the same word, and then go on differently.
const TRACE_START: &[u8] = b"feedcafedeadbeef\tTrace Version: ";

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub enum TracedKind {
    Get,
    /// The first key of a `MultiGet`, and any later one.
    FirstOfBatch,
    NextOfBatch,
    Seek,
    SeekForPrev,
    Put,
}

#[repr(C)]
pub struct TracedKey<'a> {
    pub key: Bytes<'a>,
    /// The bounds of a seek's iterator. An empty one is not set.
    pub lower_bound: Bytes<'a>,
    pub upper_bound: Bytes<'a>,
    /// The id of the column family.
    pub family: u32,
    pub kind: TracedKind,
}

unsafe extern "C" {
    safe fn sk_read_trace(path: Bytes<'_>, keys: &Sink<TracedKey<'_>>, error: &mut Text) -> bool;
}

/// Whether the file is a trace of reads and writes. It reads from nothing but a regular file.
pub fn is_trace(path: &Path) -> bool {
    let mut head = [0; RECORD_HEADER_LEN + TRACE_START.len()];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut head)).is_ok()
        && head.ends_with(TRACE_START)
}

/// Gives `visit` each key in order, for as long as it returns true. Returns whether the file ends inside a record.
pub fn read(path: &Path, visit: impl FnMut(&TracedKey<'_>) -> bool) -> Result<bool, Error> {
    check_library()?;
    path.metadata().map_err(|cause| Error::io("read", path, cause))?;
    if !is_trace(path) {
        return Err(Error::unreadable(path, "it is not a trace that RocksDB's StartTrace wrote"));
    }
    attempt(|error| with_sink(visit, |keys| sk_read_trace(Bytes::of_path(path), keys, error)))
        .map_err(|cause| Error::unreadable(path, format!("the trace is damaged: {cause}")))
}
