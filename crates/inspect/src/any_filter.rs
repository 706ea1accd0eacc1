//! A filter of any origin, as the reports see it.

use std::collections::HashSet;

use skipstone_core::filter::aligned::Block;
use skipstone_core::filter::hash::KeyHash;
use skipstone_core::format::filter::Filter;
use skipstone_core::format::ranges::RangeFilter;
use skipstone_core::format::trailer::FormatError;
use skipstone_core::stats::{FilterKind, Unusable};
use skipstone_engine::host::Answer;
use skipstone_engine::host::Order;
use skipstone_engine::table::block::FilterBlock;
use skipstone_engine::table::filter::TableFilter;

pub enum AnyFilter {
    /// Ours or RocksDB's, with the keys that an allow-list rules out whatever it says.
    Blocks(TableFilter, HashSet<Vec<u8>>),
    Ranges(RangeFilter<'static>),
    Other(OtherFilter),
}

/// Another library's classic Bloom filter.
pub struct OtherFilter {
    pub kind: &'static str,
    pub bytes: u64,
    /// `None` if only its table knows.
    pub keys: Option<u64>,
    pub probes: u8,
    pub share_of_bits_set: f64,
    pub checksummed: bool,
    pub passes: Box<Probe>,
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
    pub fn of_block(block: Block<'_>) -> Result<Self, FormatError> {
        match Filter::parse(block.bytes()) {
            Err(FormatError::OtherKind) => {
                Ok(Self::Ranges(RangeFilter::parse_block(block)?.into_owned()))
            }
            filter => Ok(filter?.into_owned().into()),
        }
    }

    pub fn is_ours(&self) -> bool {
        match self {
            Self::Blocks(filter, _) => matches!(filter.kind(), Some(FilterKind::Skipstone(_))),
            Self::Ranges(_) => true,
            Self::Other(_) => false,
        }
    }

    pub fn problem(&self) -> Option<&Unusable> {
        match self {
            Self::Blocks(filter, _) => filter.problem(),
            Self::Ranges(_) | Self::Other(_) => None,
        }
    }

    pub fn ask(&self, key: &[u8], order: Option<&Order>) -> Answer {
        let filter = match self {
            Self::Other(filter) => return Answer::from_probe((filter.passes)(key)),
            Self::Ranges(filter) => return Answer::from_probe(filter.may_contain_prefix(key)),
            Self::Blocks(_, allowed) if allowed.contains(key) => return Answer::Absent,
            Self::Blocks(filter, _) if !filter.claims_whole_keys() => return Answer::Unknown,
            Self::Blocks(filter, _) => filter,
        };
        let hash = KeyHash::of(key);
        if let Some(order) = order {
            return filter.ask_key(key, hash, order);
        }
        // Any partition might hold the key.
        let ask = |block: &FilterBlock<'_>| block.ask_key(key, hash);
        let mut answers =
            filter.parts().iter().map(|part| part.as_ref().map_or(Answer::Unknown, ask));
        answers.find(|&answer| answer != Answer::Absent).unwrap_or(Answer::Absent)
    }
}
