//! One filter block from a table, whether Skipstone's or RocksDB's.

use super::stock::StockFilter;
use crate::filter::aligned::Block;
use crate::filter::hash::KeyHash;
use crate::format::filter::Filter;
use crate::format::trailer::is_signed;
pub(crate) use crate::rocks::sys::Answer;
use crate::stats::{FilterKind, Unusable};

pub(crate) enum FilterBlock<'a> {
    Ours(Filter<'a>),
    Stock(StockFilter<'a>),
}

impl<'a> FilterBlock<'a> {
    /// `block` must have passed its table's checksum.
    pub(crate) fn parse(block: Block<'a>) -> Result<Self, Unusable> {
        Ok(if is_signed(block.bytes()) {
            Self::Ours(Filter::parse_block(block)?)
        } else {
            Self::Stock(StockFilter::parse(block)?)
        })
    }

    pub(crate) fn ours(&self) -> Option<&Filter<'a>> {
        match self {
            Self::Ours(filter) => Some(filter),
            Self::Stock(_) => None,
        }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Ours(filter) => filter.as_bytes().len(),
            Self::Stock(filter) => filter.as_bytes().len(),
        }
    }

    /// A stock block does not know how many entries it holds, so it must be told.
    pub(crate) fn expected_fp_rate(&self, entries: u64) -> f64 {
        match self {
            Self::Ours(filter) => filter.expected_fp_rate(),
            Self::Stock(filter) => filter.expected_fp_rate(entries),
        }
    }

    /// The payload and the probes a key, if this is a Bloom filter.
    #[cfg(feature = "cli")]
    pub(crate) fn bloom_bits(&self) -> Option<(&[u8], u8)> {
        match self {
            Self::Ours(filter) => filter.bloom_bits(),
            Self::Stock(filter) => filter.bloom_bits(),
        }
    }

    pub(crate) fn kind(&self) -> FilterKind {
        match self {
            Self::Ours(filter) => FilterKind::Skipstone(filter.layout()),
            Self::Stock(filter) => filter.kind(),
        }
    }

    /// A stock block does not know what went into it: the table's properties must say whole keys.
    #[inline]
    pub(crate) fn ask_key(&self, key: &[u8], hash: KeyHash) -> Answer {
        match self {
            Self::Ours(filter) if !filter.has_whole_keys() => Answer::Unknown,
            Self::Ours(filter) => Answer::from_probe(filter.may_contain_hash(hash)),
            Self::Stock(filter) => Answer::from_probe(filter.may_contain(key)),
        }
    }

    /// RocksDB asks this only of tables whose properties name the same prefix extractor.
    pub(crate) fn ask_prefix(&self, prefix: &[u8]) -> Answer {
        match self {
            Self::Ours(filter) if !filter.has_prefixes() => Answer::Unknown,
            Self::Ours(filter) => Answer::from_probe(filter.may_contain_prefix(prefix)),
            Self::Stock(filter) => Answer::from_probe(filter.may_contain(prefix)),
        }
    }

    /// For RocksDB's own reader, which does not say which of the two it is asking about.
    pub(crate) fn ask_entry(&self, entry: &[u8]) -> Answer {
        match self.ask_key(entry, KeyHash::of(entry)) {
            Answer::Unknown => self.ask_prefix(entry),
            answer => answer,
        }
    }
}
