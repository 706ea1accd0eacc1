//! Bytes to and from a validated filter. `format-spec.md` is the authority on every byte.

pub(crate) mod builder;
pub(crate) mod filter;
pub(crate) mod trailer;
