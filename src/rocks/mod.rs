//! Skipstone on RocksDB. Each of these uses only those after it: `binding`, `c`, `hooks`, `installation`,
//! `maintenance`, `gate`, `tables`, `offline`, `sst` and `sys`. `tests/structure.rs` checks that.

#[cfg(feature = "rocksdb")]
pub(crate) mod binding;
#[cfg(feature = "_c")]
mod c;
mod gate;
mod hooks;
mod installation;
mod maintenance;
pub(crate) mod offline;
pub(crate) mod sst;
pub(crate) mod sys;
mod tables;
