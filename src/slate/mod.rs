//! Skipstone on SlateDB.

#[cfg(feature = "cli")]
pub(crate) mod database;
mod filter;
mod policy;
mod ranges;

use std::fmt;
use std::sync::Arc;

use slatedb::{BloomFilterPolicy, FilterPolicy, PrefixExtractor};

use self::filter::Ledger;
use self::policy::{BuiltIn, Ours};
use self::ranges::Ranges;
use crate::config::{Config, Policy};
use crate::stats::Stats;

/// Skipstone's filters for SlateDB, and a handle on their statistics.
///
/// Give [`policies`](Self::policies) to the writer, and to every reader, standalone compactor and
/// compaction worker. One that lacks them still answers rightly, but skips no table of ours, and a
/// compactor that lacks them writes SlateDB's own filters again.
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
    ledger: Arc<Ledger>,
}

impl SlateFilters {
    /// SlateDB does not say which level a table is for, so `auto:N` builds as `compact:N`, and a list
    /// of levels as its last entry. `stock:N` writes SlateDB's own filters, and still reads ours.
    /// `+stock` writes both kinds, and `+ranges:N` also filters scans of any prefix or range.
    pub fn new(config: &Config) -> Self {
        Self { config: config.clone(), extractor: None, ledger: Arc::new(Ledger::new()) }
    }

    /// Also filters prefix scans. The prefixes go in a block of their own, under the extractor's
    /// name, so changing the extractor leaves the filters of whole keys in use.
    #[must_use]
    pub fn with_prefix_extractor(self, extractor: Arc<dyn PrefixExtractor>) -> Self {
        Self { extractor: Some(extractor), ..self }
    }

    /// The list for `with_filter_policies`. It goes on reading SlateDB's built-in filters, so an
    /// existing database loses nothing while compaction brings ours in.
    pub fn policies(&self) -> Vec<Arc<dyn FilterPolicy>> {
        let stock = self.config.policy == Policy::Stock;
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
            policies.push(Arc::new(Ours::new(sizing, extractor, self.ledger.clone())));
            policies.push(Arc::new(BuiltIn { inner, writes, ledger: self.ledger.clone() }));
        }
        // Built-in filters of prefixes alone have a name of their own, and must be decoded as such:
        // a key is then asked about by its prefix. With no extractor they are empty, so not read.
        if let Some(extractor) = self.extractor.clone() {
            let inner = built_in().with_prefix_extractor(extractor).with_whole_key_filtering(false);
            policies.push(Arc::new(BuiltIn { inner, writes: false, ledger: self.ledger.clone() }));
        }
        if let Some(bits_per_key) = self.config.range_bits {
            policies.push(Arc::new(Ranges { bits_per_key, ledger: self.ledger.clone() }));
        }
        policies
    }

    /// What the filters in this process have saved. Only [`Stats::total`] and the warnings are
    /// filled in, since SlateDB does not tell a filter its table. Nor does it tell it a lookup's
    /// outcome, so the false positives are in SlateDB's own metrics.
    pub fn stats(&self) -> Stats {
        let mut stats = self.ledger.stats();
        stats.warnings.extend(self.config.unmatched(|_| false));
        stats
    }
}

impl fmt::Debug for SlateFilters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SlateFilters").field("config", &self.config).finish_non_exhaustive()
    }
}
