//! The plain types that the engine shares with the adapter's C++. The adapter's build declares them for
//! C++ from this file, so each must be `repr(C)`.

/// What a table's filter says about a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Answer {
    /// No filter could be asked, so the table must be read.
    Unknown,
    Absent,
    Maybe,
    /// The filter ruled the key out, but the read is an audit, so the table must be read anyway.
    Audit,
    /// The filter was not asked, because this lookup is likely to find its key in the table.
    ExpectHit,
}

impl Answer {
    #[inline]
    pub fn from_probe(passed: bool) -> Self {
        if passed { Self::Maybe } else { Self::Absent }
    }
}

/// What the gate decided about the read that a thread is in. The host keeps it for the length of the read,
/// and gives it to the shim and the memtables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum GateDecision {
    /// The gate has not seen this read.
    NotChecked,
    /// The gate let the read through, and must not check or count it again.
    Passed,
    /// The same, but the gate did not check the read, because the thread's last reads all found their keys.
    ExpectHit,
    /// The read was let through because the gate is switched off, so the memtables' filters are not used either.
    GateDisabled,
    /// The gate ruled the key out. The read goes on with no filter, to check that answer.
    Audit,
}

/// Whether a table yielded the key that it was read for.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub enum Found {
    No,
    Yes,
    CannotTell,
}

/// Where a table's filter is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum Placement {
    Nowhere,
    /// In Skipstone's memory, now or when there is room.
    Resident,
    /// In the block cache, where RocksDB loads and evicts it as it would its own, whenever it is not in
    /// Skipstone's memory.
    BlockCache,
}

/// The kinds of read that the gate counts separately.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum ReadKind {
    Get,
    MultiGet,
    Entity,
    MergeOperands,
    MayExist,
    Transaction,
    PrefixSeek,
    RangeSeek,
}

/// A read that the gate has answered, in the kinds that RocksDB's statistics count separately.
#[derive(Clone, Copy)]
#[repr(C)]
pub enum Answered {
    Key,
    KeyOfBatch,
    /// The first key of a batch of which RocksDB sees no key.
    WholeBatch,
    Seek,
}

/// What the host is to do with a new iterator over a column family.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum IteratorPlan {
    /// Use RocksDB's iterator as it is, because the gate could answer none of its seeks.
    Unwrapped,
    /// Make RocksDB's iterator now, and send each seek through the gate.
    Eager,
    /// Send each seek through the gate, and make RocksDB's iterator only when one passes.
    Deferred,
}

/// The options of an iterator that decide whether it may skip a table.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct ScanMode {
    pub tailing: bool,
    pub async_io: bool,
    pub total_order_seek: bool,
    pub auto_prefix_mode: bool,
    pub prefix_same_as_start: bool,
    pub has_upper_bound: bool,
}

/// The wrappers that the host is to put round a new iterator over one table.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct TableIteratorPlan {
    /// Tell the shim which seeks are the user's own. With a gate, the gate's iterator does that.
    pub watch_seeks: bool,
    /// Ask the table's range filter before each forward seek.
    pub check_ranges: bool,
}

/// How a new table is to be built.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct BuildPlan {
    /// Build it with Skipstone's filter policy, and not with the user's policy or lack of one.
    pub our_policy: bool,
    /// Keep the prefix extractor from that policy's builder.
    pub without_extractor: bool,
    /// Write the extra filters as sidecars after the table, and not as extra blocks inside it.
    pub sidecars: bool,
    /// The most that the extra blocks are expected to take for each entry.
    pub extra_bytes_per_entry: f64,
}

/// The form of the filter inside a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub enum FilterForm {
    #[default]
    None,
    Whole,
    Partitioned,
    /// RocksDB's block-based filter, which it stopped reading in version 7.
    Obsolete,
    /// Stored under the name of an application's own filter policy.
    Foreign,
}

/// Tells a table from another that has had the same file name. A part that is not known is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct TableIdentity {
    pub file_bytes: u64,
    /// A MANIFEST has recorded this since RocksDB 7.3.
    pub unique_id: [u64; 2],
    /// A hash of the table's properties, for tables that are too old to have a unique id.
    pub digest: u64,
}

impl TableIdentity {
    /// Whether `found` agrees with every part of this identity that is known.
    pub fn admits(&self, found: &Self) -> bool {
        self.file_bytes == found.file_bytes
            && (self.unique_id == [0; 2] || self.unique_id == found.unique_id)
            && (self.digest == 0 || self.digest == found.digest)
    }
}

/// The place of a block in a table's file, without the block's trailer.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BlockLocation {
    pub offset: u64,
    pub len: u64,
}

/// The numbers and flags among a table's properties.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct TableSummary {
    pub identity: TableIdentity,
    pub data_bytes: u64,
    pub entries: u64,
    pub range_deletions: u64,
    /// Its tombstones, of keys and of ranges.
    pub deletions: u64,
    /// Zero if the release that wrote the table did not record it.
    pub recorded_filter_entries: u64,
    pub filter_bytes: u64,
    /// What `GetUniqueIdFromTableProperties` gives, or zeros for a table from before RocksDB 6.24.
    pub table_id: [u8; 16],
    pub format_version: u32,
    /// The bytes of timestamp that end each key in the file.
    pub timestamp_size: u32,
    pub filter_form: FilterForm,
    /// Whether the filter holds whole keys, and whether it holds prefixes.
    pub whole_keys: bool,
    pub prefixes: bool,
    pub checksummed: bool,
    /// Whether `SstFileWriter` wrote the table.
    pub ingested: bool,
    /// Tables have recorded a session id since RocksDB 6.12.
    pub has_session_id: bool,
    /// Tables have recorded their largest sequence number since RocksDB 9.7.
    pub has_largest_sequence: bool,
}

/// How much of Skipstone a column family gets.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub enum Service {
    /// It runs as stock RocksDB.
    None,
    /// Its tables get filters and the shim.
    Tables,
    /// Its memtables get filters too, so the gate can answer for it.
    TablesAndMemtables,
}

/// The kinds of line in a database's LOG.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum LogLevel {
    /// It is written at any `info_log_level`, and again whenever the LOG rolls over.
    Header,
    Info,
    Warning,
}
