//! What makes the gate right: a mirror of one version of a column family, trusted only while that
//! version is live. `docs/gate.md` gives the argument, and `tests/gate_model.rs` checks this file
//! under every interleaving and memory ordering, so it takes its atomics from its parent.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::sync::{AtomicBool, AtomicU64, zeroed_words};

/// A Bloom filter with all of a key's bits in one word, so that a write costs one atomic OR.
///
/// Relaxed ordering is enough. The bits are set before the entry is stored, and whatever lets a
/// reader know of the entry, such as RocksDB's sequence number, orders those bits before its loads.
pub(crate) struct MemtableFilter {
    /// Spares readers of an idle database a cache miss.
    used: AtomicBool,
    words: Box<[AtomicU64]>,
}

impl MemtableFilter {
    pub(crate) fn new(words: usize) -> Self {
        Self { used: AtomicBool::new(false), words: zeroed_words(words.max(1)) }
    }

    #[inline(always)]
    fn locate(&self, hash: u64) -> (&AtomicU64, u64) {
        let index = (u128::from(hash) * self.words.len() as u128) >> 64;
        let bit = |shift: u32| 1 << ((hash >> shift) & 63);
        (&self.words[index as usize], bit(0) | bit(6) | bit(12) | bit(18))
    }

    #[inline]
    pub(crate) fn add(&self, hash: u64) {
        if !self.used.load(Relaxed) {
            self.used.store(true, Relaxed);
        }
        let (word, bits) = self.locate(hash);
        word.fetch_or(bits, Relaxed);
    }

    /// The word that [`may_hold`](Self::may_hold) will load, if any.
    #[inline(always)]
    pub(crate) fn word_for(&self, hash: u64) -> Option<&AtomicU64> {
        self.used.load(Relaxed).then(|| self.locate(hash).0)
    }

    #[inline(always)]
    fn may_hold(&self, hash: u64) -> bool {
        self.used.load(Relaxed) && {
            let (word, bits) = self.locate(hash);
            word.load(Relaxed) & bits == bits
        }
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.words.len() * 8
    }
}

/// A column family's memtables and tables at one instant. The set never changes, though the newest
/// memtable goes on taking keys.
pub(crate) trait Version {
    /// Higher for each later version.
    fn number(&self) -> u64;

    /// The filter of every memtable, sealed ones too. `None` if some memtable has none.
    fn memtables(&self) -> Option<Vec<Arc<MemtableFilter>>>;
}

/// The filters of one [`Version`].
pub(crate) struct Mirror<T> {
    number: u64,
    pub(crate) memtables: Vec<Arc<MemtableFilter>>,
    pub(crate) tables: T,
}

impl<T> Mirror<T> {
    /// The number, the memtables and the tables must all come from the same version. Taken at
    /// different times, they could miss the keys of a flush in between.
    pub(crate) fn capture<V: Version>(
        version: &V,
        tables: impl FnOnce(&V) -> Option<T>,
    ) -> Option<Self> {
        Some(Self {
            number: version.number(),
            memtables: version.memtables()?,
            tables: tables(version)?,
        })
    }

    /// Whether the mirror may answer. `live_number` must be read after the mirror was obtained.
    #[inline(always)]
    pub(crate) fn is_live(&self, live_number: u64) -> bool {
        self.number == live_number
    }

    #[inline(always)]
    pub(crate) fn memtables_may_hold(&self, hash: u64) -> bool {
        self.memtables.iter().any(|filter| filter.may_hold(hash))
    }

    /// Whether keys that this mirror ruled out are absent still, and so were absent all along.
    /// A batch asks this after RocksDB has read its other keys, so that it tears no atomic write.
    pub(crate) fn still_rules_out(
        &self,
        live_number: u64,
        mut hashes: impl Iterator<Item = u64>,
    ) -> bool {
        self.is_live(live_number) && !hashes.any(|hash| self.memtables_may_hold(hash))
    }
}
