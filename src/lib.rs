//! Skipstone makes "this key is not here" nearly free in an LSM store.
//!
//! It has three layers, and one law: never answer "absent" for a key that exists.
//!
//! - [`Filter`] and [`FilterBuilder`] are the checksummed filter itself. They are pure Rust, and
//!   all that remains with no default features. [`RangeFilter`] does the same for ranges of keys.
//! - `install` puts one in every table that RocksDB writes, and asks it before the disk.
//! - `Db` does that too, and asks the filters before RocksDB searches anything.
//!
//! A [`Config`] sets up each of them. `SlateFilters` puts the same filters in SlateDB.
//!
//! Outside any database there are [`BloomFilter`], [`CountingFilter`] and [`GuavaFilter`], and
//! `KeyJob` for sets of keys that are too large for memory.

#![warn(missing_docs)]

#[cfg(feature = "rocksdb")]
mod backfill;
#[cfg(feature = "cli")]
mod cli;
mod config;
#[cfg(feature = "rocksdb")]
mod db;
mod error;
#[cfg(feature = "keys")]
mod keys;
mod ranges;
#[cfg(feature = "slatedb")]
mod slate;
mod standalone;

/// Compiles and runs the code in the manual.
#[cfg(all(doctest, feature = "rocksdb"))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/rust.md")]
struct ManualDoctests;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::{ExitingAllocator, run as run_command_line};
pub use config::Config;
pub use error::Error;
pub use ranges::RangeFilterBuilder;
pub use skipstone_core::budget::limit::MemoryLimit;
pub use skipstone_core::filter::{hash::KeyHash, layout::Layout};
pub use skipstone_core::format::{
    builder::FilterBuilder, filter::Filter, ranges::RangeFilter, trailer::FormatError,
};
pub use skipstone_core::stats::{
    BackfillStats, ColumnFamilyStats, Counts, FilterKind, GateReads, GateStats, LevelStats,
    ReadCounts, Stats, StoodAside, TableStats, Unusable,
};
#[cfg(feature = "slatedb")]
pub use slate::SlateFilters;
pub use standalone::{bloom::BloomFilter, counting::CountingFilter, guava::GuavaFilter};
#[cfg(feature = "rocksdb")]
pub use {
    backfill::Backfill,
    db::install::{Filters, install},
    db::plain::{Db, DbWithThreadMode},
    db::transactions::{OptimisticTransactionDb, TransactionDb},
    skipstone_adapter::binding::descriptor::ColumnFamilyDescriptor,
    skipstone_adapter::offline::backfill::{BackfillReport, BackfillTable},
};
#[cfg(feature = "keys")]
pub use {
    keys::{KeyJob, KeySource},
    skipstone_keys::SetOperation,
};
