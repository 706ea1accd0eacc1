//! SlateDB's filter policies: ours, and a stand-in that keeps the built-in filters in use.

use std::sync::Arc;

use slatedb::{BloomFilterPolicy, FilterPolicy, PrefixExtractor, PrefixTarget, RowEntry};

use super::filter::{Block, Counted, Ledger, Placeholder};
use crate::filter::layout::Layout;
use crate::format::builder::FilterBuilder;
use crate::format::filter::Filter;
use crate::format::trailer::{FormatError, TRAILER_LEN};

pub(super) const NAME: &str = "skipstone";

/// Holds whole keys, or else the prefixes that `extractor` gives.
pub(super) struct Ours {
    name: String,
    /// `None` to read filters and write none.
    sizing: Option<(Layout, f64)>,
    extractor: Option<Arc<dyn PrefixExtractor>>,
    ledger: Arc<Ledger>,
}

impl Ours {
    pub(super) fn new(
        sizing: Option<(Layout, f64)>,
        extractor: Option<Arc<dyn PrefixExtractor>>,
        ledger: Arc<Ledger>,
    ) -> Self {
        let suffix = extractor.as_ref().map(|extractor| format!(":p={}", extractor.name()));
        Self { name: NAME.to_owned() + &suffix.unwrap_or_default(), sizing, extractor, ledger }
    }
}

impl FilterPolicy for Ours {
    fn name(&self) -> &str {
        &self.name
    }

    fn builder(&self) -> Box<dyn slatedb::FilterBuilder> {
        let Some((layout, bits_per_key)) = self.sizing else { return Box::new(Placeholder) };
        let (extractor, ledger) = (self.extractor.clone(), self.ledger.clone());
        Box::new(Builder { filter: FilterBuilder::sized(layout, bits_per_key), extractor, ledger })
    }

    fn decode(&self, data: &[u8]) -> Arc<dyn slatedb::Filter> {
        decode(data, &self.ledger, |data| {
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

/// This cannot fail, so a block that does not parse becomes one that says "maybe".
pub(super) fn decode(
    data: &[u8],
    ledger: &Arc<Ledger>,
    parse: impl FnOnce(&[u8]) -> Result<Block, FormatError>,
) -> Arc<dyn slatedb::Filter> {
    if data == Placeholder::BYTES {
        return Arc::new(Placeholder);
    }
    let block = parse(data).unwrap_or_else(|error| {
        tracing::warn!(%error, "a table's filter answers \"maybe\" to everything");
        Block::Unusable(data.into(), error)
    });
    Counted::share(block, ledger)
}

struct Builder {
    filter: FilterBuilder,
    extractor: Option<Arc<dyn PrefixExtractor>>,
    ledger: Arc<Ledger>,
}

impl slatedb::FilterBuilder for Builder {
    fn add_entry(&mut self, entry: &RowEntry) {
        let Some(extractor) = &self.extractor else { return self.filter.add(&entry.key) };
        if let Some(len) = extractor.prefix_len(&PrefixTarget::Point(entry.key.clone())) {
            self.filter.add_prefix(&entry.key[..len]);
        }
    }

    fn build(&mut self) -> Arc<dyn slatedb::Filter> {
        Counted::share(Block::ours(self.filter.finish(), self.extractor.clone()), &self.ledger)
    }
}

/// SlateDB reads a filter only if its policy is registered, and has every registered policy write
/// one. This reads the built-in filters, and unless `writes` is set, writes three bytes in their place.
pub(super) struct BuiltIn {
    pub(super) inner: BloomFilterPolicy,
    pub(super) writes: bool,
    pub(super) ledger: Arc<Ledger>,
}

impl FilterPolicy for BuiltIn {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn builder(&self) -> Box<dyn slatedb::FilterBuilder> {
        if self.writes {
            Box::new(BuiltInBuilder(
                self.inner.builder(),
                self.supports_prefix_queries(),
                self.ledger.clone(),
            ))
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
        Counted::share(block, &self.ledger)
    }

    fn estimate_size(&self, keys: usize) -> usize {
        if self.writes { self.inner.estimate_size(keys) } else { Placeholder::BYTES.len() }
    }

    fn supports_prefix_queries(&self) -> bool {
        self.inner.supports_prefix_queries()
    }
}

/// A writer caches the filters that it builds, so these must be counted too.
struct BuiltInBuilder(Box<dyn slatedb::FilterBuilder>, bool, Arc<Ledger>);

impl slatedb::FilterBuilder for BuiltInBuilder {
    fn add_entry(&mut self, entry: &RowEntry) {
        self.0.add_entry(entry);
    }

    fn build(&mut self) -> Arc<dyn slatedb::Filter> {
        Counted::share(Block::BuiltIn { filter: self.0.build(), prefixes: self.1 }, &self.2)
    }
}
