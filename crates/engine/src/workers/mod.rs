//! The background work: loading filters, balancing memory limits, refreshing gates and backfill. At
//! most three threads do it for the whole process.

mod backfill;
pub(crate) mod balance;
mod controls;
pub mod db_state;
mod loader;
pub mod log_report;
pub mod metrics_file;
mod registry;
pub mod setting_file;
mod shares;
mod sidecars;
pub mod threads;
