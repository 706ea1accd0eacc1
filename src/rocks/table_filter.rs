//! A table's whole filter in memory: one block, or all of its partitions.

use super::cache_charge::CacheCharge;
use super::fence::Fence;
use super::filter_block::{Answer, FilterBlock};
use super::order::Order;
use super::table_file::TableFile;
use crate::filter::hash::KeyHash;
use crate::format::filter::Filter;
use crate::stats::{FilterKind, Unusable};

pub(crate) struct TableFilter {
    /// Never empty. A partition that is unusable does not spoil the others.
    parts: Vec<Result<FilterBlock<'static>, Unusable>>,
    /// The last key of each partition but the final one.
    bounds: Fence,
    whole_keys: bool,
    bytes: usize,
    charge: Option<CacheCharge>,
}

impl TableFilter {
    /// Fails only if no part of the filter can be used.
    pub(crate) fn read(file: &TableFile, charge: Option<CacheCharge>) -> Result<Self, Unusable> {
        let listed = file.filter_parts()?;
        let bounds: Vec<&[u8]> =
            listed[..listed.len() - 1].iter().map(|part| &*part.last_key).collect();
        let bounds = Fence::new(&bounds);
        let mut bytes = bounds.memory_bytes();
        let parts = listed.iter().map(|part| {
            let block = file.read_block(part.place)?;
            let len = block.len();
            FilterBlock::parse_owned(block).inspect(|_| bytes += len)
        });
        let parts = parts.collect();
        let filter = Self { parts, bounds, whole_keys: file.facts().whole_keys, bytes, charge };
        match filter.flaw() {
            Some(flaw) if filter.kind().is_none() => Err(flaw.clone()),
            _ => Ok(filter),
        }
    }

    pub(crate) fn kind(&self) -> Option<FilterKind> {
        self.parts.iter().flatten().next().map(FilterBlock::kind)
    }

    /// What is wrong with the first partition that cannot be used.
    pub(crate) fn flaw(&self) -> Option<&Unusable> {
        self.parts.iter().find_map(|part| part.as_ref().err())
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn is_charged(&self) -> bool {
        self.charge.is_some()
    }

    /// The filter, if it is a single block of ours that holds whole keys.
    #[inline]
    pub(crate) fn sole_block(&self) -> Option<&Filter<'static>> {
        match &*self.parts {
            [Ok(FilterBlock::Ours(filter))] if self.whole_keys && filter.has_whole_keys() => {
                Some(filter)
            }
            _ => None,
        }
    }

    /// `order` is called only for a partitioned filter.
    #[inline]
    pub(crate) fn ask_key(
        &self,
        key: &[u8],
        hash: KeyHash,
        order: impl FnOnce() -> Order,
    ) -> Answer {
        if self.whole_keys {
            self.ask(key, order, |block| block.ask_key(key, hash))
        } else {
            Answer::Unknown
        }
    }

    /// `key` is the seek's target, which picks the partition.
    pub(crate) fn ask_prefix(
        &self,
        key: &[u8],
        prefix: &[u8],
        order: impl FnOnce() -> Order,
    ) -> Answer {
        self.ask(key, order, |block| block.ask_prefix(prefix))
    }

    #[inline]
    fn ask(
        &self,
        key: &[u8],
        order: impl FnOnce() -> Order,
        probe: impl Fn(&FilterBlock<'_>) -> Answer,
    ) -> Answer {
        let ask_part = |index: usize| self.parts[index].as_ref().map_or(Answer::Unknown, &probe);
        if self.parts.len() == 1 {
            return ask_part(0);
        }
        let position = self.bounds.locate(key, order());
        match ask_part(position.rank) {
            // A bound need not be a stored key, so a key equal to one may open the next partition.
            Answer::Absent if position.exact => ask_part(position.rank + 1),
            answer => answer,
        }
    }
}
