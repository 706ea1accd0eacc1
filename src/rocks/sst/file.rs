//! A table's file: its properties, and the bytes of its filter.

use std::ffi::c_void;
use std::path::Path;
use std::ptr::NonNull;

use super::files::Files;
use super::order::BYTEWISE_NAME;
use crate::filter::aligned::AlignedBytes;
use crate::format::sidecar::Binding;
use crate::rocks::sys::{self, BlockPlace, Bytes, TableFacts, TableIdentity, Text};
pub(crate) use crate::rocks::sys::{FilterForm, TableFile};
use crate::stats::Unusable;

/// RocksDB follows each block with a compression type and a checksum.
const BLOCK_TRAILER_LEN: usize = 5;

impl TableIdentity {
    /// Whether `found` may be the table that this stands for.
    pub(crate) fn admits(&self, found: &Self) -> bool {
        self.file_bytes == found.file_bytes
            && (self.unique_id == [0; 2] || self.unique_id == found.unique_id)
            && (self.digest == 0 || self.digest == found.digest)
    }
}

impl TableFacts<'_> {
    /// The most that there can be. RocksDB 5.15 to 5.18 left range deletions out of `entries`, and
    /// earlier releases counted them there and nowhere else. No table says which release wrote it.
    pub(crate) fn point_entries(&self) -> u64 {
        self.entries.saturating_sub(if self.has_session_id { self.range_deletions } else { 0 })
    }

    /// The fewest that there can be.
    pub(super) fn least_point_entries(&self) -> u64 {
        let may_be_uncounted = !self.has_session_id && self.range_deletions == 0;
        if may_be_uncounted { 0 } else { self.entries.saturating_sub(self.range_deletions) }
    }

    /// The keys and prefixes in the filter.
    pub(crate) fn filter_entries(&self) -> u64 {
        Some(self.recorded_filter_entries).filter(|&it| it > 0).unwrap_or(self.point_entries())
    }

    /// False for a table of range deletions alone, which needs no filter. Unlike the counts of
    /// entries, the size of the data has meant the same in every release.
    pub(crate) fn has_keys(&self) -> bool {
        self.data_bytes > 0 || (self.has_session_id && self.entries > self.range_deletions)
    }

    /// Whether a range filter can follow the order of its keys.
    pub(crate) fn is_in_byte_order(&self) -> bool {
        self.comparator.get() == BYTEWISE_NAME.as_bytes()
    }

    pub(crate) fn check_filter_form(&self) -> Result<(), Unusable> {
        match self.filter_form {
            // Some old releases gave such a table an empty filter, which is not damage.
            _ if !self.has_keys() => Err(Unusable::Missing),
            FilterForm::Whole | FilterForm::Partitioned => Ok(()),
            FilterForm::None => Err(Unusable::Missing),
            FilterForm::Obsolete => Err(Unusable::Obsolete),
            FilterForm::Foreign => {
                Err(Unusable::Unknown(format!("the policy {} wrote it", self.filter_name.text())))
            }
        }
    }
}

/// A whole filter, or one partition.
pub(crate) struct FilterPart {
    /// No key in the partition is greater. Empty for a whole filter.
    pub(crate) last_key: Vec<u8>,
    pub(crate) place: BlockPlace,
}

