//! The types that cross between Rust and C++.

use std::ffi::{OsStr, c_int};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Types that this side sees only behind a pointer. Each has the same name in `bridge.h`.
macro_rules! opaque {
    ($($name:ident),* $(,)?) => {$(
        #[repr(C)]
        pub(crate) struct $name([u8; 0]);
    )*};
}

// RocksDB's.
opaque!(
    ColumnFamilyData,
    ColumnFamilyHandle,
    ColumnFamilyOptions,
    Comparator,
    FilterBitsReader,
    Options,
    SliceTransform,
);
// The adapter's.
opaque!(
    SharedCache,
    CacheCharge,
    HeldVersion,
    KeyScan,
    Layer,
    SharedExtractor,
    TableFile,
    TableSource
);
// Those of the folders above, which the adapter only holds.
opaque!(Installation, Keepsake, MemtableFilter);

/// Borrowed bytes. Where C++ makes one, the declaration that receives it states the lifetime.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Bytes<'a> {
    data: *const u8,
    len: usize,
    borrowed: PhantomData<&'a [u8]>,
}

impl<'a> Bytes<'a> {
    #[inline]
    pub(crate) fn of(bytes: &'a [u8]) -> Self {
        Self { data: bytes.as_ptr(), len: bytes.len(), borrowed: PhantomData }
    }

    pub(crate) fn of_path(path: &'a Path) -> Self {
        Self::of(path.as_os_str().as_bytes())
    }

    #[inline]
    pub(crate) fn get(self) -> &'a [u8] {
        // SAFETY: both `of` and the adapter make these only from bytes that live for 'a.
        unsafe { items(self.data, self.len) }
    }

    pub(crate) fn path(self) -> &'a Path {
        Path::new(OsStr::from_bytes(self.get()))
    }

    pub(crate) fn text(self) -> String {
        String::from_utf8_lossy(self.get()).into_owned()
    }
}

impl AsRef<[u8]> for Bytes<'_> {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self.get()
    }
}

/// An array from C++, where an empty one may have a null pointer.
///
/// # Safety
/// Unless `count` is zero, `first` must point to that many items that live for 'a.
#[inline]
pub(crate) unsafe fn items<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: the caller vouches for the items.
    if count == 0 { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}

/// A place for C++ to leave a string, such as an error.
#[derive(Default)]
pub(crate) struct Text(Vec<u8>);

impl Text {
    pub(crate) fn bytes(&self) -> Bytes<'_> {
        Bytes::of(&self.0)
    }
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_text_set(text: &mut Text, bytes: Bytes<'_>) {
    text.0 = bytes.get().to_vec();
}

#[derive(Default)]
#[repr(C)]
pub(crate) struct FileFacts {
    pub(crate) exists: bool,
    pub(crate) len: u64,
    /// In seconds since 1970, or 0.
    pub(crate) modified: u64,
}

/// What a table's filter says of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) enum Answer {
    /// No filter could be asked, so the table must be read.
    Unknown,
    Absent,
    Maybe,
    /// The filter said no, and an audit wants the table read all the same.
    Audit,
}

impl Answer {
    #[inline]
    pub(crate) fn from_probe(passed: bool) -> Self {
        if passed { Self::Maybe } else { Self::Absent }
    }
}

/// Where a table's filter is.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
pub(crate) enum Placement {
    Nowhere,
    /// In memory, or will be when there is room.
    Resident,
    /// RocksDB loads and evicts it, as it would its own.
    BlockCache,
}

/// The kinds of read that the gate counts apart.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) enum ReadKind {
    Get,
    MultiGet,
    Entity,
    MergeOperands,
    MayExist,
    Transaction,
    PrefixSeek,
    RangeSeek,
}

/// A read that the gate has answered, as RocksDB's statistics tell them apart.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) enum Answered {
    Key,
    KeyOfBatch,
    /// The first key of a batch of which RocksDB sees none.
    WholeBatch,
    Seek,
}

/// What the layer is to do with a new iterator.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) enum IteratorPlan {
    /// The gate could answer none of its seeks.
    LeaveAlone,
    Watch,
    /// Watch it, and have RocksDB make its own only when a seek passes.
    Defer,
}

/// A call that positions an iterator.
#[repr(C)]
pub(crate) struct Seek<'a> {
    /// Null for a seek to the first key or the last.
    pub(crate) target: Option<&'a Bytes<'a>>,
    pub(crate) lower_bound: Option<&'a Bytes<'a>>,
    pub(crate) upper_bound: Option<&'a Bytes<'a>>,
    pub(crate) backward: bool,
    pub(crate) prefix_same_as_start: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
