//! All background work, on at most three threads for the whole process. Uses `gate`, `tables` and the
//! folders beneath them.

mod backfill;
mod balance;
mod filters;
pub(super) mod metrics;
mod roster;
mod sidecars;
pub(super) mod upkeep;
pub(super) mod workers;
