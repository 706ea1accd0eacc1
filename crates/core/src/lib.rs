//! The parts of Skipstone that need no database: the filters, their format on disk, the settings, the
//! budgets for filter memory, and the statistics. It is pure Rust.
//!
//! Programs should depend on the `skipstone` crate, which re-exports the stable part of this one.

pub mod budget;
mod error;
pub mod filter;
pub mod format;
pub mod settings;
pub mod stats;

pub use error::Error;

/// The names under which the `skipstone` crate exports these types, for the examples in their docs.
#[doc(hidden)]
pub mod doctest_names {
    pub use crate::budget::limit::MemoryLimit;
    pub use crate::format::{builder::FilterBuilder, filter::Filter, trailer::FormatError};
    pub use crate::{settings::Settings as Config, stats::Stats};
}
