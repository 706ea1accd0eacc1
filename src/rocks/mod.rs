//! Skipstone on RocksDB. Each of these uses only those after it: `binding`, `hooks`, `installation`,
//! `maintenance`, `gate`, `tables`, `offline`, `sst` and `sys`. `tests/structure.rs` checks that.

pub(crate) mod binding;
mod gate;
mod hooks;
mod installation;
mod maintenance;
pub(crate) mod offline;
pub(crate) mod sst;
pub(crate) mod sys;
mod tables;
