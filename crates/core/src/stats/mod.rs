//! What the filters have saved, and where they cannot help.

pub mod counters;
mod display;
mod prometheus;

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::filter::layout::Layout;
use crate::format::trailer::FormatError;

/// A report on every filter since the database was opened. It prints as a table.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Stats {
    /// The sum over all column families.
    pub total: Counts,
    /// Each column family that has or had a table, by name.
    pub column_families: Vec<ColumnFamilyStats>,
    /// Present for a database that has a gate.
    pub gate: Option<GateStats>,
    /// Each column family's share of the gate's counts of reads. Those of dropped column families are
    /// under the empty name. `mismatches` and `memory_bytes` are only in the total.
    pub gate_by_column_family: BTreeMap<String, GateStats>,
    /// Present if `Config::backfill` is on.
    pub backfill: Option<BackfillStats>,
    /// The memory limit in bytes, if there is one. Other databases may share it.
    pub memory_limit: Option<u64>,
    /// Reasons, in plain words, why filters are not doing their job.
    pub warnings: Vec<String>,
}

impl Stats {
    /// Every open table.
    pub fn tables(&self) -> impl Iterator<Item = &TableStats> {
        self.column_families
            .iter()
            .flat_map(|family| &family.levels)
            .flat_map(|level| &level.tables)
    }
}

/// One column family's share of [`Stats`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ColumnFamilyStats {
    /// Empty for ingested tables whose column family is not known.
    pub name: String,
    /// The sum over its levels.
    pub counts: Counts,
    /// Its levels, from the top.
    pub levels: Vec<LevelStats>,
}

/// One level's share of [`Stats`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct LevelStats {
    /// `None` for tables whose level RocksDB did not give.
    pub level: Option<u32>,
    /// The sum over its tables, with the lookups of those that have since closed.
    pub counts: Counts,
    /// Its open tables.
    pub tables: Vec<TableStats>,
}

/// One table's share of [`Stats`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct TableStats {
    /// The table's file.
    pub file: PathBuf,
    /// Its lookups and its filter's size.
    pub counts: Counts,
    /// The filter in memory. `None` if there is none, or if it is left to the block cache.
    pub kind: Option<FilterKind>,
    /// Whether RocksDB loads and evicts this filter, because the block cache had no room to pin it.
    pub left_to_block_cache: bool,
    /// Whether the filter is left on disk or to the block cache until lookups of absent keys reach the
    /// table. Its size is not known, and is given as zero, until the table has been opened.
    pub cold: bool,
    /// Whether the filter comes from a sidecar.
    pub from_sidecar: bool,
    /// Why its sidecar is ignored, or why the background backfill could not build one.
    pub sidecar_problem: Option<String>,
    /// Why a filter in the table, or part of one, answers "maybe" to everything. Under `+stock`, the table's
    /// other filter may still be serving lookups.
    pub unusable: Option<Unusable>,
}

/// Lookups and sizes, for one table or summed over many. One `get` may ask several tables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Times that a filter answered for a key.
    pub probes: u64,
    /// Probes that said no, so that the table was not read.
    pub reads_skipped: u64,
    /// Probes that said maybe, for a key that the table then did not yield.
    pub false_positives: u64,
    /// Lookups that read a table because no filter could answer.
    pub unfiltered_reads: u64,
    /// Times that a filter answered for a prefix seek.
    pub prefix_seeks: u64,
    /// Prefix seeks that skipped the table.
    pub prefix_seeks_skipped: u64,
    /// Times that a range filter answered for a seek.
    pub range_seeks: u64,
    /// Those that skipped the table.
    pub range_seeks_skipped: u64,
    /// Open tables.
    pub tables: u64,
    /// Open tables with a filter that is missing or cannot be used.
    pub unusable_tables: u64,
    /// Those of them that do without on purpose: by the setting `none`, by `optimize_filters_for_hits`,
    /// or to keep within a memory limit.
    pub unfiltered_by_choice: u64,
    /// The size of their filters on disk.
    pub filter_bytes: u64,
    /// The size of their range filters on disk, which is not part of that.
    pub range_filter_bytes: u64,
    /// The size of the filters of both kinds that Skipstone holds in memory.
    pub memory_bytes: u64,
    /// How much smaller a memory limit has made those filters than they are at full size.
    pub shed_bytes: u64,
    /// Set where the engine does not tell a filter whether a key was then found.
    #[doc(hidden)]
    pub outcomes_unknown: bool,
}

