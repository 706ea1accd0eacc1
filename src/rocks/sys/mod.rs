//! The C++ adapter, and the boundary with it. Uses nothing else in `rocks`.
//!
//! The boundary is declared once, in Rust: [`calls`] has what Rust calls, `../hooks` what C++ calls,
//! and [`types`] what they pass. The build script generates the C++ side's declarations from those.

mod calls;
mod guards;
mod types;

pub(crate) use self::calls::*;
pub(crate) use self::guards::{lock, shield};
pub(crate) use self::types::*;
use crate::error::Error;

/// A library of another version has other classes, and the adapter would call the wrong virtuals.
pub(crate) fn check_version() -> Result<(), Error> {
    let (mut headers, mut library) = (Text::default(), Text::default());
    // SAFETY: the call uses only RocksDB's stable interface.
    unsafe { sk_rocksdb_versions(&mut headers, &mut library) };
    let (expected, found) = (headers.bytes().text(), library.bytes().text());
    if expected == found { Ok(()) } else { Err(Error::RocksDbVersion { expected, found }) }
}
