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

#[cfg(feature = "_adapter")]
mod budget;
#[cfg(feature = "cli")]
mod cli;
mod config;
mod error;
mod filter;
mod format;
#[cfg(any(feature = "_fuzzing", all(test, feature = "cli")))]
#[doc(hidden)]
pub mod fuzzing;
#[cfg(feature = "cli")]
mod inspect;
#[cfg(feature = "keys")]
mod keys;
#[cfg(feature = "_adapter")]
#[cfg_attr(not(feature = "rocksdb"), expect(dead_code, reason = "some parts serve only Rust"))]
mod rocks;
#[cfg(feature = "slatedb")]
mod slate;
mod standalone;
#[cfg(any(feature = "_adapter", feature = "slatedb"))]
#[cfg_attr(not(feature = "_adapter"), expect(dead_code, reason = "SlateDB has only the totals"))]
mod stats;
#[cfg(feature = "cli")]
mod text;

/// Compiles and runs the code in the README.
#[cfg(all(doctest, feature = "rocksdb"))]
#[doc = include_str!("../README.md")]
struct ReadmeDoctests;

#[cfg(feature = "_adapter")]
pub use budget::limit::MemoryLimit;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::run as run_command_line;
pub use config::Config;
pub use error::Error;
pub use filter::hash::KeyHash;
#[doc(hidden)]
pub use filter::kernel::Kernel;
pub use filter::layout::Layout;
pub use format::builder::FilterBuilder;
pub use format::filter::Filter;
pub use format::ranges::{RangeFilter, RangeFilterBuilder};
pub use format::trailer::FormatError;
#[cfg(feature = "keys")]
pub use keys::{KeyJob, SetOperation, source::KeySource};
/// For the tests, as `rocksdb` 0.24 cannot apply an options string. Not part of the stable API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use rocks::binding::saved_options::change as change_options;
#[cfg(feature = "rocksdb")]
pub use rocks::{
    binding::db::{Db, DbWithThreadMode},
    binding::families::ColumnFamilyDescriptor,
    binding::install::{Filters, install},
    binding::transactions::{OptimisticTransactionDb, TransactionDb},
    offline::backfill::{Backfill, BackfillReport, BackfillTable},
};
#[cfg(feature = "slatedb")]
pub use slate::SlateFilters;
pub use standalone::{bloom::BloomFilter, counting::CountingFilter, guava::GuavaFilter};
#[cfg(any(feature = "_adapter", feature = "slatedb"))]
pub use stats::{
    BackfillStats, ColumnFamilyStats, Counts, FilterKind, GateReads, GateStats, LevelStats,
    ReadCounts, Stats, StoodAside, TableStats, Unusable,
};
