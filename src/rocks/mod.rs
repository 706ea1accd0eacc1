//! Skipstone on RocksDB: the policy, the table shim and the gate. `adapter/` holds the C++.

mod cache_charge;
pub(crate) mod db;
mod fence;
mod ffi;
mod filter_block;
mod gate;
pub(crate) mod install;
mod order;
mod policy;
mod registry;
#[cfg(feature = "cli")]
pub(crate) mod saved_options;
mod shim;
mod stock;
mod table;
mod table_file;
mod table_filter;