impl TableFile {
    pub(crate) fn facts(&self) -> TableFacts<'_> {
        // SAFETY: the facts borrow from the file, as their lifetime says.
        unsafe { sys::sk_table_facts(self) }
    }

    pub(crate) fn files(&self) -> Files<'_> {
        // SAFETY: the source is a part of the file.
        Files::of(unsafe { sys::sk_table_source(self) })
    }

    pub(crate) fn identity(&self) -> TableIdentity {
        // SAFETY: the file is alive.
        unsafe { sys::sk_table_identity(self) }
    }

    /// `None` for a table that is too old to have a lasting identity.
    pub(crate) fn binding(&self) -> Option<Binding> {
        let (mut table_id, facts) = ([0; 16], self.facts());
        // SAFETY: the file is alive.
        unsafe { sys::sk_table_id(self, &mut table_id) }.then_some(Binding {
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
        let mut parts = Vec::<FilterPart>::new();
        attempt(|error| {
            // SAFETY: `push` expects this list, which outlives the call.
            unsafe { sys::sk_table_list_filter(self, push, (&raw mut parts).cast(), error) }
                .then_some(())
        })?;
        if parts.is_empty() {
            Err(Unusable::Damaged("it lists no partitions".to_owned()))
        } else {
            Ok(parts)
        }
    }

    /// Reads a block into aligned memory, and checks the table's checksum of it.
    pub(crate) fn read_block(&self, place: BlockPlace) -> Result<AlignedBytes, Unusable> {
        let mut block = AlignedBytes::zeroed(place.len as usize + BLOCK_TRAILER_LEN);
        attempt(|error| {
            // SAFETY: the buffer has room for the block and its trailer.
            unsafe { sys::sk_table_read_block(self, place, block.as_mut_ptr(), error) }
                .then_some(())
        })?;
        block.truncate(place.len as usize);
        Ok(block)
    }
}

/// Sorts the text of a RocksDB status into damage, which lasts, and trouble, which may pass.
pub(crate) fn classify_failure(status: String) -> Unusable {
    match status.strip_prefix("Corruption: ") {
        Some(cause) => Unusable::Damaged(cause.to_owned()),
        None => Unusable::Unreadable(status),
    }
}

/// Makes a call that leaves its cause in `error` when it fails.
pub(super) fn attempt<T>(call: impl FnOnce(&mut Text) -> Option<T>) -> Result<T, Unusable> {
    let mut error = Text::default();
    call(&mut error).ok_or_else(|| classify_failure(error.bytes().text()))
}

/// A table file that was opened for us, and that we must close.
pub(crate) struct OpenTableFile(NonNull<TableFile>);

impl OpenTableFile {
    /// Opens a table outside any database.
    pub(crate) fn at(path: &Path) -> Result<Self, Unusable> {
        Self::through(None, path)
    }

    /// Opens a table, and makes sure that it is the one that `expected` stands for.
    pub(crate) fn expecting(
        expected: &TableIdentity,
        source: Option<&TableSource>,
        path: &Path,
    ) -> Result<Self, Unusable> {
        let file = Self::through(source, path)?;
        if expected.admits(&file.identity()) {
            Ok(file)
        } else {
            Err(Unusable::Unreadable("it is not the table that the MANIFEST names".to_owned()))
        }
    }

    fn through(source: Option<&TableSource>, path: &Path) -> Result<Self, Unusable> {
        // SAFETY: the source is alive, and the adapter returns a new file or an error.
        let open = |error: &mut Text| unsafe {
            let source = source.map(|source| source.0.as_ref());
            NonNull::new(sys::sk_table_open(source, Bytes::of_path(path), error))
        };
        attempt(open).map(Self)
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
        unsafe { sys::sk_table_close(self.0.as_ptr()) }
    }
}

/// What it takes to open a table through its database's file system, which must still be alive then.
pub(crate) struct TableSource(NonNull<sys::TableSource>);

// SAFETY: the source is only read, and RocksDB's file systems and caches are thread-safe.
unsafe impl Send for TableSource {}
// SAFETY: as above.
unsafe impl Sync for TableSource {}

impl TableSource {
    pub(crate) fn files(&self) -> Files<'_> {
        // SAFETY: the source is ours until `drop`.
        Files::of(unsafe { self.0.as_ref() })
    }

    pub(crate) fn of(file: &TableFile) -> Self {
        // SAFETY: the adapter makes a new one.
        unsafe { Self::own(sys::sk_source_of(file)) }
    }

    /// # Safety
    /// `source` must be one that the adapter has just made.
    pub(crate) unsafe fn own(source: *mut sys::TableSource) -> Self {
        // SAFETY: the adapter never gives a null one.
        Self(unsafe { NonNull::new_unchecked(source) })
    }
}

impl Drop for TableSource {
    fn drop(&mut self) {
        // SAFETY: the source is ours alone.
        unsafe { sys::sk_source_free(self.0.as_ptr()) }
    }
}
