//! Where bits go, and where they are taken from. Pure arithmetic.

pub(crate) mod squeeze;
pub(crate) mod tree;
