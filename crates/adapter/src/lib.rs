//! Skipstone's adapter to RocksDB: all of the C++, and safe Rust types over it. It implements the traits in
//! `skipstone_engine::host`, and passes RocksDB's calls on to the engine.
//!
//! `docs/adapter.md` lists each fact about RocksDB that this crate relies on. A `.rs` file declares the
//! functions of the `.cc` file beside it, and defines those that the `.cc` file calls.
//!
//! Each folder uses only those listed after it.
//!
//! | Folder | Holds |
//! |---|---|
//! | `c_api`, `binding` | opening a database from C and C++, and with the `rocksdb` crate |
//! | `offline` | reading a database's files without opening it |
//! | `db` | an open database: its reads, events, column families and memtables |
//! | `table` | one table: its file, its builder, and the shim round its reader |
//! | `options` | the user's comparator, prefix extractor, filter policy and table factory |
//! | `versions` | the supported versions of RocksDB, their differences, and the check of the linked library |
//! | `ffi` | the types that cross between Rust and C++ |

#![expect(
    improper_ctypes,
    reason = "C++ only stores pointers to Rust's own types, and gives them back"
)]

#[cfg(feature = "rocksdb")]
pub mod binding;
#[cfg(feature = "c-api")]
mod c_api;
#[cfg_attr(
    not(any(feature = "rocksdb", feature = "c-api")),
    allow(dead_code, reason = "nothing can open a database")
)]
pub mod db;
mod ffi;
pub mod offline;
mod options;
pub mod table;
pub mod versions;
