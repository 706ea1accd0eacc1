//! A table's whole filter in memory: one block, or all of its partitions, and any range filter.

use std::sync::Arc;

use super::block::FilterBlock;
use super::boundary_keys::BoundaryKeys;
use super::seek::Located;
use crate::host::Order;
use crate::host::{Answer, PrefixExtractor, TableFile, TableProperties};
use skipstone_core::budget::fit::Size;
use skipstone_core::filter::aligned::Block;
use skipstone_core::filter::hash::KeyHash;
use skipstone_core::format::filter::Filter;
use skipstone_core::format::ranges::RangeFilter;
use skipstone_core::stats::{FilterKind, Unusable};

type Part = Result<FilterBlock<'static>, Unusable>;

pub struct TableFilter {
    /// Never empty. A partition that is unusable does not spoil the others.
    parts: Vec<Part>,
    /// The last key of each partition but the final one.
    bounds: BoundaryKeys,
    whole_keys: bool,
    /// The name of the extractor whose prefixes went in, if any did.
    pub extractor: Option<Arc<str>>,
    /// Whether the table has any, and so may begin or end at a key that it does not store.
    pub has_range_deletions: bool,
    entries: u64,
    /// Without the range filter.
    bytes: usize,
    pub ranges: Option<RangeFilter<'static>>,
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
            bounds.memory_bytes() + parts.iter().flatten().map(FilterBlock::size).sum::<usize>();
        Self {
            parts,
            bounds,
            whole_keys,
            extractor: None,
            has_range_deletions: true,
            entries,
            bytes,
            ranges: None,
        }
    }

    /// Stands for a filter that the table lacks, so that it can have a range filter alone.
    pub fn missing() -> Self {
        Self::new(vec![Err(Unusable::Missing)], BoundaryKeys::default(), true, 0)
    }

    /// Notes whose prefixes the filter holds, which only its table records.
    pub fn of_table(self, properties: &TableProperties) -> Self {
        let extractor = properties.prefixes.then(|| properties.prefix_extractor.as_str().into());
        Self { extractor, has_range_deletions: properties.range_deletions > 0, ..self }
    }

    /// Reads the filter inside the table. Fails only if no part of it can be used.
    pub fn read(file: &dyn TableFile) -> Result<Self, Unusable> {
        let properties = file.properties();
        properties.check_filter_form()?;
        let listed = file.filter_partitions()?;
        if listed.is_empty() {
            return Err(Unusable::Damaged("it lists no partitions".to_owned()));
        }
        let bounds: Vec<&[u8]> =
            listed[..listed.len() - 1].iter().map(|part| &*part.last_key).collect();
        let parts = (listed.iter())
            .map(|part| {
                FilterBlock::parse(
                    Block::Owned(file.read_block(part.location)?),
                    file.stock_reader(),
                )
            })
            .collect();
        let filter = Self::new(
            parts,
            BoundaryKeys::new(&bounds),
            properties.whole_keys,
            properties.filter_entries(),
        );
        match filter.problem() {
            Some(problem) if filter.kind().is_none() => Err(problem.clone()),
            _ => Ok(filter.of_table(properties)),
        }
    }

    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    pub fn kind(&self) -> Option<FilterKind> {
        self.parts.iter().flatten().next().map(FilterBlock::kind)
    }

    pub fn is_ours(&self) -> bool {
        matches!(self.kind(), Some(FilterKind::Skipstone(_)))
    }

    /// What is wrong with the first partition that cannot be used.
    pub fn problem(&self) -> Option<&Unusable> {
        self.parts.iter().find_map(|part| part.as_ref().err())
    }

    pub fn memory_bytes(&self) -> usize {
        self.bytes + self.ranges.as_ref().map_or(0, |ranges| ranges.as_bytes().len())
    }

    /// What the table's properties say, which is all there is to go by for a stock block.
    pub fn claims_whole_keys(&self) -> bool {
        self.whole_keys
    }

    pub fn has_whole_keys(&self) -> bool {
        let mut ours = self.parts.iter().flatten().filter_map(FilterBlock::ours);
        self.whole_keys && ours.all(Filter::has_whole_keys)
    }

    /// The mean of `rate` over the partitions, by size. One that cannot be used passes every key.
    pub fn mean_rate(&self, mut rate: impl FnMut(&FilterBlock<'_>, f64) -> f64) -> f64 {
        let usable = || self.parts.iter().flatten();
        let total = usable().map(FilterBlock::size).sum::<usize>() as f64;
        let weighted = |block: &FilterBlock<'_>| {
            let share = block.size() as f64 / total;
            share * rate(block, share)
        };
        let passed: f64 = usable().map(weighted).sum();
        let spoilt = 1.0 - usable().count() as f64 / self.parts.len() as f64;
        spoilt + (1.0 - spoilt) * passed
    }

    pub fn expected_fp_rate(&self) -> f64 {
        self.mean_rate(|block, share| block.expected_fp_rate((self.entries as f64 * share) as u64))
    }

    /// What the filter would cost and pass after no step of shrinking, after one, and so on. A range
    /// filter goes whole, in the first step.
    pub fn sizes(&self) -> Vec<Size> {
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
                    FilterBlock::Stock(_) => (block.size(), 1.0),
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
    pub fn shrunk(&self, steps: u8) -> Self {
        let steps = steps - u8::from(self.ranges.is_some());
        let shrink = |part: &Part| match part {
            Ok(FilterBlock::Ours(filter)) => Ok(FilterBlock::Ours(filter.shrunk(steps))),
            Ok(FilterBlock::Stock(filter)) if steps == 0 => Ok(FilterBlock::Stock(filter.clone())),
            Ok(FilterBlock::Stock(_)) => Err(Unusable::NoRoom),
            Err(problem) => Err(problem.clone()),
        };
        let parts = self.parts.iter().map(shrink).collect();
        let shrunk = Self::new(parts, self.bounds.clone(), self.whole_keys, self.entries);
        Self {
            extractor: self.extractor.clone(),
            has_range_deletions: self.has_range_deletions,
            ..shrunk
        }
    }

    /// The filter, if it is a single block of ours that holds whole keys.
    #[inline]
    pub fn sole_block(&self) -> Option<&Filter<'static>> {
        match &*self.parts {
            [Ok(FilterBlock::Ours(filter))] if self.whole_keys && filter.has_whole_keys() => {
                Some(filter)
            }
            _ => None,
        }
    }

    #[inline]
    pub fn ask_key(&self, key: &[u8], hash: KeyHash, order: &Order) -> Answer {
        if self.whole_keys {
            self.ask(key, order, |block| block.ask_key(key, hash))
        } else {
            Answer::Unknown
        }
    }

    /// `key` is the seek's target, which picks the partition.
    pub fn ask_prefix(&self, key: &[u8], prefix: &[u8], order: &Order) -> Answer {
        self.ask(key, order, |block| block.ask_prefix(prefix))
    }

    /// Whether the table may hold any key of a prefix, on either side of the key that locates it.
    pub fn ask_whole_prefix(
        &self,
        sought: Located<'_>,
        extractor: &PrefixExtractor,
        order: &Order,
    ) -> Answer {
        if self.extractor.as_ref() != Some(&extractor.name) {
            return Answer::Unknown;
        }
        // The bounds of partitions are shortened keys, which an application's extractor may not accept.
        let position = self.bounds.locate_prefix(
            sought,
            &extractor.rule,
            |_| extractor.rule.is_built_in(),
            order,
        );
        match position.map(|at| &self.parts[at.rank]) {
            Some(Ok(block)) => block.ask_prefix(sought.prefix),
            Some(Err(_)) => Answer::Unknown,
            None => Answer::Maybe,
        }
    }

    #[inline]
    fn ask(&self, key: &[u8], order: &Order, probe: impl Fn(&FilterBlock<'_>) -> Answer) -> Answer {
        let ask_part = |index: usize| self.parts[index].as_ref().map_or(Answer::Unknown, &probe);
        if self.parts.len() == 1 {
            return ask_part(0);
        }
        let position = self.bounds.locate(key, order);
        match ask_part(position.rank) {
            // A bound need not be a stored key, so a key equal to one may open the next partition.
            Answer::Absent if position.exact => ask_part(position.rank + 1),
            answer => answer,
        }
    }
}
