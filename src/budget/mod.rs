//! Where bits go, and where they are taken from. Arithmetic and accounts, with no I/O.

pub(crate) mod fit;
pub(crate) mod limit;
pub(crate) mod tree;
