//! Backfill: giving a table that already exists a sidecar, without rewriting it. The background thread and
//! the `backfill` command both use these steps.

pub mod assess;
pub mod build;
