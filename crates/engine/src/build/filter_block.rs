//! Building the filter block that RocksDB stores inside a new table, as its filter policy.

use skipstone_core::filter::hash::KeyHash;
use skipstone_core::filter::layout::Layout;
use skipstone_core::format::builder::FilterBuilder;
use skipstone_core::format::filter::Filter;
use skipstone_core::format::trailer::TRAILER_LEN;
use skipstone_core::settings::Policy;

use super::sizing::{NewTable, Sizing};
use crate::installation::Installation;

/// The filter that a new table gets from Skipstone's policy.
pub enum NewFilter {
    None,
    /// RocksDB's own Bloom filter, of this many bits a key.
    Stock(f64),
    Ours(Box<FilterBlockBuilder>),
}

impl NewFilter {
    /// `whole_keys` is RocksDB's `whole_key_filtering`, and `verify` its `detect_filter_construct_corruption`.
    pub fn of(
        installation: &Installation,
        table: &NewTable,
        whole_keys: bool,
        verify: bool,
    ) -> Self {
        let catalog = installation.take_into_use();
        let settings = catalog.settings.of(&table.family);
        if settings.policy == Policy::Stock {
            return Self::Stock(settings.bits_per_key());
        }
        let Some(sizing) = Sizing::of(catalog, table) else { return Self::None };
        let (filter, added) = (sizing.builder(), verify.then(Vec::new));
        Self::Ours(Box::new(FilterBlockBuilder { filter, sizing, whole_keys, added }))
    }
}

/// Serves one table. With partitioned filters it is finished once for each partition.
pub struct FilterBlockBuilder {
    filter: FilterBuilder,
    sizing: Sizing,
    whole_keys: bool,
    /// If the block is to be verified: a second copy of the hashes that went into it.
    added: Option<Vec<KeyHash>>,
}

impl FilterBlockBuilder {
    /// Adds a key, or a prefix if the filter holds no whole keys.
    #[inline]
    pub fn add(&mut self, entry: &[u8]) {
        self.add_entry(entry, !self.whole_keys);
    }

    #[inline]
    pub fn add_with_prefix(&mut self, key: &[u8], prefix: &[u8]) {
        self.add_entry(prefix, true);
        self.add_entry(key, false);
    }

    #[inline]
    fn add_entry(&mut self, entry: &[u8], is_prefix: bool) {
        if is_prefix {
            self.filter.add_prefix(entry)
        } else {
            self.filter.add(entry)
        }
        if let Some(added) = &mut self.added {
            added.push(KeyHash::of(entry));
        }
    }

    pub fn entries(&self) -> usize {
        self.filter.entries()
    }

    pub fn bytes_for(&self, entries: usize) -> usize {
        ((entries as f64 * self.sizing.bits_per_key / 8.0) as usize).saturating_add(TRAILER_LEN)
    }

    pub fn entries_for(&self, bytes: usize) -> usize {
        // Only whole cache lines count, so that rounding up does not push a partition past its size.
        ((bytes.saturating_sub(TRAILER_LEN) / 64) as f64 * 512.0 / self.sizing.bits_per_key)
            as usize
    }

    pub fn rate_for(&self, entries: usize, bytes: usize) -> f64 {
        let bits_per_key = bytes.saturating_sub(TRAILER_LEN) as f64 * 8.0 / entries.max(1) as f64;
        let layout = self.sizing.layout;
        layout
            .rate_for_bits(bits_per_key.clamp(Layout::MIN_BITS_PER_KEY, layout.max_bits_per_key()))
    }

    pub fn finish(&mut self) -> Filter<'static> {
        self.sizing.fit(&mut self.filter);
        self.filter.finish()
    }

    /// False if `block`, which was just finished, would hide something that went into it.
    pub fn verify(&mut self, block: &[u8]) -> bool {
        let Some(added) = self.added.as_mut().map(std::mem::take) else { return true };
        Filter::parse(block)
            .is_ok_and(|filter| added.iter().all(|&hash| filter.may_contain_entry(hash)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn verification_catches_a_block_that_lost_a_key_or_a_bit() {
        let installation = Installation::new(&Default::default(), false);
        let table = NewTable {
            family: "default".to_owned(),
            level: Some(0),
            flush: true,
            bottommost: false,
        };
        let verifies = |whole_keys: bool, harm: fn(&mut FilterBlockBuilder), flip: u8| {
            let NewFilter::Ours(mut builder) =
                NewFilter::of(&installation, &table, whole_keys, true)
            else {
                panic!()
            };
            for key in 0..1000u32 {
                builder.add(&key.to_le_bytes());
                if key == 500 {
                    harm(&mut builder);
                }
            }
            let mut block = builder.finish().as_bytes().to_vec();
            block[0] ^= flip;
            builder.verify(&block)
        };
        for whole_keys in [true, false] {
            assert!(verifies(whole_keys, |_| {}, 0));
            assert!(!verifies(whole_keys, |_| {}, 1));
            assert!(!verifies(whole_keys, |builder| drop(builder.filter.finish()), 0));
        }
    }
}
