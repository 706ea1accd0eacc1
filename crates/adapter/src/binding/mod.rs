//! The `rocksdb` crate's types, with Skipstone under them. No other folder names that crate.

pub mod closed;
pub mod descriptor;
#[cfg(feature = "foreign")]
pub mod foreign;
#[cfg(feature = "foreign")]
pub mod key_listing;
#[cfg(feature = "foreign")]
pub mod key_states;
pub mod opened;
#[cfg(feature = "foreign")]
pub mod private_copy;
pub mod raw;
#[cfg(feature = "foreign")]
pub mod reading;
pub mod saved_options;
#[cfg(feature = "foreign")]
pub mod trace;
#[cfg(feature = "foreign")]
mod transactions;
#[cfg(feature = "foreign")]
pub mod tuned_stock;
