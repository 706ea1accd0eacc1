//! Opening tables, through a database's `Env` or outside any database.

use std::path::Path;
use std::sync::{Arc, LazyLock, Weak};

use skipstone_core::stats::Unusable;
use skipstone_engine::host::files::{FileSystem, LocalFiles};
use skipstone_engine::host::{self, BlockCache, Placeholders, TableOptions};

use super::block_cache::CachePlaceholders;
use super::file::{OpenTable, TableFile, table_failure};
use crate::ffi::{Bytes, Owned, Text, attempt, opaque};
use crate::options::Options;
use crate::options::keys::{SharedExtractor, usable_extractor};
use crate::versions::check_library;

opaque!(TableSource);

#[repr(C)]
struct SourceSummary<'a> {
    /// The address of the block cache, or zero.
    cache_id: usize,
    extractor: Option<&'a SharedExtractor>,
    cache_filters: bool,
    filters_for_hits: bool,
    has_policy: bool,
    /// Whether the file system is RocksDB's default one.
    local_files: bool,
}

unsafe extern "C" {
    /// These two need a source that has a block cache.
    fn sk_cache_is_strict(source: &TableSource) -> bool;
    fn sk_placeholders_new(source: &TableSource) -> Owned<CachePlaceholders>;
    /// It uses the `Env` of the options, or else the default one.
    pub(crate) safe fn sk_source_new(options: Option<&Options>) -> Owned<TableSource>;
    safe fn sk_source_summary(source: &TableSource) -> SourceSummary<'_>;
    safe fn sk_table_open(
        source: &TableSource,
        path: Bytes<'_>,
        error: &mut Text,
    ) -> Option<Owned<TableFile>>;
}

pub(crate) struct Source {
    this: Weak<Self>,
    raw: Arc<Owned<TableSource>>,
    options: TableOptions,
    local_files: bool,
}

/// Opens tables that belong to no open database.
///
/// # Panics
/// Unless [`check_library`] passes.
pub fn local_source() -> &'static dyn host::TableSource {
    static LOCAL: LazyLock<Arc<Source>> = LazyLock::new(|| {
        check_library().expect("the linked RocksDB cannot be used");
        Source::new(sk_source_new(None))
    });
    &**LOCAL
}

impl Source {
    pub(crate) fn new(raw: Owned<TableSource>) -> Arc<Self> {
        let SourceSummary {
            cache_id,
            extractor,
            cache_filters,
            filters_for_hits,
            has_policy,
            local_files,
        } = sk_source_summary(&raw);
        let extractor = usable_extractor(extractor, has_policy);
        let raw = Arc::new(raw);
        let block_cache = (cache_id != 0)
            .then(|| Arc::new(SourceCache { id: cache_id, source: raw.clone() }) as _);
        let options =
            TableOptions { block_cache, cache_filters, filters_for_hits, has_policy, extractor };
        Arc::new_cyclic(|this| Self { this: this.clone(), raw, options, local_files })
    }
}

impl host::TableSource for Source {
    fn open(&self, path: &Path) -> Result<Box<dyn host::TableFile>, Unusable> {
        let file = attempt(|error| sk_table_open(&self.raw, Bytes::of_path(path), error))
            .map_err(table_failure)?;
        let this = self.this.upgrade().expect("a source is always in an Arc");
        Ok(Box::new(OpenTable::new(file.expect("there was no error"), this)))
    }

    fn files(&self) -> &dyn FileSystem {
        if self.local_files { &LocalFiles } else { &**self.raw }
    }

    fn options(&self) -> &TableOptions {
        &self.options
    }
}

/// The block cache of a source that has one.
struct SourceCache {
    id: usize,
    source: Arc<Owned<TableSource>>,
}

impl BlockCache for SourceCache {
    fn id(&self) -> usize {
        self.id
    }

    fn has_strict_limit(&self) -> bool {
        debug_assert_ne!(self.id, 0);
        // SAFETY: this type is made only for a source that has a cache.
        unsafe { sk_cache_is_strict(&self.source) }
    }

    fn new_placeholders(&self) -> Box<dyn Placeholders> {
        debug_assert_ne!(self.id, 0);
        // SAFETY: this type is made only for a source that has a cache.
        Box::new(unsafe { sk_placeholders_new(&self.source) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exception_inside_the_adapter_comes_back_as_an_error() {
        // SAFETY: these are a pointer and a length, as `Bytes` is. Rust never reads them, and a C++ string
        // throws at such a length before it reads a byte.
        let endless: Bytes<'_> = unsafe { std::mem::transmute([c"".as_ptr().addr(), usize::MAX]) };
        let error = attempt(|error| sk_table_open(&sk_source_new(None), endless, error).is_some())
            .unwrap_err();
        assert!(error.contains("string"), "{error}");
    }
}
