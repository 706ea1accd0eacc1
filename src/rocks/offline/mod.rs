//! A database's files, read without opening it. Uses `sst` and `sys`.

pub(crate) mod backfill;
pub(crate) mod dead_sidecars;
pub(crate) mod key_space;
pub(crate) mod live_tables;
pub(crate) mod manifest;
