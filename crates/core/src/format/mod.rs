//! Bytes to and from a validated filter. `format-spec.md` is the authority on every byte.

pub mod builder;
pub mod extra_blocks;
pub mod file;
pub mod filter;
pub mod ranges;
pub mod sidecar;
pub mod trailer;
