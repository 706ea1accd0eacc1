//! A table's file: its properties, and the bytes of its filter.

use std::ffi::c_void;
use std::path::Path;

use crate::filter::aligned::AlignedBytes;
use crate::format::sidecar::Binding;
use crate::rocks::sys::{Bytes, Text, shield};
use crate::rocks::tables::cache_charge::BlockCache;
use crate::stats::Unusable;

/// RocksDB follows each block with a compression type and a checksum.
const BLOCK_TRAILER_LEN: usize = 5;

/// Mirrors `FilterForm` in table_file.h.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[expect(dead_code, reason = "the adapter makes these values")]
pub(crate) enum FilterForm {
    None,
    Whole,
    Partitioned,
    Obsolete,
    /// Stored under the name of some other filter policy.
    Foreign,
}

/// Mirrors `TableFacts` in table_file.cc.
#[repr(C)]
pub(crate) struct TableFacts<'a> {
    pub(crate) file_bytes: u64,
    pub(crate) entries: u64,
    pub(crate) range_deletions: u64,
    filter_entries: u64,
    pub(crate) filter_bytes: u64,
    pub(crate) family: Bytes<'a>,
    pub(crate) filter_name: Bytes<'a>,
    pub(crate) comparator: Bytes<'a>,
    pub(crate) prefix_extractor: Bytes<'a>,
    pub(crate) block_cache: Option<&'a BlockCache>,
    pub(crate) format_version: u32,
    /// The bytes of timestamp that end each key in the file.
    pub(crate) timestamp_size: u32,
    pub(crate) filter_form: FilterForm,
    pub(crate) whole_keys: bool,
    pub(crate) prefixes: bool,
    pub(crate) checksummed: bool,
    /// Whether the user asked for this table's filter to be kept in the block cache.
    pub(crate) filter_in_cache: bool,
}

impl TableFacts<'_> {
    pub(crate) fn point_entries(&self) -> u64 {
        self.entries.saturating_sub(self.range_deletions)
    }

    /// The keys and prefixes in the filter. Old releases did not record them.
    pub(crate) fn filter_entries(&self) -> u64 {
        if self.filter_entries > 0 { self.filter_entries } else { self.point_entries() }
    }

    /// False for a table of range tombstones alone, which needs no filter.
    pub(crate) fn has_keys(&self) -> bool {
        // Old releases left range tombstones out of `entries`, so a filter is proof of keys too.
        self.entries != self.range_deletions || self.filter_form != FilterForm::None
    }

    pub(crate) fn check_filter_form(&self) -> Result<(), Unusable> {
        match self.filter_form {
            FilterForm::Whole | FilterForm::Partitioned => Ok(()),
            FilterForm::None => Err(Unusable::Missing),
            FilterForm::Obsolete => Err(Unusable::Obsolete),
            FilterForm::Foreign => {
                Err(Unusable::Unknown(format!("the policy {} wrote it", self.filter_name.text())))
            }
        }
    }
}

/// Where a block lies, known to be inside the file. Mirrors `BlockPlace` in table_file.cc.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct BlockPlace {
    pub(crate) offset: u64,
    pub(crate) len: u64,
}

/// A whole filter, or one partition.
pub(crate) struct FilterPart {
    /// No key in the partition is greater. Empty for a whole filter.
    pub(crate) last_key: Vec<u8>,
    pub(crate) place: BlockPlace,
}

