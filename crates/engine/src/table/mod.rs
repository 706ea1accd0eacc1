//! One table: its filter in memory, its keys, and the three places where its filters can be stored.
//!
//! | Place | Holds |
//! |---|---|
//! | the filter block, which RocksDB knows of | our filter of keys, or RocksDB's own |
//! | [`extra_blocks`] inside the table | our filter of keys under `+stock`, and the range filter |
//! | [`sidecar`]s, which are files beside the table | either kind, from backfill or under FIFO compaction |
//!
//! A sidecar is used before an extra block, and an extra block before the filter block.

pub mod block;
pub mod boundary_keys;
pub mod dead_sidecars;
pub mod extra_blocks;
pub mod filter;
pub mod filters_builder;
pub mod scan;
pub mod seek;
pub mod sidecar;
mod stock;
pub mod strength;
