//! The SlateDB filter policy for Skipstone's range filters.

use std::sync::Arc;

use skipstone_core::format::ranges::{RangeFilter, RangeFilterBuilder};
use slatedb::{FilterPolicy, RowEntry};

use super::filter::{Block, Counted, FilterMetrics, Placeholder};
use super::policy::decode;

pub(super) const NAME: &str = "skipstone:ranges";

#[derive(Clone)]
pub(super) struct Ranges {
    pub(super) bits_per_key: f64,
    pub(super) metrics: Arc<FilterMetrics>,
}

impl FilterPolicy for Ranges {
    fn name(&self) -> &str {
        NAME
    }

    fn builder(&self) -> Box<dyn slatedb::FilterBuilder> {
        let filter = RangeFilterBuilder::sized(self.bits_per_key);
        Box::new(Builder { filter, policy: self.clone() })
    }

    fn decode(&self, data: &[u8]) -> Arc<dyn slatedb::Filter> {
        decode(data, &self.metrics, |data| {
            Ok(Block::Ranges(RangeFilter::parse(data)?.into_owned()))
        })
    }

    fn estimate_size(&self, keys: usize) -> usize {
        (keys as f64 * self.bits_per_key / 8.0) as usize
    }

    fn supports_range_queries(&self) -> bool {
        true
    }
}

struct Builder {
    filter: RangeFilterBuilder,
    policy: Ranges,
}

impl slatedb::FilterBuilder for Builder {
    fn add_entry(&mut self, entry: &RowEntry) {
        self.filter.add(&entry.key);
    }

    fn build(&mut self) -> Arc<dyn slatedb::Filter> {
        let empty = RangeFilterBuilder::sized(self.policy.bits_per_key);
        match std::mem::replace(&mut self.filter, empty).finish() {
            Ok(filter) => Counted::share(Block::Ranges(filter), &self.policy.metrics),
            Err(_) => Arc::new(Placeholder),
        }
    }
}
