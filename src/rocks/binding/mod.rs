//! The `rocksdb` crate's types with Skipstone under them. Nothing else in `rocks` names that crate.

mod closed;
pub(crate) mod db;
pub(crate) mod families;
#[cfg(feature = "keys")]
pub(crate) mod foreign;
pub(crate) mod install;
#[cfg(feature = "keys")]
pub(crate) mod key_listing;
mod methods;
mod open;
mod opened;
mod raw;
mod reads;
pub(crate) mod saved_options;
pub(crate) mod transactions;
