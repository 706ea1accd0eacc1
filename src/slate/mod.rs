//! Skipstone's filter policies for SlateDB.

#[cfg(feature = "cli")]
pub(crate) mod database;
mod filter;
#[cfg(feature = "cli")]
mod inspect;
mod policy;
mod ranges;

use std::fmt;
use std::sync::Arc;

use skipstone_core::settings::Policy;
use skipstone_core::stats::Stats;
use slatedb::{BloomFilterPolicy, FilterPolicy, PrefixExtractor};

use self::filter::FilterMetrics;
use self::policy::{BuiltIn, SkipstonePolicy};
use self::ranges::Ranges;
use crate::config::Config;

/// Skipstone's filters for SlateDB, and a handle on their statistics.
///
/// Give [`policies`](Self::policies) to the writer, and to every reader, standalone compactor and
/// compaction worker. One that lacks them still gives correct answers, but cannot use Skipstone's
/// filters to skip tables. A compactor that lacks them writes SlateDB's own filters again.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let store = std::sync::Arc::new(slatedb::object_store::memory::InMemory::new());
/// let filters = skipstone::SlateFilters::new(&skipstone::Config::default());
/// let db = slatedb::Db::builder("path", store).with_filter_policies(filters.policies()).build().await?;
/// assert_eq!(db.get("apple").await?, None);
/// println!("{}", filters.stats());
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct SlateFilters {
    config: Config,
    extractor: Option<Arc<dyn PrefixExtractor>>,
    metrics: Arc<FilterMetrics>,
}

impl SlateFilters {
    /// SlateDB does not say which level a table is for, so `auto:N` builds as `compact:N`, and a list
    /// of levels as its last entry. `stock:N` writes SlateDB's own filters, and still reads ours.
    /// `+stock` writes both kinds, and `+ranges:N` also filters scans of any prefix or range.
    pub fn new(config: &Config) -> Self {
        Self { config: config.clone(), extractor: None, metrics: Arc::new(FilterMetrics::new()) }
    }

    /// Also filters prefix scans. The prefixes go in a block of their own, under the extractor's
    /// name, so changing the extractor leaves the filters of whole keys in use.
    #[must_use]
    pub fn with_prefix_extractor(self, extractor: Arc<dyn PrefixExtractor>) -> Self {
        Self { extractor: Some(extractor), ..self }
    }

    /// The list for `with_filter_policies`. It still reads SlateDB's built-in filters, so an
    /// existing database stays filtered while compaction replaces them with Skipstone's.
    pub fn policies(&self) -> Vec<Arc<dyn FilterPolicy>> {
        let stock = matches!(self.config.policy, Policy::Stock | Policy::Off);
        let sizing = self.config.sizing_at(None).filter(|_| !stock);
        let built_in = || BloomFilterPolicy::new(self.config.bits_per_key().round() as u32);
        let mut policies: Vec<Arc<dyn FilterPolicy>> = Vec::new();
        // Tables from before the extractor was set have built-in filters under the plain name.
        for extractor in [None].into_iter().chain(self.extractor.clone().map(Some)) {
            let mut inner = built_in();
            if let Some(extractor) = &extractor {
                inner = inner.with_prefix_extractor(extractor.clone());
            }
            let writes = (stock || self.config.keeps_stock)
                && extractor.is_some() == self.extractor.is_some();
            policies.push(Arc::new(SkipstonePolicy::new(sizing, extractor, self.metrics.clone())));
            policies.push(Arc::new(BuiltIn { inner, writes, metrics: self.metrics.clone() }));
        }
        // Built-in filters that hold only prefixes have a name of their own, and need a policy that
        // probes them with a key's prefix. With no extractor they are empty, so they are not read.
        if let Some(extractor) = self.extractor.clone() {
            let inner = built_in().with_prefix_extractor(extractor).with_whole_key_filtering(false);
            policies.push(Arc::new(BuiltIn {
                inner,
                writes: false,
                metrics: self.metrics.clone(),
            }));
        }
        if let Some(bits_per_key) = self.config.range_bits {
            policies.push(Arc::new(Ranges { bits_per_key, metrics: self.metrics.clone() }));
        }
        policies
    }

    /// What the filters in this process have saved. Only [`Stats::total`] and the warnings are
    /// filled in, since SlateDB does not tell a filter its table. Nor does it tell it a lookup's
    /// outcome, so the false positives are in SlateDB's own metrics.
    pub fn stats(&self) -> Stats {
        let mut stats = self.metrics.stats();
        stats.warnings.extend(self.config.unmatched(|_| false));
        stats
    }
}

impl fmt::Debug for SlateFilters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SlateFilters").field("config", &self.config).finish_non_exhaustive()
    }
}
