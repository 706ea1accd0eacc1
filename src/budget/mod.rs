//! Where bits go, and where they are taken from. Pure arithmetic.

pub(crate) mod fit;
pub(crate) mod tree;
