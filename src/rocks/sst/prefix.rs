//! RocksDB's built-in prefix extractors, known by the names that tables record.

#[derive(Clone, Copy)]
pub(crate) enum Extractor {
    Fixed(usize),
    Capped(usize),
}

impl Extractor {
    /// `None` for the application's own.
    pub(crate) fn named(name: &str) -> Option<Self> {
        match name.rsplit_once('.')? {
            ("rocksdb", "Noop") => Some(Self::Capped(usize::MAX)),
            ("rocksdb.FixedPrefix", len) => len.parse().ok().map(Self::Fixed),
            ("rocksdb.CappedPrefix", len) => len.parse().ok().map(Self::Capped),
            _ => None,
        }
    }

    /// `None` for a key that is too short to have a prefix.
    pub(crate) fn of(self, key: &[u8]) -> Option<&[u8]> {
        match self {
            Self::Fixed(len) => key.get(..len),
            Self::Capped(len) => Some(&key[..key.len().min(len)]),
        }
    }
}
