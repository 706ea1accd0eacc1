//! One table's file: its properties, its filter, its keys and its sidecar. Uses only `sys`.

pub(crate) mod block;
pub(crate) mod boundary_keys;
pub(crate) mod file;
pub(crate) mod files;
pub(crate) mod filter;
pub(crate) mod order;
pub(crate) mod prefix;
pub(crate) mod scan;
pub(crate) mod seek;
pub(crate) mod sidecar;
pub(crate) mod sidecar_builder;
mod stock;
