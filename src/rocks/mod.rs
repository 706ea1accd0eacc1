//! Skipstone on RocksDB: the policy, the table shim and the gate. `adapter/` holds the C++.

pub(crate) mod backfill;
mod cache_charge;
pub(crate) mod db;
mod fence;
mod ffi;
pub(crate) mod filter_block;
mod gate;
pub(crate) mod install;
pub(crate) mod key_space;
pub(crate) mod limit;
pub(crate) mod manifest;
pub(crate) mod order;
mod policy;
pub(crate) mod prefix;
mod registry;
#[cfg(feature = "keys")]
pub(crate) mod saved_options;
mod shim;
pub(crate) mod sidecar;
mod stock;
pub(crate) mod survey;
mod table;
pub(crate) mod table_file;
pub(crate) mod table_filter;
mod tender;
