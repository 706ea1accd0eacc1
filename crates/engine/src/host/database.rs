//! An open column family, and its memtables and tables at one instant.

use std::path::PathBuf;
use std::sync::Arc;

use skipstone_core::Error;

use super::keys::{Order, PrefixExtractor};
use super::shared_types::{Answered, LogLevel, TableIdentity};
use super::table_file::TableSource;
use crate::memtable::MemtableFilter;

/// What a read needs from the column family that it is in.
pub trait ColumnFamily {
    /// The same as [`FamilyInfo::address`].
    fn address(&self) -> usize;

    /// The number of the current SuperVersion. It rises before any reader or writer can use a new one.
    fn live_version(&self) -> u64;

    /// Adds a read that the gate has answered to the database's own statistics.
    fn record_answered(&self, read: Answered, tables_skipped: u64);
}

/// An open column family, which stays alive until this is dropped. It must be dropped before its database
/// closes, and must not be used by a thread that holds RocksDB's mutex.
pub trait Host: Send {
    fn family(&self) -> &dyn ColumnFamily;
    fn info(&self) -> FamilyInfo;
    fn is_dropped(&self) -> bool;
    fn current_version(&self) -> Box<dyn Version + '_>;
}

/// What never changes about an open column family.
pub struct FamilyInfo {
    pub name: String,
    /// Identifies the column family to reads.
    pub address: usize,
    /// Identifies it to the table shim, which is not told the address.
    pub id: usize,
    pub options: FamilyOptions,
    pub order: Order,
    /// Whether the database keeps statistics of its own.
    pub has_statistics: bool,
}

/// The options of a column family that decide whether filters can serve it.
#[derive(Clone, Default)]
pub struct FamilyOptions {
    /// The name of the table factory, if it is not RocksDB's block-based one.
    pub other_table_format: Option<String>,
    /// The name of the comparator, if it may call keys with different bytes equal.
    pub aliasing_comparator: Option<String>,
    /// The size of the filters that the options asked for before they got ours, or zero.
    pub replaced_bits_per_key: f64,
    pub has_timestamps: bool,
    /// Whether the memtable is anything but a skip list.
    pub other_memtable: bool,
}

impl FamilyOptions {
    /// Whether tables can have filters. `bytewise_equality` is the user's promise about the comparator.
    pub fn check(&self, bytewise_equality: bool) -> Result<(), Error> {
        match (self.other_table_format.clone(), self.aliasing_comparator.clone()) {
            (Some(name), _) => Err(Error::TableFormat { name }),
            (_, Some(name)) if !bytewise_equality => Err(Error::Comparator { name }),
            _ => Ok(()),
        }
    }

    pub fn why_ungated(&self) -> Option<&'static str> {
        match self {
            Self { other_memtable: true, .. } => Some("its memtable is not a skip list"),
            // RocksDB checks a read's timestamp against the history that it has kept.
            Self { has_timestamps: true, .. } => Some("its keys have timestamps"),
            _ => None,
        }
    }
}

/// A SuperVersion: the memtables and tables of a column family at one instant. They stay alive until this
/// is dropped. The set never changes, though the newest memtable goes on taking keys.
pub trait Version {
    /// Higher for each later version.
    fn number(&self) -> u64;

    /// The filter of every memtable, sealed ones too. `None` if some memtable has none.
    fn memtables(&self) -> Option<Vec<Arc<MemtableFilter>>>;

    /// Stays the same from one version to the next while only the memtables change.
    fn tables_number(&self) -> u64;

    /// The file numbers of each level's tables, in RocksDB's order.
    fn file_numbers(&self) -> Vec<Vec<u64>>;

    /// The table at this position in [`file_numbers`](Self::file_numbers).
    fn table(&self, level: usize, index: usize) -> VersionTable<'_>;

    fn table_source(&self) -> Arc<dyn TableSource>;

    /// The prefix extractor, if there is one that may be [used](PrefixExtractor::if_usable).
    fn extractor(&self) -> Option<PrefixExtractor>;
}

/// A table as a version lists it.
pub struct VersionTable<'a> {
    pub path: PathBuf,
    pub identity: TableIdentity,
    /// Its smallest and its largest user key.
    pub ends: [&'a [u8]; 2],
}

/// A database's LOG.
pub trait InfoLog: Send {
    fn write(&self, level: LogLevel, line: &str);

    /// How often the database writes its own statistics there. `None` if it never does.
    fn stats_period(&self) -> Option<std::time::Duration>;
}
