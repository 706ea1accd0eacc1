//! The tables of open databases, their filters in memory, and the accounts of that memory. Uses `sst`
//! and `sys`. It starts no work of its own, and rings a [`bell`] when there is some.

pub(crate) mod access;
pub(crate) mod bell;
mod books;
mod cache_charge;
pub(crate) mod catalog;
pub(crate) mod false_positives;
pub(crate) mod loading;
mod misuse;
mod reservation;
pub(crate) mod table;
pub(crate) mod warnings;