#[expect(dead_code, reason = "the adapter makes these values")]
pub(crate) enum FilterForm {
    None,
    Whole,
    Partitioned,
    Obsolete,
    /// Stored under the name of some other filter policy.
    Foreign,
}

/// What tells one table from another that has had its name. A part that is not known is zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct TableIdentity {
    pub(crate) file_bytes: u64,
    /// A MANIFEST has recorded this since RocksDB 7.3.
    pub(crate) unique_id: [u64; 2],
    /// A hash of the table's properties, for tables that are too old for the id to differ.
    pub(crate) digest: u64,
}

/// A table's properties, and what its column family's options say about it.
#[repr(C)]
pub(crate) struct TableFacts<'a> {
    pub(crate) file_bytes: u64,
    pub(crate) data_bytes: u64,
    pub(crate) entries: u64,
    pub(crate) range_deletions: u64,
    /// Zero if the release that wrote the table did not record it.
    pub(crate) recorded_filter_entries: u64,
    pub(crate) filter_bytes: u64,
    pub(crate) family: Bytes<'a>,
    pub(crate) filter_name: Bytes<'a>,
    pub(crate) comparator: Bytes<'a>,
    pub(crate) prefix_extractor: Bytes<'a>,
    pub(crate) block_cache: Option<&'a SharedCache>,
    pub(crate) format_version: u32,
    /// The bytes of timestamp that end each key in the file.
    pub(crate) timestamp_size: u32,
    pub(crate) filter_form: FilterForm,
    pub(crate) whole_keys: bool,
    pub(crate) prefixes: bool,
    pub(crate) checksummed: bool,
    /// Whether the user asked for this table's filter to be kept in the block cache.
    pub(crate) filter_in_cache: bool,
    /// Whether the user asked for no filters in the last level.
    pub(crate) filters_for_hits: bool,
    /// Whether `SstFileWriter` wrote it.
    pub(crate) ingested: bool,
    /// Tables have had one since RocksDB 6.12.
    pub(crate) has_session_id: bool,
}

/// Where a block lies, known to be inside the file.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct BlockPlace {
    pub(crate) offset: u64,
    pub(crate) len: u64,
}

/// A table as the MANIFEST lists it.
#[repr(C)]
pub(crate) struct ListedTable<'a> {
    pub(crate) number: u64,
    pub(crate) identity: TableIdentity,
    pub(crate) smallest: Bytes<'a>,
    pub(crate) largest: Bytes<'a>,
    pub(crate) level: u32,
    pub(crate) path_id: u32,
}

/// One record of a MANIFEST.
#[repr(C)]
pub(crate) struct Edit<'a> {
    pub(crate) new_family: Bytes<'a>,
    pub(crate) comparator: Bytes<'a>,
    pub(crate) removed: *const u64,
    pub(crate) removed_count: usize,
    pub(crate) added: *const ListedTable<'a>,
    pub(crate) added_count: usize,
    pub(crate) family: u32,
    pub(crate) adds_family: bool,
    pub(crate) drops_family: bool,
    pub(crate) keeps_timestamps: bool,
}

/// What Skipstone must know of a column family's options.
#[repr(C)]
pub(crate) struct OptionFacts<'a> {
    pub(crate) table_format: Bytes<'a>,
    /// Empty unless the comparator may call different bytes equal.
    pub(crate) aliasing_comparator: Bytes<'a>,
    /// The size of the filters that our policy has taken the place of, or zero.
    pub(crate) replaced_bits_per_key: f64,
    pub(crate) block_based: bool,
    pub(crate) has_filter_policy: bool,
    pub(crate) has_merge_operator: bool,
    pub(crate) has_timestamps: bool,
    pub(crate) in_byte_order: bool,
    pub(crate) skip_list: bool,
}

/// What never changes about an open column family.
#[repr(C)]
pub(crate) struct FamilyFacts<'a> {
    pub(crate) name: Bytes<'a>,
    /// What the table shim knows the column family by.
    pub(crate) id: usize,
    pub(crate) options: &'a ColumnFamilyOptions,
    pub(crate) comparator: &'a Comparator,
    pub(crate) has_statistics: bool,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct VersionFacts {
    pub(crate) number: u64,
    /// Stays the same while only the memtables change.
    pub(crate) tables_number: u64,
    pub(crate) levels: c_int,
}
