//! Background work.

pub(super) mod backfill;
mod balance;
pub(super) mod sidecars;
pub(super) mod workers;
