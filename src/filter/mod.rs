//! Hashing, sizing, layouts and their kernels. Nothing here knows how a filter is framed on disk.

pub(crate) mod aligned;
pub(crate) mod bloom;
pub(crate) mod compact;
pub(crate) mod hash;
pub(crate) mod hash_list;
pub(crate) mod kernel;
pub(crate) mod layout;
pub(crate) mod range;
#[cfg(feature = "_adapter")]
mod shrink;
pub(crate) mod word;
