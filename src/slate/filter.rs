//! The filters that SlateDB holds in its cache, and the counts of what they answered.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::{Arc, Mutex, PoisonError};

use slatedb::bytes::BufMut;
use slatedb::{FilterQuery, FilterTarget, PrefixExtractor, PrefixTarget, RowEntry};

use crate::filter::range::span::{LONGEST, Span};
use crate::format::filter::Filter;
use crate::format::ranges::RangeFilter;
use crate::format::trailer::FormatError;
use crate::stats::counters::{Counters, Stripe};
use crate::stats::{Counts, Stats, Unusable};

pub(super) enum Block {
    Keys(Filter<'static>),
    Prefixes(Filter<'static>, Arc<dyn PrefixExtractor>),
    Ranges(RangeFilter<'static>),
    BuiltIn {
        filter: Arc<dyn slatedb::Filter>,
        prefixes: bool,
    },
    /// Keeps its bytes, so that a cache on disk stores what the table has.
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

    /// `None` for a question that this block does not answer.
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

pub(super) struct Ledger {
    counters: Counters,
    /// The filters that are in memory now, and what was wrong with any so far.
    held: Mutex<(Counts, BTreeSet<String>)>,
}

impl Ledger {
    pub(super) fn new() -> Self {
        Self { counters: Counters::new(), held: Mutex::default() }
    }

    fn enter(&self, block: &Block, change: fn(u64, u64) -> u64) {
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
        let total = Counts {
            probes: reads_skipped + sum(Event::Passed),
            reads_skipped,
            unfiltered_reads: sum(Event::Unfiltered),
            prefix_seeks: prefix_seeks_skipped + sum(Event::SeekPassed),
            prefix_seeks_skipped,
            range_seeks: sum(Event::RangeSkipped) + sum(Event::RangePassed),
            range_seeks_skipped: sum(Event::RangeSkipped),
            filter_bytes: held.memory_bytes - held.range_filter_bytes,
            outcomes_unknown: true,
            ..held
        };
        Stats { total, warnings: warnings.into_iter().collect(), ..Stats::default() }
    }
}

struct Entered {
    block: Block,
    ledger: Arc<Ledger>,
}

impl Drop for Entered {
    fn drop(&mut self) {
        self.ledger.enter(&self.block, u64::saturating_sub);
    }
}

#[derive(Clone)]
pub(super) struct Counted(Arc<Entered>);

impl Counted {
    pub(super) fn share(block: Block, ledger: &Arc<Ledger>) -> Arc<dyn slatedb::Filter> {
        ledger.enter(&block, u64::saturating_add);
        Arc::new(Self(Arc::new(Entered { block, ledger: ledger.clone() })))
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
        self.0.ledger.counters.add(Stripe::current(), event as usize, 1);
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

    /// Every block has a buffer of its own already.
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
