//! Skipstone on RocksDB.

pub(crate) mod binding;
mod gate;
mod hooks;
mod maintenance;
pub(crate) mod offline;
pub(crate) mod sst;
mod sys;
pub(crate) mod tables;
