//! A database in memory that calls the engine as the RocksDB adapter does. It stores keys and no values.

mod cache;
mod db;
mod family;
mod files;
mod hook;
mod table;
mod version;

pub use self::cache::Cache;
pub use self::db::{Db, Options};
pub use self::family::Family;
pub use self::table::{Table, TableSpec};

pub type Key = Vec<u8>;
