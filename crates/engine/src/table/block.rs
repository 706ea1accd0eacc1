//! One filter block from a table, whether Skipstone's or RocksDB's.

use super::stock::StockFilter;
use crate::host::{Answer, NewStockReader};
use skipstone_core::filter::aligned::Block;
use skipstone_core::filter::hash::KeyHash;
use skipstone_core::format::filter::Filter;
use skipstone_core::format::trailer::is_signed;
use skipstone_core::stats::{FilterKind, Unusable};

pub enum FilterBlock<'a> {
    Ours(Filter<'a>),
    Stock(StockFilter<'a>),
}

impl<'a> FilterBlock<'a> {
    /// `block` must have passed its table's checksum.
    pub fn parse(block: Block<'a>, stock_reader: NewStockReader) -> Result<Self, Unusable> {
        Ok(if is_signed(block.bytes()) {
            Self::Ours(Filter::parse_block(block)?)
        } else {
            Self::Stock(StockFilter::parse(block, stock_reader)?)
        })
    }

    pub fn ours(&self) -> Option<&Filter<'a>> {
        match self {
            Self::Ours(filter) => Some(filter),
            Self::Stock(_) => None,
        }
    }

    pub fn as_bytes(&self) -> &[u8] {
        match self {
            Self::Ours(filter) => filter.as_bytes(),
            Self::Stock(filter) => filter.as_bytes(),
        }
    }

    pub fn size(&self) -> usize {
        self.as_bytes().len()
    }

    /// A stock block does not know how many entries it holds, so it must be told.
    pub fn expected_fp_rate(&self, entries: u64) -> f64 {
        match self {
            Self::Ours(filter) => filter.expected_fp_rate(),
            Self::Stock(filter) => filter.expected_fp_rate(entries),
        }
    }

    /// The payload and the probes a key, if this is a Bloom filter.
    pub fn bloom_bits(&self) -> Option<(&[u8], u8)> {
        match self {
            Self::Ours(filter) => filter.bloom_bits(),
            Self::Stock(filter) => filter.bloom_bits(),
        }
    }

    pub fn kind(&self) -> FilterKind {
        match self {
            Self::Ours(filter) => FilterKind::Skipstone(filter.layout()),
            Self::Stock(filter) => filter.kind(),
        }
    }

    /// A stock block does not know what went into it: the table's properties must say whole keys.
    #[inline]
    pub fn ask_key(&self, key: &[u8], hash: KeyHash) -> Answer {
        match self {
            Self::Ours(filter) if !filter.has_whole_keys() => Answer::Unknown,
            Self::Ours(filter) => Answer::from_probe(filter.may_contain_hash(hash)),
            Self::Stock(filter) => Answer::from_probe(filter.may_contain(key)),
        }
    }

    /// RocksDB asks this only of tables whose properties name the same prefix extractor.
    pub fn ask_prefix(&self, prefix: &[u8]) -> Answer {
        match self {
            Self::Ours(filter) if !filter.has_prefixes() => Answer::Unknown,
            Self::Ours(filter) => Answer::from_probe(filter.may_contain_prefix(prefix)),
            Self::Stock(filter) => Answer::from_probe(filter.may_contain(prefix)),
        }
    }

    /// For RocksDB's own reader, which does not say which of the two it is asking about.
    pub fn ask_entry(&self, entry: &[u8]) -> Answer {
        match self.ask_key(entry, KeyHash::of(entry)) {
            Answer::Unknown => self.ask_prefix(entry),
            answer => answer,
        }
    }
}
