//! The engine's view of a database. The adapter implements these traits for RocksDB, and
//! `docs/adapter.md` lists the facts about RocksDB that make its implementations right.
//!
//! [`Host`] is one open column family, and leads to the rest. Every lookup calls [`ColumnFamily`], so
//! that trait is dispatched statically. The others are trait objects.

mod database;
pub mod files;
mod keys;
mod properties;
mod shared_types;
mod table_file;

pub use self::database::{
    ColumnFamily, FamilyInfo, FamilyOptions, Host, InfoLog, Version, VersionTable,
};
pub use self::keys::{
    BYTEWISE_NAME, Comparator, CustomExtractor, Extractor, Order, PrefixExtractor,
};
pub use self::properties::TableProperties;
pub use self::shared_types::*;
pub use self::table_file::{
    BlockCache, CheckedBlock, FilterPartition, KeyIterator, NewStockReader, Placeholders,
    StockReader, TableFile, TableOptions, TableSource,
};