impl Counts {
    /// The share of absent keys that passed: false positives over false positives and true
    /// negatives. `None` before any absent key was probed, and on SlateDB.
    pub fn fp_rate(&self) -> Option<f64> {
        let absent = self.false_positives + self.reads_skipped;
        (absent > 0 && !self.outcomes_unknown).then(|| self.false_positives as f64 / absent as f64)
    }

    /// The tables whose lack of a usable filter is a fault.
    #[doc(hidden)]
    pub fn tables_to_mend(&self) -> u64 {
        self.unusable_tables.saturating_sub(self.unfiltered_by_choice)
    }

    #[doc(hidden)]
    pub fn add(&mut self, other: &Self) {
        self.probes += other.probes;
        self.reads_skipped += other.reads_skipped;
        self.false_positives += other.false_positives;
        self.unfiltered_reads += other.unfiltered_reads;
        self.prefix_seeks += other.prefix_seeks;
        self.prefix_seeks_skipped += other.prefix_seeks_skipped;
        self.range_seeks += other.range_seeks;
        self.range_seeks_skipped += other.range_seeks_skipped;
        self.range_filter_bytes += other.range_filter_bytes;
        self.tables += other.tables;
        self.unusable_tables += other.unusable_tables;
        self.unfiltered_by_choice += other.unfiltered_by_choice;
        self.filter_bytes += other.filter_bytes;
        self.memory_bytes += other.memory_bytes;
        self.shed_bytes += other.shed_bytes;
    }
}

/// What the gate did with the keys and prefixes that it was asked about. Each is counted once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GateStats {
    /// Whether the gate is switched on.
    pub enabled: bool,
    /// Keys that every filter ruled out.
    pub rejected: u64,
    /// Keys that some filter let through, or that followed so many hits that the gate did not check them.
    pub passed: u64,
    /// Of the keys that were passed unchecked, those that were not found. Each makes the gate check again.
    pub unchecked_misses: u64,
    /// Keys that went to RocksDB because the gate could not be sure.
    pub stood_aside: StoodAside,
    /// Rejected keys that were checked against RocksDB.
    pub audited: u64,
    /// Audited keys that RocksDB had.
    pub mismatches: u64,
    /// Memory beyond the tables' filters: the memtables' filters, key ranges, counters, and the false
    /// positives that are remembered.
    pub memory_bytes: u64,
    /// The same keys and prefixes, by the kind of read.
    pub reads: GateReads,
    /// Scans that the gate could not serve: iterators that are tailing or whose options keep them
    /// to no prefix or filtered range, and other iterators' seeks that keep to neither.
    pub ungated_scans: u64,
    /// The calls that never pass the gate, and so are in no count here. The tables' filters still apply.
    pub ungated_calls: &'static [&'static str],
}

/// What the gate did with each kind of read, whether or not it was made through a snapshot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GateReads {
    /// Lookups of one key.
    pub get: ReadCounts,
    /// Keys looked up in batches.
    pub multi_get: ReadCounts,
    /// Lookups of entities, singly or in batches.
    pub entity: ReadCounts,
    /// Lookups of a key's merge operands.
    pub merge_operands: ReadCounts,
    /// `key_may_exist`, `keys_may_exist`, `prefix_may_exist` and `range_may_exist`.
    pub may_exist: ReadCounts,
    /// Lookups that a transaction or an indexed write batch could not answer from its own writes.
    pub transaction: ReadCounts,
    /// Seeks that keep to one prefix.
    pub prefix_seek: ReadCounts,
    /// Seeks that have a bound ahead of them, in a column family with range filters.
    pub range_seek: ReadCounts,
}

