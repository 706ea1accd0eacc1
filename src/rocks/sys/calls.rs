//! The adapter's functions. None lets an exception out: those that can fail give the cause in
//! `error`, and return false or null.
//!
//! A function that takes over an `Installation` or a `Keepsake` gives it back through a hook.

use std::ffi::{c_int, c_void};

use super::types::*;

#[expect(improper_ctypes, reason = "C++ only hands a `Text` back to Rust")]
unsafe extern "C" {
    // layout.cc
    pub(crate) fn sk_rocksdb_versions(headers: &mut Text, library: &mut Text);
    /// Empty if the library's classes are as the headers say. The versions must be the same.
    pub(crate) fn sk_layout_flaw(flaw: &mut Text);

    // options.cc
    pub(crate) fn sk_family_options(options: *mut Options) -> *mut ColumnFamilyOptions;
    pub(crate) fn sk_max_open_files(options: *const Options) -> c_int;
    pub(crate) fn sk_option_facts(options: &ColumnFamilyOptions) -> OptionFacts<'_>;
    /// Holds `keepsake` for as long as any column family that is made with `options` lives.
    pub(crate) fn sk_keep_with_family(options: *mut ColumnFamilyOptions, keepsake: *mut Keepsake);
    /// Gives `sink` each folder that the options name for tables.
    pub(crate) fn sk_table_folders(
        options: *const Options,
        sink: extern "C" fn(*mut c_void, Bytes<'_>),
        list: *mut c_void,
    );
    pub(crate) fn sk_change_options(
        options: *mut Options,
        changes: Bytes<'_>,
        error: &mut Text,
    ) -> bool;
    /// Gives `sink` each column family's name, and fills in the options that it returns. With `whole`
    /// it fails where they name an object of the application's, which is otherwise left out.
    pub(crate) fn sk_load_saved_options(
        folder: Bytes<'_>,
        whole: bool,
        sink: extern "C" fn(*mut c_void, Bytes<'_>) -> *mut Options,
        list: *mut c_void,
        error: &mut Text,
    ) -> bool;

    // table_factory.cc, memtable.cc and listener.cc
    /// The table format must be block-based.
    pub(crate) fn sk_filter_tables(
        options: *mut ColumnFamilyOptions,
        installation: *const Installation,
        bits_per_key: f64,
    );
    /// Takes out any table factory or policy of ours.
    pub(crate) fn sk_unfilter_tables(options: *mut ColumnFamilyOptions);
    /// The memtable must be a skip list.
    pub(crate) fn sk_filter_memtables(options: *mut ColumnFamilyOptions, layer: &Layer);
    pub(crate) fn sk_listen(options: *mut Options, installation: *const Installation, gated: bool);

    // layer.cc
    /// The layer belongs to `options`, and then to the one database that is opened with them.
    pub(crate) fn sk_layer_new(
        options: *mut Options,
        installation: *const Installation,
    ) -> *mut Layer;
    /// Sends the reads of the database that `handle` belongs to through the layer.
    pub(crate) fn sk_layer_cover(layer: *mut Layer, handle: &ColumnFamilyHandle);

    // family.cc
    pub(crate) fn sk_family_of(handle: &ColumnFamilyHandle) -> &ColumnFamilyData;
    pub(crate) fn sk_family_facts(family: &ColumnFamilyData) -> FamilyFacts<'_>;
    /// Keeps the column family alive, and returns the database to give to the calls below.
    pub(crate) fn sk_family_retain(handle: &ColumnFamilyHandle) -> *mut c_void;
    pub(crate) fn sk_family_release(db: *mut c_void, family: *mut ColumnFamilyData);
    /// RocksDB raises this, holding its mutex, before any reader or writer can use a new version.
    pub(crate) fn sk_live_version_number(family: &ColumnFamilyData) -> u64;
    pub(crate) fn sk_version_hold(
        db: *mut c_void,
        family: *mut ColumnFamilyData,
    ) -> *mut HeldVersion;
    pub(crate) fn sk_version_facts(held: &HeldVersion) -> VersionFacts;
    /// Gives `sink` the filter of each memtable that has one, and returns how many memtables there are.
    pub(crate) fn sk_version_memtables(
        held: &HeldVersion,
        sink: extern "C" fn(*mut c_void, *const MemtableFilter),
        list: *mut c_void,
    ) -> usize;
    /// False only if the live version has this number, and no memtable of it has a key from `first`
    /// up to those that start with `last`, in bytewise order.
    pub(crate) fn sk_memtables_meet(
        db: *mut c_void,
        family: &ColumnFamilyData,
        number: u64,
        first: Bytes<'_>,
        last: Bytes<'_>,
    ) -> bool;
    pub(crate) fn sk_count_answered(family: &ColumnFamilyData, what: Answered, tables_skipped: u64);
    /// Null if the column family has no prefix extractor.
    pub(crate) fn sk_version_extractor(held: &HeldVersion) -> *mut SharedExtractor;
    pub(crate) fn sk_version_table_count(held: &HeldVersion, level: c_int) -> usize;
    pub(crate) fn sk_version_table_numbers(held: &HeldVersion, level: c_int, numbers: *mut u64);
    pub(crate) fn sk_version_table(
        held: &HeldVersion,
        level: c_int,
        index: usize,
    ) -> ListedTable<'_>;
    pub(crate) fn sk_version_table_path(
        held: &HeldVersion,
        table: &ListedTable<'_>,
        path: &mut Text,
    );
    pub(crate) fn sk_version_source(held: &HeldVersion) -> *mut TableSource;
    pub(crate) fn sk_version_release(held: *mut HeldVersion);

    // foreign.cc
    #[cfg_attr(not(feature = "keys"), allow(dead_code, reason = "only key jobs and the tool ask"))]
    pub(crate) fn sk_open_file_limit() -> usize;
    /// Gives `sink` every entry of a read-only database's column family, in no order, while it returns
    /// true: the key, its sequence number, and whether it is no tombstone. Fails at a range deletion.
    #[cfg_attr(not(feature = "keys"), allow(dead_code, reason = "only key jobs list keys"))]
    pub(crate) fn sk_walk_entries(
        family: &ColumnFamilyHandle,
        sink: extern "C" fn(*mut c_void, Bytes<'_>, u64, bool) -> bool,
        state: *mut c_void,
        error: &mut Text,
    ) -> bool;

    // manifest.cc
    /// Sets `cut_short` if the MANIFEST ends inside a record, which is then left out.
    pub(crate) fn sk_replay_manifest(
        folder: Bytes<'_>,
        sink: extern "C" fn(*mut c_void, &Edit<'_>),
        state: *mut c_void,
        cut_short: &mut bool,
        error: &mut Text,
    ) -> bool;

    // table_file.cc
    /// A null `source` stands for a table outside any open database.
    pub(crate) fn sk_table_open(
        source: Option<&TableSource>,
        path: Bytes<'_>,
        error: &mut Text,
    ) -> *mut TableFile;
    pub(crate) fn sk_table_close(file: *mut TableFile);
    pub(crate) fn sk_table_facts(file: &TableFile) -> TableFacts<'_>;
    pub(crate) fn sk_table_identity(file: &TableFile) -> TableIdentity;
    /// False for a table that is too old to have an id that lasts.
    pub(crate) fn sk_table_id(file: &TableFile, id: &mut [u8; 16]) -> bool;
    /// Gives `sink` each filter block in key order: one for a whole filter, or else every partition.
    pub(crate) fn sk_table_list_filter(
        file: &TableFile,
        sink: extern "C" fn(*mut c_void, Bytes<'_>, BlockPlace),
        list: *mut c_void,
        error: &mut Text,
    ) -> bool;
    pub(crate) fn sk_table_read_block(
        file: &TableFile,
        place: BlockPlace,
        buffer: *mut u8,
        error: &mut Text,
    ) -> bool;
    pub(crate) fn sk_source_of(file: &TableFile) -> *mut TableSource;
    pub(crate) fn sk_source_free(source: *mut TableSource);

    // files.cc
    pub(crate) fn sk_table_source(file: &TableFile) -> &TableSource;
    pub(crate) fn sk_files_are_local(source: &TableSource) -> bool;
    pub(crate) fn sk_file_facts(
        source: &TableSource,
        path: Bytes<'_>,
        facts: &mut FileFacts,
        error: &mut Text,
    ) -> bool;
    pub(crate) fn sk_file_read(
        source: &TableSource,
        path: Bytes<'_>,
        offset: u64,
        buffer: *mut u8,
        len: usize,
        error: &mut Text,
    ) -> bool;
    /// Makes `folder` if need be, writes and syncs `temporary`, and renames that.
    pub(crate) fn sk_file_write(
        source: &TableSource,
        folder: Bytes<'_>,
        temporary: Bytes<'_>,
        path: Bytes<'_>,
        contents: Bytes<'_>,
        error: &mut Text,
    ) -> bool;
    pub(crate) fn sk_file_remove(source: &TableSource, path: Bytes<'_>, error: &mut Text) -> bool;

    // scan.cc
    /// Opens the table with RocksDB's own reader. The scan does not borrow `file`.
    pub(crate) fn sk_scan_open(file: &TableFile, error: &mut Text) -> *mut KeyScan;
    /// Gives `sink` the next keys until it returns false, or there are no more and `ended` is set.
    pub(crate) fn sk_scan_advance(
        scan: *mut KeyScan,
        sink: extern "C" fn(*mut c_void, Bytes<'_>) -> bool,
        state: *mut c_void,
        ended: &mut bool,
        error: &mut Text,
    ) -> bool;
    pub(crate) fn sk_scan_close(scan: *mut KeyScan);

    // keys.cc
    pub(crate) fn sk_order_is_bytewise(comparator: &Comparator) -> bool;
    pub(crate) fn sk_order_reversed() -> &'static Comparator;
    /// Neither key has a timestamp.
    pub(crate) fn sk_order_compare(comparator: &Comparator, a: Bytes<'_>, b: Bytes<'_>) -> c_int;
    pub(crate) fn sk_extractor_get(shared: &SharedExtractor) -> &SliceTransform;
    pub(crate) fn sk_extractor_free(shared: *mut SharedExtractor);
    /// The name that a table records.
    pub(crate) fn sk_extractor_name(extractor: &SliceTransform, name: &mut Text);
    /// False for a key that has no prefix.
    pub(crate) fn sk_extractor_prefix<'a>(
        extractor: &'a SliceTransform,
        key: Bytes<'a>,
        prefix: &mut Bytes<'a>,
    ) -> bool;
    /// Whether every key that starts with `start` is known to have the prefix that it has.
    pub(crate) fn sk_extractor_is_settled(extractor: &SliceTransform, start: Bytes<'_>) -> bool;

    // stock_filter.cc
    pub(crate) fn sk_stock_filter_new(block: Bytes<'_>) -> *mut FilterBitsReader;
    pub(crate) fn sk_stock_filter_probe(reader: *mut FilterBitsReader, entry: Bytes<'_>) -> bool;
    pub(crate) fn sk_stock_filter_free(reader: *mut FilterBitsReader);
    pub(crate) fn sk_stock_bloom_rate(
        legacy: bool,
        keys: usize,
        bytes: usize,
        probes: c_int,
    ) -> f64;

    // cache_charge.cc
    pub(crate) fn sk_charge_new(cache: &SharedCache) -> *mut CacheCharge;
    pub(crate) fn sk_charge_cache_address(charge: *const CacheCharge) -> usize;
    pub(crate) fn sk_charge_cache_capacity(charge: *const CacheCharge) -> usize;
    /// False if the cache has a strict limit and no room.
    pub(crate) fn sk_charge_set(charge: *mut CacheCharge, bytes: usize) -> bool;
    pub(crate) fn sk_charge_free(charge: *mut CacheCharge);
}
