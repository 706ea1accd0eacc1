//! A column family's comparator and prefix extractor. RocksDB's built-in ones are reimplemented here, so
//! only an application's own needs a call into the host.

use std::cmp::Ordering;
use std::sync::Arc;

pub const BYTEWISE_NAME: &str = "leveldb.BytewiseComparator";

/// An application's comparator. It is given only whole keys, without timestamps, and table boundaries.
pub trait Comparator: Send + Sync {
    fn compare(&self, a: &[u8], b: &[u8]) -> Ordering;
}

/// The order of a column family's keys.
#[derive(Clone)]
pub enum Order {
    Bytewise,
    Reversed,
    Custom(Arc<dyn Comparator>),
}

impl Order {
    /// The order of one of RocksDB's built-in comparators, for keys without their timestamps.
    pub fn named(comparator: &str) -> Option<Self> {
        match comparator.trim_end_matches(".u64ts") {
            BYTEWISE_NAME => Some(Self::Bytewise),
            "rocksdb.ReverseBytewiseComparator" => Some(Self::Reversed),
            _ => None,
        }
    }

    #[inline]
    pub fn is_bytewise(&self) -> bool {
        matches!(self, Self::Bytewise)
    }

    pub fn compare(&self, a: &[u8], b: &[u8]) -> Ordering {
        match self {
            Self::Bytewise => a.cmp(b),
            Self::Reversed => b.cmp(a),
            Self::Custom(comparator) => comparator.compare(a, b),
        }
    }
}

/// An application's prefix extractor. It is given only stored keys, and the keys of reads that RocksDB
/// would give it too.
pub trait CustomExtractor: Send + Sync {
    /// `None` for a key that is not in the extractor's domain.
    fn prefix_of<'a>(&'a self, key: &'a [u8]) -> Option<&'a [u8]>;
}

/// How prefixes are taken from keys.
#[derive(Clone)]
pub enum Extractor {
    Fixed(usize),
    Capped(usize),
    Custom(Arc<dyn CustomExtractor>),
}

impl Extractor {
    /// One of RocksDB's built-in extractors, by the name that tables record.
    pub fn named(name: &str) -> Option<Self> {
        match name.rsplit_once('.')? {
            ("rocksdb", "Noop") => Some(Self::Capped(usize::MAX)),
            ("rocksdb.FixedPrefix", len) => len.parse().ok().map(Self::Fixed),
            ("rocksdb.CappedPrefix", len) => len.parse().ok().map(Self::Capped),
            _ => None,
        }
    }

    /// Built-in extractors accept any bytes.
    pub fn is_built_in(&self) -> bool {
        !matches!(self, Self::Custom(_))
    }

    /// `None` for a key that has no prefix.
    #[inline]
    pub fn prefix_of<'a>(&'a self, key: &'a [u8]) -> Option<&'a [u8]> {
        match self {
            Self::Fixed(len) => key.get(..*len),
            Self::Capped(len) => Some(&key[..key.len().min(*len)]),
            Self::Custom(extractor) => extractor.prefix_of(key),
        }
    }

    /// The prefix of `start`, if every key that begins with that prefix is known to have it.
    pub fn prefix_of_all_under<'a>(&self, start: &'a [u8]) -> Option<&'a [u8]> {
        match self {
            Self::Fixed(len) | Self::Capped(len) => start.get(..*len),
            Self::Custom(_) => None,
        }
    }
}

/// An extractor, with the name by which tables and memtables record whose prefixes they hold.
#[derive(Clone)]
pub struct PrefixExtractor {
    pub name: Arc<str>,
    pub rule: Extractor,
}

impl PrefixExtractor {
    /// Without a filter policy, RocksDB does not give stored keys to an extractor, and does not rely on
    /// its name. An application's extractor may then reject some keys, or change between runs, so it is
    /// usable only if `has_policy`. `custom` is called only in that case. `is_built_in` says whether
    /// the extractor's class is one of RocksDB's, as an application's could copy the name.
    pub fn if_usable(
        name: &str,
        is_built_in: bool,
        has_policy: bool,
        custom: impl FnOnce() -> Arc<dyn CustomExtractor>,
    ) -> Option<Self> {
        let rule = Extractor::named(name)
            .filter(|_| is_built_in)
            .or_else(|| has_policy.then(custom).map(Extractor::Custom))?;
        Some(Self { name: name.into(), rule })
    }
}
