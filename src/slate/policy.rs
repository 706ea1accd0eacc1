//! Two filter policies for SlateDB: Skipstone's, and a wrapper that keeps SlateDB's built-in
//! filters in use.

use std::sync::Arc;

use skipstone_core::filter::layout::Layout;
use skipstone_core::format::builder::FilterBuilder;
use skipstone_core::format::filter::Filter;
use skipstone_core::format::trailer::{FormatError, TRAILER_LEN};
use slatedb::{BloomFilterPolicy, FilterPolicy, PrefixExtractor, PrefixTarget, RowEntry};

use super::filter::{Block, Counted, FilterMetrics, Placeholder};

pub(super) const NAME: &str = "skipstone";

/// The policy for Skipstone's filters. They hold whole keys, or prefixes if there is an
/// `extractor`.
pub(super) struct SkipstonePolicy {
    name: String,
    /// `None` to read filters and write none.
    sizing: Option<(Layout, f64)>,
    extractor: Option<Arc<dyn PrefixExtractor>>,
    metrics: Arc<FilterMetrics>,
}

impl SkipstonePolicy {
    pub(super) fn new(
        sizing: Option<(Layout, f64)>,
        extractor: Option<Arc<dyn PrefixExtractor>>,
        metrics: Arc<FilterMetrics>,
    ) -> Self {
        let suffix = extractor.as_ref().map(|extractor| format!(":p={}", extractor.name()));
        Self { name: NAME.to_owned() + &suffix.unwrap_or_default(), sizing, extractor, metrics }
    }
}

impl FilterPolicy for SkipstonePolicy {
    fn name(&self) -> &str {
        &self.name
    }

    fn builder(&self) -> Box<dyn slatedb::FilterBuilder> {
        let Some((layout, bits_per_key)) = self.sizing else { return Box::new(Placeholder) };
        let (extractor, metrics) = (self.extractor.clone(), self.metrics.clone());
        Box::new(Builder { filter: FilterBuilder::sized(layout, bits_per_key), extractor, metrics })
    }

    fn decode(&self, data: &[u8]) -> Arc<dyn slatedb::Filter> {
        decode(data, &self.metrics, |data| {
            Ok(Block::ours(Filter::parse(data)?.into_owned(), self.extractor.clone()))
        })
    }

    fn estimate_size(&self, keys: usize) -> usize {
        self.sizing.map_or(Placeholder::BYTES.len(), |(_, bits)| {
            (keys as f64 * bits / 8.0) as usize + TRAILER_LEN
        })
    }

    fn supports_prefix_queries(&self) -> bool {
        self.extractor.is_some()
    }
}

/// Decodes a block with `parse`. SlateDB allows no error here, so a block that does not parse
/// becomes a filter that always answers "maybe".
pub(super) fn decode(
    data: &[u8],
    metrics: &Arc<FilterMetrics>,
    parse: impl FnOnce(&[u8]) -> Result<Block, FormatError>,
) -> Arc<dyn slatedb::Filter> {
    if data == Placeholder::BYTES {
        return Arc::new(Placeholder);
    }
    let block = parse(data).unwrap_or_else(|error| {
        tracing::warn!(%error, "a table's filter answers \"maybe\" to everything");
        Block::Unusable(data.into(), error)
    });
    Counted::share(block, metrics)
}

struct Builder {
    filter: FilterBuilder,
    extractor: Option<Arc<dyn PrefixExtractor>>,
    metrics: Arc<FilterMetrics>,
}

impl slatedb::FilterBuilder for Builder {
    fn add_entry(&mut self, entry: &RowEntry) {
        let Some(extractor) = &self.extractor else { return self.filter.add(&entry.key) };
        if let Some(len) = extractor.prefix_len(&PrefixTarget::Point(entry.key.clone())) {
            self.filter.add_prefix(&entry.key[..len]);
        }
    }

    fn build(&mut self) -> Arc<dyn slatedb::Filter> {
        Counted::share(Block::ours(self.filter.finish(), self.extractor.clone()), &self.metrics)
    }
}

/// SlateDB reads a filter only if its policy is registered, and has every registered policy write
/// one. This reads the built-in filters, and unless `writes` is set, writes three bytes in their place.
pub(super) struct BuiltIn {
    pub(super) inner: BloomFilterPolicy,
    pub(super) writes: bool,
    pub(super) metrics: Arc<FilterMetrics>,
}

impl FilterPolicy for BuiltIn {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn builder(&self) -> Box<dyn slatedb::FilterBuilder> {
        if self.writes {
            Box::new(BuiltInBuilder {
                inner: self.inner.builder(),
                prefixes: self.supports_prefix_queries(),
                metrics: self.metrics.clone(),
            })
        } else {
            Box::new(Placeholder)
        }
    }

    fn decode(&self, data: &[u8]) -> Arc<dyn slatedb::Filter> {
        if data == Placeholder::BYTES {
            return Arc::new(Placeholder);
        }
        let block = Block::BuiltIn {
            filter: self.inner.decode(data),
            prefixes: self.supports_prefix_queries(),
        };
        Counted::share(block, &self.metrics)
    }

    fn estimate_size(&self, keys: usize) -> usize {
        if self.writes { self.inner.estimate_size(keys) } else { Placeholder::BYTES.len() }
    }

    fn supports_prefix_queries(&self) -> bool {
        self.inner.supports_prefix_queries()
    }
}

/// Wraps SlateDB's own builder. A writer caches the filters that it builds, so they must be counted
/// too.
struct BuiltInBuilder {
    inner: Box<dyn slatedb::FilterBuilder>,
    prefixes: bool,
    metrics: Arc<FilterMetrics>,
}

impl slatedb::FilterBuilder for BuiltInBuilder {
    fn add_entry(&mut self, entry: &RowEntry) {
        self.inner.add_entry(entry);
    }

    fn build(&mut self) -> Arc<dyn slatedb::Filter> {
        let block = Block::BuiltIn { filter: self.inner.build(), prefixes: self.prefixes };
        Counted::share(block, &self.metrics)
    }
}