impl GateReads {
    /// Each kind, under the name of its field.
    fn by_name(&self) -> [(&'static str, ReadCounts); 8] {
        [
            ("get", self.get),
            ("multi_get", self.multi_get),
            ("entity", self.entity),
            ("merge_operands", self.merge_operands),
            ("may_exist", self.may_exist),
            ("transaction", self.transaction),
            ("prefix_seek", self.prefix_seek),
            ("range_seek", self.range_seek),
        ]
    }
}

/// What the gate did with one kind of read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ReadCounts {
    /// Those that every filter ruled out.
    pub rejected: u64,
    /// Those that some filter let through.
    pub passed: u64,
    /// Those that went to RocksDB because the gate could not be sure.
    pub stood_aside: u64,
}

/// Keys that the gate left to RocksDB, by reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoodAside {
    /// The gate was switched off.
    pub switched_off: u64,
    /// The memtables or tables had just changed, and the gate had not yet caught up.
    pub catching_up: u64,
    /// The column family is not gated. Its setting is `off`, or else [`Stats::warnings`] says why.
    pub ungated_column_family: u64,
    /// A table whose range holds the key, or a memtable, has no filter in memory that can answer.
    pub unfiltered_table: u64,
    /// The seek was on an iterator that is older than the present memtables and tables.
    pub older_iterator: u64,
}

impl StoodAside {
    /// The sum over all reasons.
    pub fn total(&self) -> u64 {
        self.switched_off
            + self.catching_up
            + self.ungated_column_family
            + self.unfiltered_table
            + self.older_iterator
    }
}

/// The progress of the background backfill.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BackfillStats {
    /// Tables that are known to need a sidecar, the one being read included.
    pub waiting: u64,
    /// Sidecars built.
    pub built: u64,
    /// Attempts that failed. [`TableStats::sidecar_problem`] says why, and each is made again later.
    pub failed: u64,
    /// The bytes of tables read.
    pub bytes_read: u64,
}

/// What a filter block is, checked from its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FilterKind {
    /// One of Skipstone's layouts.
    Skipstone(Layout),
    /// RocksDB's Bloom filter, from `format_version` 5 on.
    RocksDbBloom,
    /// RocksDB's Ribbon filter.
    RocksDbRibbon,
    /// RocksDB's Bloom filter before `format_version` 5.
    RocksDbLegacyBloom,
}

/// Why a table's filter answers "maybe" to everything.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unusable {
    /// The table was written without a filter.
    #[error("it has no filter")]
    Missing,
    /// A checksum failed, or the block contradicts itself.
    #[error("its filter is damaged: {0}")]
    Damaged(String),
    /// The block is intact, but this release cannot read it.
    #[error("its filter is not one that this release knows: {0}")]
    Unknown(String),
    /// Reading the block failed.
    #[error("its filter could not be read: {0}")]
    Unreadable(String),
    /// The filter is of the block-based kind that RocksDB stopped reading in version 7.
    #[error("its filter is of RocksDB's obsolete block-based kind")]
    Obsolete,
    /// The comparator may call different bytes equal, and nobody has vouched for it.
    #[error("its comparator may call different bytes equal; see Config::assume_bytewise_equality")]
    Comparator,
    /// An audit found a key in the table that its filter had ruled out.
    #[error("an audit found a key that its filter had ruled out")]
    Contradicted,
    /// The filter was dropped to keep within a memory limit or a block cache. It returns when there is room.
    #[error("there is no room in memory for its filter")]
    NoRoom,
}

impl Unusable {
    /// Whether something is wrong with the bytes or the disk.
    #[doc(hidden)]
    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Damaged(_) | Self::Unreadable(_))
    }

    /// The cause alone, for a failure of something other than a table's filter.
    #[doc(hidden)]
    pub fn cause(&self) -> String {
        match self {
            Self::Damaged(cause) | Self::Unknown(cause) | Self::Unreadable(cause) => cause.clone(),
            _ => self.to_string(),
        }
    }
}

impl From<std::io::Error> for Unusable {
    fn from(error: std::io::Error) -> Self {
        Self::Unreadable(error.to_string())
    }
}

impl From<FormatError> for Unusable {
    fn from(error: FormatError) -> Self {
        match error {
            FormatError::Unknown { .. } => Self::Unknown(error.to_string()),
            _ => Self::Damaged(error.to_string()),
        }
    }
}
