//! The engine's integration tests, on a fake database that implements the `host` traits in memory.
//!
//! The engine's background threads serve the whole process, so all of these tests share them. A test that
//! blocks one must release it without waiting for other work of that thread.

mod backfill;
mod checks;
mod fake;
mod filter_states;
mod gate;
mod hit_streaks;
mod loading;
mod memory;
mod random_operations;
mod residency;
mod seeks;
mod sidecars;
mod workers;
