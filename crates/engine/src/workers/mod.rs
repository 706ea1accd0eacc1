//! The background work: loading filters, balancing memory limits, refreshing gates and backfill. At
//! most three threads do it for the whole process.

mod backfill;
pub(crate) mod balance;
pub mod db_state;
mod loader;
pub mod metrics_file;
mod registry;
mod shares;
mod sidecars;
pub mod threads;
