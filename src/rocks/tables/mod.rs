//! Live tables.

pub(crate) mod cache_charge;
pub(crate) mod catalog;
pub(crate) mod limit;
pub(crate) mod loading;
mod reservation;
pub(crate) mod table;
