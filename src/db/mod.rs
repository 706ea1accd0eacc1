//! The types that stand in for the `rocksdb` crate's databases, and `install`.

mod common;
pub(crate) mod install;
mod open;
pub(crate) mod plain;
mod reads;
pub(crate) mod transactions;
