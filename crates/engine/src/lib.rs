//! The logic that Skipstone runs inside a database, in pure Rust. It reaches the database only through
//! the traits in [`host`], which the adapter implements for RocksDB and the tests with a fake.
//!
//! Each module uses only those listed after it.
//!
//! | Module | Job |
//! |---|---|
//! | [`shim`], [`build`] | what RocksDB calls for one table: reading it, and writing it |
//! | [`installation`] | puts the parts together for one database, and takes its events |
//! | [`workers`] | the background threads |
//! | [`gate`] | answers reads of absent keys before RocksDB searches anything |
//! | [`catalog`] | the live tables, their filters in memory, and the accounts of that memory |
//! | [`backfill`] | builds sidecars for tables that already exist |
//! | [`table`] | one table's filter, key order and sidecars |
//! | [`host`] | the traits |
//! | [`memtable`] | the filter of one memtable |
//! | `waker`, [`sync`] | waking the background threads, and handling panics |

pub mod backfill;
pub mod build;
pub mod catalog;
pub mod gate;
pub mod host;
pub mod installation;
pub mod memtable;
pub mod shim;
pub mod sync;
pub mod table;
mod waker;
pub mod workers;
