//! One table: reading its file, writing its filters, and the shim round RocksDB's reader of it.
//!
//! `factory.cc` is the way in. It gives each new table `builder.cc` and `policy.cc`, and each table that
//! RocksDB opens `shim.cc`.

mod block_cache;
mod builder;
mod env_files;
mod factory;
mod file;
mod policy;
pub(crate) mod read_context;
pub(crate) mod shim;
pub(crate) mod source;
mod stock_filter;

pub use self::source::local_source;
pub use self::stock_filter::new_stock_reader;