type PartSink = extern "C" fn(*mut c_void, Bytes<'_>, BlockPlace);

unsafe extern "C" {
    fn sk_table_facts(file: &TableFile) -> TableFacts<'_>;
    fn sk_table_list_filter(
        file: &TableFile,
        sink: PartSink,
        list: *mut c_void,
        error: *mut c_void,
    ) -> bool;
    fn sk_table_read_block(
        file: &TableFile,
        place: BlockPlace,
        buffer: *mut u8,
        error: *mut c_void,
    ) -> bool;
    fn sk_table_scan(
        file: &TableFile,
        sink: extern "C" fn(*mut c_void, Bytes<'_>) -> bool,
        state: *mut c_void,
        error: *mut c_void,
    ) -> bool;
    fn sk_table_open(source: *const c_void, path: Bytes<'_>, error: *mut c_void) -> *mut TableFile;
    safe fn sk_table_id(file: &TableFile, id: &mut [u8; 16]) -> bool;
    safe fn sk_source_of(file: &TableFile) -> *mut c_void;
    fn sk_source_free(source: *mut c_void);
    fn sk_table_close(file: *mut TableFile);
}

/// The adapter's `TableFile`, which Rust sees only behind a pointer.
#[repr(C)]
pub(crate) struct TableFile([u8; 0]);

impl TableFile {
    pub(crate) fn facts(&self) -> TableFacts<'_> {
        // SAFETY: the facts borrow from the file, as their lifetime says.
        unsafe { sk_table_facts(self) }
    }

    /// `None` for a table that is too old to have a lasting identity.
    pub(crate) fn binding(&self) -> Option<Binding> {
        let (mut table_id, facts) = ([0; 16], self.facts());
        sk_table_id(self, &mut table_id).then_some(Binding {
            table_id,
            table_bytes: facts.file_bytes,
            entries: facts.entries,
            timestamp_size: facts.timestamp_size,
        })
    }

    /// The filter's blocks, in key order.
    pub(crate) fn filter_parts(&self) -> Result<Vec<FilterPart>, Unusable> {
        extern "C" fn push(list: *mut c_void, last_key: Bytes<'_>, place: BlockPlace) {
            // SAFETY: `list` is the vector below, which nothing else touches during the call.
            unsafe { &mut *list.cast::<Vec<FilterPart>>() }
                .push(FilterPart { last_key: last_key.get().to_vec(), place });
        }
        self.facts().check_filter_form()?;
        let (mut parts, mut error) = (Vec::<FilterPart>::new(), Text::default());
        // SAFETY: `push` expects this list, and both pointers outlive the call.
        if !unsafe { sk_table_list_filter(self, push, (&raw mut parts).cast(), error.place()) } {
            return Err(failure(&error));
        }
        if parts.is_empty() {
            Err(Unusable::Damaged("it lists no partitions".to_owned()))
        } else {
            Ok(parts)
        }
    }

    /// Reads a block into aligned memory, and checks the table's checksum of it.
    pub(crate) fn read_block(&self, place: BlockPlace) -> Result<AlignedBytes, Unusable> {
        let mut block = AlignedBytes::zeroed(place.len as usize + BLOCK_TRAILER_LEN);
        let mut error = Text::default();
        // SAFETY: the buffer has room for the block and its trailer.
        if !unsafe { sk_table_read_block(self, place, block.as_mut_ptr(), error.place()) } {
            return Err(failure(&error));
        }
        block.truncate(place.len as usize);
        Ok(block)
    }

    /// Gives `visit` the key of every point entry, without its timestamp, for as long as it returns
    /// true. Succeeds only if it saw as many as the table's properties promise.
    pub(crate) fn scan<F: FnMut(&[u8]) -> bool>(&self, visit: F) -> Result<(), Unusable> {
        extern "C" fn step<F: FnMut(&[u8]) -> bool>(state: *mut c_void, key: Bytes<'_>) -> bool {
            // SAFETY: `state` is the pair below, which nothing else touches during the call.
            let (visit, seen) = unsafe { &mut *state.cast::<(F, u64)>() };
            *seen += 1;
            shield(false, || visit(key.get()))
        }
        let (mut state, mut error) = ((visit, 0u64), Text::default());
        // SAFETY: `step` expects this state, and both pointers outlive the call.
        if !unsafe { sk_table_scan(self, step::<F>, (&raw mut state).cast(), error.place()) } {
            return Err(failure(&error));
        }
        match (state.1, self.facts().point_entries()) {
            (seen, promised) if seen == promised => Ok(()),
            (seen, promised) => Err(Unusable::Damaged(format!(
                "it has {seen} entries where its properties say {promised}"
            ))),
        }
    }
}

/// Sorts the text of a RocksDB status into damage, which lasts, and trouble, which may pass.
pub(crate) fn classify_failure(status: String) -> Unusable {
    match status.strip_prefix("Corruption: ") {
        Some(cause) => Unusable::Damaged(cause.to_owned()),
        None => Unusable::Unreadable(status),
    }
}

fn failure(error: &Text) -> Unusable {
    classify_failure(error.bytes().text())
}

/// A table file that was opened for us, and that we must close.
pub(crate) struct OpenTableFile(std::ptr::NonNull<TableFile>);

impl OpenTableFile {
    /// Opens a table outside any database.
    pub(crate) fn at(path: &Path) -> Result<Self, Unusable> {
        // SAFETY: the adapter returns a new file or an error.
        unsafe { Self::new(|error| sk_table_open(std::ptr::null(), Bytes::of_path(path), error)) }
    }

    /// # Safety
    /// `open` must return a file that the caller owns, or null with a message in its argument.
    pub(crate) unsafe fn new(
        open: impl FnOnce(*mut c_void) -> *mut TableFile,
    ) -> Result<Self, Unusable> {
        let mut error = Text::default();
        std::ptr::NonNull::new(open(error.place())).map(Self).ok_or_else(|| failure(&error))
    }
}

impl std::ops::Deref for OpenTableFile {
    type Target = TableFile;

    fn deref(&self) -> &TableFile {
        // SAFETY: the file is ours until `drop`.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for OpenTableFile {
    fn drop(&mut self) {
        // SAFETY: the file is ours alone.
        unsafe { sk_table_close(self.0.as_ptr()) }
    }
}

/// Opens a table again, through its database's file system. It must not outlive the database.
pub(crate) struct TableSource {
    source: *mut c_void,
    identity: (u64, Option<Binding>),
}

// SAFETY: the source is only read, and RocksDB's file systems and caches are thread-safe.
unsafe impl Send for TableSource {}
// SAFETY: as above.
unsafe impl Sync for TableSource {}

impl TableSource {
    pub(crate) fn of(file: &TableFile) -> Self {
        Self { source: sk_source_of(file), identity: (file.facts().file_bytes, file.binding()) }
    }

    pub(crate) fn open(&self, path: &Path) -> Result<OpenTableFile, Unusable> {
        // SAFETY: the source is alive, and the adapter returns a new file or an error.
        let file = unsafe {
            OpenTableFile::new(|error| sk_table_open(self.source, Bytes::of_path(path), error))
        }?;
        if (file.facts().file_bytes, file.binding()) == self.identity {
            Ok(file)
        } else {
            Err(Unusable::Unreadable("another table has taken its name".to_owned()))
        }
    }
}

impl Drop for TableSource {
    fn drop(&mut self) {
        // SAFETY: the source is ours alone.
        unsafe { sk_source_free(self.source) }
    }
}
