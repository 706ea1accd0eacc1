//! The filters that SlateDB holds in its cache, and the statistics of their probes.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::{Arc, Mutex, PoisonError};

use skipstone_core::filter::range::span::{LONGEST, Span};
use skipstone_core::format::filter::Filter;
use skipstone_core::format::ranges::RangeFilter;
use skipstone_core::format::trailer::FormatError;
use skipstone_core::stats::counters::{Counters, Stripe};
use skipstone_core::stats::{Counts, Stats, Unusable};
use slatedb::bytes::BufMut;
use slatedb::{FilterQuery, FilterTarget, PrefixExtractor, PrefixTarget, RowEntry};

/// A decoded filter block.
pub(super) enum Block {
    Keys(Filter<'static>),
    Prefixes(Filter<'static>, Arc<dyn PrefixExtractor>),
    Ranges(RangeFilter<'static>),
    BuiltIn {
        filter: Arc<dyn slatedb::Filter>,
        prefixes: bool,
    },
    /// A block that did not parse. Its bytes are kept, so that a cache on disk stores what the
    /// table has.
    Unusable(Box<[u8]>, FormatError),
}

impl Block {
    pub(super) fn ours(
        filter: Filter<'static>,
        extractor: Option<Arc<dyn PrefixExtractor>>,
    ) -> Self {
        match extractor {
            Some(extractor) => Self::Prefixes(filter, extractor),
            None => Self::Keys(filter),
        }
    }

    /// Whether the table may have a match, or `None` for a kind of query that this block cannot
    /// answer.
    fn ask(&self, query: &FilterQuery) -> Option<bool> {
        match (self, &query.target) {
            (Self::Keys(filter), FilterTarget::Point(key)) => Some(filter.may_contain(key)),
            (Self::Prefixes(filter, extractor), FilterTarget::Prefix(prefix)) => {
                let len = extractor.prefix_len(&PrefixTarget::Prefix(prefix.clone()))?;
                Some(filter.may_contain_prefix(prefix.get(..len)?))
            }
            (Self::Ranges(filter), FilterTarget::Prefix(prefix)) => {
                Some(filter.may_contain_prefix(prefix))
            }
            (Self::Ranges(filter), FilterTarget::Range { lower, upper }) => {
                let (mut room, from) = (
                    [0; LONGEST],
                    match lower {
                        Bound::Included(from) | Bound::Excluded(from) => &from[..],
                        Bound::Unbounded => &[],
                    },
                );
                Some(filter.meets(match upper {
                    Bound::Included(last) => Span::new(from, last),
                    Bound::Excluded(to) => Span::before(from, to, &mut room),
                    Bound::Unbounded => Span::new(from, &[]),
                }))
            }
            (Self::BuiltIn { filter, .. }, FilterTarget::Point(_))
            | (Self::BuiltIn { filter, prefixes: true }, FilterTarget::Prefix(_)) => {
                Some(filter.might_match(query))
            }
            _ => None,
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Keys(filter) | Self::Prefixes(filter, _) => filter.as_bytes().len(),
            Self::Ranges(filter) => filter.as_bytes().len(),
            Self::BuiltIn { filter, .. } => filter.size(),
            Self::Unusable(bytes, _) => bytes.len(),
        }
    }
}

#[derive(Clone, Copy)]
enum Event {
    Skipped,
    Passed,
    Unfiltered,
    SeekSkipped,
    SeekPassed,
    RangeSkipped,
    RangePassed,
}

/// The statistics of all the filters of one `SlateFilters`.
pub(super) struct FilterMetrics {
    counters: Counters,
    /// The number and size of the filters now in memory, and a warning for each problem seen so
    /// far.
    held: Mutex<(Counts, BTreeSet<String>)>,
}

impl FilterMetrics {
    pub(super) fn new() -> Self {
        Self { counters: Counters::default(), held: Mutex::default() }
    }

    /// Adds a block to the totals or subtracts it, according to `change`.
    fn update_totals(&self, block: &Block, change: fn(u64, u64) -> u64) {
        let (held, warnings) = &mut *self.held.lock().unwrap_or_else(PoisonError::into_inner);
        held.tables =
            change(held.tables, (!matches!(block, Block::Prefixes(..) | Block::Ranges(_))).into());
        if let Block::Ranges(_) = block {
            held.range_filter_bytes = change(held.range_filter_bytes, block.len() as u64);
        }
        held.memory_bytes = change(held.memory_bytes, block.len() as u64);
        if let Block::Unusable(_, error) = block {
            held.unusable_tables = change(held.unusable_tables, 1);
            warnings.insert(format!(
                "a table is read for every key, as {}",
                Unusable::from(error.clone())
            ));
        }
    }

    pub(super) fn stats(&self) -> Stats {
        let (held, warnings) = self.held.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let sum = |event: Event| self.counters.sum(event as usize);
        let (reads_skipped, prefix_seeks_skipped) = (sum(Event::Skipped), sum(Event::SeekSkipped));
        let mut stats = Stats::default();
        (stats.total, stats.warnings) = (held, warnings.into_iter().collect());
        let total = &mut stats.total;
        (total.reads_skipped, total.probes) = (reads_skipped, reads_skipped + sum(Event::Passed));
        total.unfiltered_reads = sum(Event::Unfiltered);
        total.prefix_seeks_skipped = prefix_seeks_skipped;
        total.prefix_seeks = prefix_seeks_skipped + sum(Event::SeekPassed);
        total.range_seeks_skipped = sum(Event::RangeSkipped);
        total.range_seeks = total.range_seeks_skipped + sum(Event::RangePassed);
        total.filter_bytes = held.memory_bytes - held.range_filter_bytes;
        total.outcomes_unknown = true;
        stats
    }
}

/// A block that is included in the statistics until it is dropped.
struct TrackedBlock {
    block: Block,
    metrics: Arc<FilterMetrics>,
}

impl Drop for TrackedBlock {
    fn drop(&mut self) {
        self.metrics.update_totals(&self.block, u64::saturating_sub);
    }
}

/// A filter for SlateDB that counts its answers.
#[derive(Clone)]
pub(super) struct Counted(Arc<TrackedBlock>);

impl Counted {
    pub(super) fn share(block: Block, metrics: &Arc<FilterMetrics>) -> Arc<dyn slatedb::Filter> {
        metrics.update_totals(&block, u64::saturating_add);
        Arc::new(Self(Arc::new(TrackedBlock { block, metrics: metrics.clone() })))
    }
}

impl slatedb::Filter for Counted {
    fn might_match(&self, query: &FilterQuery) -> bool {
        let (block, point) = (&self.0.block, matches!(query.target, FilterTarget::Point(_)));
        let answer = block.ask(query);
        let event = match (answer, point) {
            (Some(false), _) if matches!(block, Block::Ranges(_)) => Event::RangeSkipped,
            (Some(true), _) if matches!(block, Block::Ranges(_)) => Event::RangePassed,
            (Some(false), true) => Event::Skipped,
            (Some(true), true) => Event::Passed,
            (Some(false), false) => Event::SeekSkipped,
            (Some(true), false) => Event::SeekPassed,
            (None, true) if matches!(block, Block::Unusable(..)) => Event::Unfiltered,
            (None, _) => return true,
        };
        self.0.metrics.counters.add(Stripe::current(), event as usize, 1);
        answer != Some(false)
    }

    fn encode(&self, writer: &mut dyn BufMut) {
        match &self.0.block {
            Block::Keys(filter) | Block::Prefixes(filter, _) => writer.put_slice(filter.as_bytes()),
            Block::Ranges(filter) => writer.put_slice(filter.as_bytes()),
            Block::BuiltIn { filter, .. } => filter.encode(writer),
            Block::Unusable(bytes, _) => writer.put_slice(bytes),
        }
    }

    fn size(&self) -> usize {
        self.0.block.len()
    }

    /// Each block already owns a buffer of its own size, so there is nothing to trim.
    fn clamp_allocated_size(&self) -> Arc<dyn slatedb::Filter> {
        Arc::new(self.clone())
    }
}

/// What a policy writes when it has no filter to give.
pub(super) struct Placeholder;

impl Placeholder {
    /// To SlateDB's own reader this is a Bloom filter of one probe with every bit set. An empty one
    /// would say "absent" of every key.
    pub(super) const BYTES: &[u8] = &[0, 1, 0xff];
}

impl slatedb::Filter for Placeholder {
    fn might_match(&self, _: &FilterQuery) -> bool {
        true
    }

    fn encode(&self, writer: &mut dyn BufMut) {
        writer.put_slice(Self::BYTES);
    }

    fn size(&self) -> usize {
        Self::BYTES.len()
    }

    fn clamp_allocated_size(&self) -> Arc<dyn slatedb::Filter> {
        Arc::new(Self)
    }
}

impl slatedb::FilterBuilder for Placeholder {
    fn add_entry(&mut self, _: &RowEntry) {}

    fn build(&mut self) -> Arc<dyn slatedb::Filter> {
        Arc::new(Self)
    }
}
