//! The C++ adapter, and the boundary with it. Uses nothing else in `rocks`.
//!
//! The boundary is declared once, in Rust: [`calls`] has what Rust calls, `../hooks` what C++ calls,
//! and [`types`] what they pass. The build script generates the C++ side's declarations from those.

mod calls;
mod guards;
mod types;

use std::sync::LazyLock;

pub(crate) use self::calls::*;
pub(crate) use self::guards::{lock, shield};
pub(crate) use self::types::*;
use crate::error::Error;

/// A library of another version or build has other classes, and the adapter would misread them.
pub(crate) fn check_library() -> Result<(), Error> {
    static LAYOUT_FLAW: LazyLock<String> = LazyLock::new(|| {
        let mut flaw = Text::default();
        // SAFETY: this is reached only once the versions have been found the same.
        unsafe { sk_layout_flaw(&mut flaw) };
        flaw.bytes().text()
    });
    let (mut headers, mut library) = (Text::default(), Text::default());
    // SAFETY: the call uses only RocksDB's stable interface.
    unsafe { sk_rocksdb_versions(&mut headers, &mut library) };
    let (expected, found) = (headers.bytes().text(), library.bytes().text());
    if expected != found {
        Err(Error::RocksDbVersion { expected, found })
    } else if !LAYOUT_FLAW.is_empty() {
        Err(Error::RocksDbLayout { flaw: LAYOUT_FLAW.clone() })
    } else {
        Ok(())
    }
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
