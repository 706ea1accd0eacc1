//! What makes the gate right: a mirror of one version of a column family, trusted only while that
//! version is live. `docs/gate.md` gives the argument, and `tests/gate_model.rs` checks this file
//! under every interleaving and memory ordering.

use std::sync::Arc;

use super::memtable::MemtableFilter;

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
    pub(crate) number: u64,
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

    /// Whether a [live](Self::is_live) mirror may answer for an iterator, which goes on seeing keys
    /// that later versions have lost. `made_after` is the live number from just before it was made.
    pub(crate) fn covers_iterator(&self, made_after: u64) -> bool {
        self.number == made_after
    }

    /// Bit `i` says whether one may hold `hashes[i]`, of which there are at most 64.
    #[inline(always)]
    pub(crate) fn memtables_may_hold_each(&self, hashes: &[u64]) -> u64 {
        let mut held = 0;
        for filter in &self.memtables {
            held |= filter.may_hold_each(hashes);
        }
        held
    }

    #[inline(always)]
    pub(crate) fn memtables_may_hold(&self, hash: u64) -> bool {
        self.memtables_may_hold_each(&[hash]) != 0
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
