//! A database's files, read without opening it. Uses `sst` and `sys`.

pub(crate) mod backfill;
pub(crate) mod dead_sidecars;
pub(crate) mod key_space;
#[cfg_attr(not(feature = "cli"), expect(dead_code, reason = "most of it is for the tool"))]
pub(crate) mod last_run;
pub(crate) mod live_tables;
pub(crate) mod manifest;
pub(crate) mod places;
