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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exception_inside_the_adapter_comes_back_as_an_error() {
        // SAFETY: these are a pointer and a length, as `Bytes` is, and Rust never reads them.
        let endless: Bytes<'_> = unsafe { std::mem::transmute([c"".as_ptr().addr(), usize::MAX]) };
        let mut error = Text::default();
        // SAFETY: a C++ string throws at such a length, before it reads a byte.
        assert!(unsafe { sk_table_open(None, endless, &mut error) }.is_null());
        assert!(error.bytes().text().contains("string"), "{}", error.bytes().text());
    }
}
