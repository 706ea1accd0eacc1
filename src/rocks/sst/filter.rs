//! A table's whole filter in memory: one block, or all of its partitions, and any range filter.

use super::block::{Answer, FilterBlock};
use super::boundary_keys::BoundaryKeys;
use super::file::TableFile;
use super::order::Order;
use super::seek::Located;
use crate::budget::fit::Size;
use crate::filter::aligned::{AlignedBytes, Block};
use crate::filter::hash::KeyHash;
use crate::format::filter::Filter;
use crate::format::ranges::RangeFilter;
use crate::rocks::sys::{SliceTransform, TableFacts};
use crate::stats::{FilterKind, Unusable};

type Part = Result<FilterBlock<'static>, Unusable>;

pub(crate) struct TableFilter {
    /// Never empty. A partition that is unusable does not spoil the others.
    parts: Vec<Part>,
    /// The last key of each partition but the final one.
    bounds: BoundaryKeys,
    whole_keys: bool,
    /// The name of the extractor whose prefixes went in, if any did.
    extractor: Option<Box<str>>,
    entries: u64,
    /// Without the range filter.
    bytes: usize,
    pub(crate) ranges: Option<RangeFilter<'static>>,
}

impl From<Filter<'static>> for TableFilter {
    fn from(filter: Filter<'static>) -> Self {
        let entries = filter.entries();
        Self::new(vec![Ok(FilterBlock::Ours(filter))], BoundaryKeys::default(), true, entries)
    }
}

impl TableFilter {
    fn new(parts: Vec<Part>, bounds: BoundaryKeys, whole_keys: bool, entries: u64) -> Self {
        let bytes =
            bounds.memory_bytes() + parts.iter().flatten().map(FilterBlock::len).sum::<usize>();
        Self { parts, bounds, whole_keys, extractor: None, entries, bytes, ranges: None }
    }

    /// Stands for a filter that the table lacks, so that it can have a range filter alone.
    pub(crate) fn missing() -> Self {
        Self::new(vec![Err(Unusable::Missing)], BoundaryKeys::default(), true, 0)
    }

    /// Notes whose prefixes the filter holds, which only its table records.
    pub(crate) fn of_table(self, facts: &TableFacts<'_>) -> Self {
        Self { extractor: facts.prefixes.then(|| facts.prefix_extractor.text().into()), ..self }
    }

    /// Reads the filter inside the table. Fails only if no part of it can be used.
    pub(crate) fn read(file: &TableFile) -> Result<Self, Unusable> {
        let (listed, facts) = (file.filter_parts()?, file.facts());
        let bounds: Vec<&[u8]> =
            listed[..listed.len() - 1].iter().map(|part| &*part.last_key).collect();
        let parts = (listed.iter())
            .map(|part| FilterBlock::parse(Block::Owned(file.read_block(part.place)?)))
            .collect();
        let filter =
            Self::new(parts, BoundaryKeys::new(&bounds), facts.whole_keys, facts.filter_entries());
        match filter.flaw() {
            Some(flaw) if filter.kind().is_none() => Err(flaw.clone()),
            _ => Ok(filter.of_table(&facts)),
        }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn parts(&self) -> &[Part] {
        &self.parts
    }

    pub(crate) fn kind(&self) -> Option<FilterKind> {
        self.parts.iter().flatten().next().map(FilterBlock::kind)
    }

    /// What is wrong with the first partition that cannot be used.
    pub(crate) fn flaw(&self) -> Option<&Unusable> {
        self.parts.iter().find_map(|part| part.as_ref().err())
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.bytes + self.ranges.as_ref().map_or(0, |ranges| ranges.as_bytes().len())
    }

    /// What the table's properties say, which is all there is to go by for a stock block.
    #[cfg(feature = "cli")]
    pub(crate) fn claims_whole_keys(&self) -> bool {
        self.whole_keys
    }

    pub(crate) fn has_whole_keys(&self) -> bool {
        let mut ours = self.parts.iter().flatten().filter_map(FilterBlock::ours);
        self.whole_keys && ours.all(Filter::has_whole_keys)
    }

    /// The mean of `rate` over the partitions, by size. One that cannot be used passes every key.
    pub(crate) fn mean_rate(&self, mut rate: impl FnMut(&FilterBlock<'_>, f64) -> f64) -> f64 {
        let usable = || self.parts.iter().flatten();
        let total = usable().map(FilterBlock::len).sum::<usize>() as f64;
        let weighted = |block: &FilterBlock<'_>| {
            let share = block.len() as f64 / total;
            share * rate(block, share)
        };
        let passed: f64 = usable().map(weighted).sum();
        let spoilt = 1.0 - usable().count() as f64 / self.parts.len() as f64;
        spoilt + (1.0 - spoilt) * passed
    }

    pub(crate) fn expected_fp_rate(&self) -> f64 {
        self.mean_rate(|block, share| block.expected_fp_rate((self.entries as f64 * share) as u64))
    }

    /// What the filter would cost and pass after no step of shrinking, after one, and so on. A range
    /// filter goes whole, in the first step.
    pub(crate) fn sizes(&self) -> Vec<Size> {
        let mut sizes = vec![Size { bytes: self.bytes, rate: self.expected_fp_rate() }];
        if self.ranges.is_some() {
            sizes.insert(0, Size { bytes: self.memory_bytes(), ..sizes[0] });
            sizes.retain(|size| size.bytes > 0);
        }
        for steps in (1..u8::MAX).take_while(|_| self.bytes > 0) {
            let mut bytes = self.bounds.memory_bytes();
            let rate = self.mean_rate(|block, _| {
                let (len, rate) = match block {
                    FilterBlock::Ours(filter) => filter.size_after(steps),
                    FilterBlock::Stock(_) => (block.len(), 1.0),
                };
                bytes += len;
                rate
            });
            if bytes >= sizes[sizes.len() - 1].bytes {
                break;
            }
            sizes.push(Size { bytes, rate });
        }
        sizes
    }

    /// A copy that is smaller by at least one step, and passes all that this one does. RocksDB's own filters cannot shrink.
    pub(crate) fn shrunk(&self, steps: u8) -> Self {
        let steps = steps - u8::from(self.ranges.is_some());
        let shrink = |part: &Part| match part {
            Ok(FilterBlock::Ours(filter)) => Ok(FilterBlock::Ours(filter.shrunk(steps))),
            Ok(FilterBlock::Stock(filter)) if steps == 0 => {
                FilterBlock::parse(Block::Owned(AlignedBytes::copy_of(filter.as_bytes())))
            }
            Ok(FilterBlock::Stock(_)) => Err(Unusable::NoRoom),
            Err(flaw) => Err(flaw.clone()),
        };
        let parts = self.parts.iter().map(shrink).collect();
        let shrunk = Self::new(parts, self.bounds.clone(), self.whole_keys, self.entries);
        Self { extractor: self.extractor.clone(), ..shrunk }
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

    /// Whether the table may hold any key of a prefix, on either side of the key that locates it.
    /// `name` is the extractor's.
    pub(crate) fn ask_whole_prefix(
        &self,
        sought: Located<'_>,
        (extractor, name): (&SliceTransform, &str),
        order: Order,
    ) -> Answer {
        if self.extractor.as_deref() != Some(name) {
            return Answer::Unknown;
        }
        match self.bounds.locate_prefix(sought, extractor, order).map(|at| &self.parts[at.rank]) {
            Some(Ok(block)) => block.ask_prefix(sought.prefix),
            Some(Err(_)) => Answer::Unknown,
            None => Answer::Maybe,
        }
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
