//! The `rocksdb` crate's types, with Skipstone under them. No other folder names that crate.

pub mod closed;
pub mod descriptor;
#[cfg(feature = "foreign")]
pub mod foreign;
#[cfg(feature = "foreign")]
pub mod key_listing;
pub mod opened;
pub mod raw;
pub mod saved_options;
