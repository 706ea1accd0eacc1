//! SlateDB's policy for range filters.

use std::sync::Arc;

use slatedb::{FilterPolicy, RowEntry};

use super::filter::{Block, Counted, Ledger, Placeholder};
use super::policy::decode;
use crate::format::ranges::{RangeFilter, RangeFilterBuilder};

pub(super) const NAME: &str = "skipstone:ranges";

#[derive(Clone)]
pub(super) struct Ranges {
    pub(super) bits_per_key: f64,
    pub(super) ledger: Arc<Ledger>,
}

impl FilterPolicy for Ranges {
    fn name(&self) -> &str {
        NAME
    }

    fn builder(&self) -> Box<dyn slatedb::FilterBuilder> {
        Box::new(Builder(RangeFilterBuilder::sized(self.bits_per_key), self.clone()))
    }

    fn decode(&self, data: &[u8]) -> Arc<dyn slatedb::Filter> {
        decode(data, &self.ledger, |data| Ok(Block::Ranges(RangeFilter::parse(data)?.into_owned())))
    }

    fn estimate_size(&self, keys: usize) -> usize {
        (keys as f64 * self.bits_per_key / 8.0) as usize
    }

    fn supports_range_queries(&self) -> bool {
        true
    }
}

struct Builder(RangeFilterBuilder, Ranges);

impl slatedb::FilterBuilder for Builder {
    fn add_entry(&mut self, entry: &RowEntry) {
        self.0.add(&entry.key);
    }

    fn build(&mut self) -> Arc<dyn slatedb::Filter> {
        match std::mem::replace(&mut self.0, RangeFilterBuilder::sized(self.1.bits_per_key))
            .finish()
        {
            Ok(filter) => Counted::share(Block::Ranges(filter), &self.1.ledger),
            Err(_) => Arc::new(Placeholder),
        }
    }
}
