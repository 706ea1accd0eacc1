//! The types that cross between Rust and C++. `bridge.h` is the other half.
//!
//! The build script generates C++ declarations from every `extern "C"` item in this crate, so a C++
//! definition that disagrees with its Rust declaration does not compile. A function is declared `safe`
//! where its argument types guarantee all that it needs.

mod bytes;
mod opaque;
mod owned;
mod sink;

pub(crate) use self::bytes::{Bytes, CxxString, Text, attempt, slice_from};
pub(crate) use self::opaque::opaque;
pub(crate) use self::owned::Owned;
pub(crate) use self::sink::{Sink, collect, with_sink};
