//! The `rocksdb` crate's types with Skipstone under them. Nothing else in `rocks` names that crate.

pub(crate) mod db;
pub(crate) mod families;
pub(crate) mod install;
#[cfg(feature = "keys")]
pub(crate) mod key_listing;
mod methods;
mod open;
mod opened;
mod raw;
mod reads;
#[cfg(feature = "keys")]
pub(crate) mod saved_options;
pub(crate) mod transactions;
