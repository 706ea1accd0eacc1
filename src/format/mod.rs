//! Bytes to and from a validated filter. `format-spec.md` is the authority on every byte.

pub(crate) mod builder;
pub(crate) mod file;
pub(crate) mod filter;
pub(crate) mod ranges;
#[cfg(feature = "_adapter")]
pub(crate) mod sidecar;
pub(crate) mod trailer;
