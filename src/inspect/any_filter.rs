//! A filter of any origin, as the reports see it.

use std::collections::HashSet;

use crate::filter::aligned::Block;
use crate::filter::hash::KeyHash;
use crate::format::filter::Filter;
use crate::format::ranges::RangeFilter;
use crate::format::trailer::FormatError;
use crate::rocks::sst::block::{Answer, FilterBlock};
use crate::rocks::sst::filter::TableFilter;
use crate::rocks::sst::order::Order;
use crate::stats::{FilterKind, Unusable};

pub(crate) enum AnyFilter {
    /// Ours or RocksDB's, with the keys that an allow-list rules out whatever it says.
    Blocks(TableFilter, HashSet<Vec<u8>>),
    Ranges(RangeFilter<'static>),
    Other(OtherFilter),
}

/// Another library's classic Bloom filter.
pub(crate) struct OtherFilter {
    pub(super) kind: &'static str,
    pub(super) bytes: u64,
    /// `None` if only its table knows.
    pub(super) keys: Option<u64>,
    pub(super) probes: u8,
    pub(super) share_of_bits_set: f64,
    pub(super) checksummed: bool,
    pub(super) passes: Box<Probe>,
}

type Probe = dyn Fn(&[u8]) -> bool + Send + Sync;

impl From<TableFilter> for AnyFilter {
    fn from(filter: TableFilter) -> Self {
        Self::Blocks(filter, HashSet::new())
    }
}

impl From<Filter<'static>> for AnyFilter {
    fn from(filter: Filter<'static>) -> Self {
        TableFilter::from(filter).into()
    }
}

impl AnyFilter {
    /// A block in a file of its own, which may be a range filter.
    pub(super) fn of_block(block: Block<'_>) -> Result<Self, FormatError> {
        match Filter::parse(block.bytes()) {
            Err(FormatError::OtherKind) => {
                Ok(Self::Ranges(RangeFilter::parse_block(block)?.into_owned()))
            }
            filter => Ok(filter?.into_owned().into()),
        }
    }

    pub(super) fn is_ours(&self) -> bool {
        match self {
            Self::Blocks(filter, _) => matches!(filter.kind(), Some(FilterKind::Skipstone(_))),
            Self::Ranges(_) => true,
            Self::Other(_) => false,
        }
    }

    pub(super) fn flaw(&self) -> Option<&Unusable> {
        match self {
            Self::Blocks(filter, _) => filter.flaw(),
            Self::Ranges(_) | Self::Other(_) => None,
        }
    }

    pub(super) fn ask(&self, key: &[u8], order: Option<Order>) -> Answer {
        let filter = match self {
            Self::Other(filter) => return Answer::from_probe((filter.passes)(key)),
            Self::Ranges(filter) => return Answer::from_probe(filter.may_contain_prefix(key)),
            Self::Blocks(_, allowed) if allowed.contains(key) => return Answer::Absent,
            Self::Blocks(filter, _) if !filter.claims_whole_keys() => return Answer::Unknown,
            Self::Blocks(filter, _) => filter,
        };
        let hash = KeyHash::of(key);
        if let Some(order) = order {
            return filter.ask_key(key, hash, || order);
        }
        // Any partition might hold the key.
        let ask = |block: &FilterBlock<'_>| block.ask_key(key, hash);
        let mut answers =
            filter.parts().iter().map(|part| part.as_ref().map_or(Answer::Unknown, ask));
        answers.find(|&answer| answer != Answer::Absent).unwrap_or(Answer::Absent)
    }
}
