//! The table shim's decisions. The shim wraps RocksDB's reader of one table, and asks the table's filter
//! before RocksDB touches an index or a data block.

use std::sync::atomic::{AtomicU8, Ordering};

use skipstone_core::filter::hash::KeyHash;
use skipstone_core::filter::layout::BATCH;
use skipstone_core::filter::range::span::LONGEST;
use skipstone_core::stats::Unusable;
use skipstone_core::stats::counters::Stripe;
use smallvec::SmallVec;

use crate::catalog::Site;
use crate::catalog::holds::TableHold;
use crate::catalog::table::Event;
use crate::gate::GateAnswers;
use crate::host::{
    Answer, FilterForm, Found, GateDecision, Order, Placement, PrefixExtractor, ScanMode,
    TableFile, TableIteratorPlan,
};
use crate::installation::Installation;
use crate::table::block::FilterBlock;
use crate::table::seek::Seek;

/// How many lookups that expect a hit must find their keys in a table before such lookups skip its filter.
const HITS_BEFORE_SKIPPING: u8 = 16;

/// Stands for that count once one of them has missed. The filter is then asked for as long as the table is
/// open, so skipping it wastes about one read for each table.
const HAS_MISSED: u8 = u8::MAX;

/// How RocksDB reads a table that it has just opened.
pub struct ReaderSetup {
    pub order: Order,
    /// The extractor that the table was written with, if it is known and may be used.
    pub extractor: Option<PrefixExtractor>,
    pub comparator_may_alias: bool,
    pub has_timestamps: bool,
    /// Whether lookups ask the filter about whole keys, and not about their prefixes.
    pub whole_key_filtering: bool,
    /// Whether RocksDB would pin the table's filter, or all of its partitions, in the block cache.
    pub pins_filter: bool,
    /// Why the table's filter could not be located.
    pub failure: Option<Unusable>,
}

/// Lives as long as RocksDB has the table open.
pub struct TableShim {
    table: TableHold,
    order: Order,
    /// `None` if no seek may skip the table because of its prefix.
    extractor: Option<PrefixExtractor>,
    placement: Placement,
    has_policy: bool,
    watches_seeks: bool,
    has_timestamps: bool,
    /// Up to `HITS_BEFORE_SKIPPING`, or else `HAS_MISSED`.
    expected_hits: AtomicU8,
}

/// An audit reads the table even though its filter has ruled the key out.
#[inline]
fn audited(answer: Answer, decision: GateDecision) -> Answer {
    if answer == Answer::Absent && decision == GateDecision::Audit { Answer::Audit } else { answer }
}

impl TableShim {
    pub fn open(
        installation: &Installation,
        site: &Site<'_>,
        file: &dyn TableFile,
        setup: ReaderSetup,
    ) -> Self {
        let (properties, options) = (file.properties(), file.source().options());
        // The comparator may have been set after `install` checked the options.
        let aliases = setup.comparator_may_alias && !installation.has_bytewise_promise(properties);
        let catalog = installation.take_into_use();
        let problem = if aliases { Some(Unusable::Comparator) } else { setup.failure };
        let located = problem.is_none().then_some(file);
        let table = catalog.open(site, file, problem, setup.pins_filter);
        // If it has a filter but does not ask it about whole keys, RocksDB gives every key to the extractor.
        let may_have_filter = setup.whole_key_filtering || setup.extractor.is_some();
        // Until 9.5, RocksDB could leave a prefix out of the partition that a seek for it ends up in.
        let lacks_prefixes =
            properties.filter_form == FilterForm::Partitioned && !properties.has_largest_sequence;
        Self {
            placement: if may_have_filter { table.placement(located) } else { Placement::Nowhere },
            table,
            order: setup.order,
            extractor: setup.extractor.filter(|_| !lacks_prefixes),
            has_policy: options.has_policy,
            // With `optimize_filters_for_hits` some tables have no shim, and a scan could begin unseen in one.
            watches_seeks: !options.has_policy && !catalog.gated && !options.filters_for_hits,
            has_timestamps: setup.has_timestamps,
            expected_hits: AtomicU8::new(0),
        }
    }

    pub fn table(&self) -> &TableHold {
        &self.table
    }

    /// Where the filter is that RocksDB's own reader should ask about prefixes and cached blocks.
    pub fn placement(&self) -> Placement {
        self.placement
    }

    /// Counts the lookup if the answer is `Absent`. Otherwise [`record_lookup`](Self::record_lookup) does.
    #[inline]
    pub fn check_key(
        &self,
        key: &[u8],
        decision: GateDecision,
        from_gate: &GateAnswers<'_>,
    ) -> Answer {
        let hits = (decision == GateDecision::ExpectHit)
            .then(|| self.expected_hits.load(Ordering::Relaxed))
            .filter(|&hits| hits != HAS_MISSED);
        if hits == Some(HITS_BEFORE_SKIPPING) {
            return Answer::ExpectHit;
        }
        let answer = match from_gate.for_table(0, key, &self.table) {
            (_, Some(answer)) => answer,
            (hash, None) => {
                let Some(filter) = &*self.table.filter.load() else { return Answer::Unknown };
                self.settle(key, hash, filter.ask_key(key, hash, &self.order), decision)
            }
        };
        if let Some(hits) = hits {
            let next = if answer == Answer::Maybe { hits + 1 } else { HAS_MISSED };
            self.expected_hits.store(next, Ordering::Relaxed);
        }
        if answer == Answer::Absent {
            self.table.count(Stripe::current(), Event::Skipped, 1);
        }
        answer
    }

    /// [`check_key`](Self::check_key) for a batch of at most [`BATCH`] keys. `places` has the index of each
    /// key in the read that the gate saw, and `answers` must start as `Unknown`.
    pub fn check_keys(
        &self,
        keys: &[impl AsRef<[u8]>],
        places: &[usize],
        decision: GateDecision,
        from_gate: &GateAnswers<'_>,
        answers: &mut [Answer],
    ) {
        let (mut unanswered, mut hashes) =
            (SmallVec::<[_; BATCH]>::new(), SmallVec::<[_; BATCH]>::new());
        for (index, (key, &place)) in keys.iter().zip(places).enumerate() {
            match from_gate.for_table(place, key.as_ref(), &self.table) {
                (_, Some(answer)) => answers[index] = answer,
                (hash, None) => _ = (unanswered.push(index), hashes.push(hash)),
            }
        }
        if !unanswered.is_empty()
            && let Some(filter) = &*self.table.filter.load()
        {
            let mut passed = [true; BATCH];
            let sole = filter
                .sole_block()
                .inspect(|block| block.may_contain_each_hash(&hashes, &mut passed[..hashes.len()]));
            for ((&index, &hash), passed) in unanswered.iter().zip(&hashes).zip(passed) {
                let key = keys[index].as_ref();
                let answer = if sole.is_some() {
                    Answer::from_probe(passed)
                } else {
                    filter.ask_key(key, hash, &self.order)
                };
                answers[index] = self.settle(key, hash, answer, decision);
            }
        }
        let skipped = answers.iter().filter(|&&answer| answer == Answer::Absent).count();
        self.table.count(Stripe::current(), Event::Skipped, skipped as u64);
    }

    /// Corrects a filter's answer for a known false positive, and for an audit.
    #[inline]
    fn settle(&self, key: &[u8], hash: KeyHash, answer: Answer, decision: GateDecision) -> Answer {
        audited(
            self.table.catalog.false_positives.correct(self.table.lookup_of(key, hash), answer),
            decision,
        )
    }

    /// Asks a block that RocksDB has loaded into its cache about a key or a prefix.
    pub fn check_cached_block(
        &self,
        block: &Result<FilterBlock<'_>, Unusable>,
        entry: &[u8],
        decision: GateDecision,
    ) -> Answer {
        match block {
            Ok(_) if self.table.is_distrusted() => Answer::Unknown,
            Ok(block) => {
                let answer = block.ask_entry(entry);
                if answer == Answer::Absent {
                    self.table.catalog.note_miss(&self.table, Some(block));
                }
                audited(answer, decision)
            }
            Err(reason) => {
                self.table.report(reason.clone());
                Answer::Unknown
            }
        }
    }

    pub fn has_filter_in_memory(&self) -> bool {
        self.table.filter.load().is_some()
    }

    /// Counts a miss that no filter could answer, towards loading a cold one.
    #[inline]
    pub fn note_miss(&self) {
        self.table.catalog.note_miss(&self.table, None);
    }

    pub fn record_cache_failure(&self) {
        let cause = "RocksDB could not load it into the block cache; `skipstone verify` says why";
        self.table.report(Unusable::Unreadable(cause.to_owned()));
    }

    /// Counts a lookup that went on to read the table. Returns true after a false positive that has
    /// happened before: the host should then search the table for any version of the key, and call
    /// [`remember_absent`](Self::remember_absent) if there is none.
    #[inline]
    pub fn record_lookup(&self, key: &[u8], answer: Answer, found: Found) -> bool {
        let event = match (answer, found) {
            (Answer::ExpectHit, _) => {
                if found != Found::Yes {
                    self.expected_hits.store(HAS_MISSED, Ordering::Relaxed);
                }
                return false;
            }
            (Answer::Unknown, Found::No) => {
                self.note_miss();
                Event::Unfiltered
            }
            (Answer::Unknown, _) => Event::Unfiltered,
            (Answer::Maybe, Found::No) => Event::FalsePositive,
            (Answer::Maybe, _) => Event::Passed,
            (Answer::Audit, Found::Yes) => {
                self.table.catalog.distrust(&self.table);
                Event::Unfiltered
            }
            (Answer::Absent | Answer::Audit, _) => Event::Skipped,
        };
        self.table.count(Stripe::current(), event, 1);
        matches!(event, Event::FalsePositive)
            && !self.has_timestamps
            && self
                .table
                .catalog
                .false_positives
                .note_false_positive(self.table.lookup_of(key, KeyHash::of(key)))
    }

    pub fn remember_absent(&self, key: &[u8]) {
        self.table.catalog.false_positives.remember(self.table.lookup_of(key, KeyHash::of(key)));
    }
}

/// Seeks.
impl TableShim {
    /// For a new iterator of the user's. `has_extractor` says whether its column family has one.
    pub fn plan_iterator(&self, mode: ScanMode, has_extractor: bool) -> TableIteratorPlan {
        let watch_seeks = self.watches_seeks && (mode.prefix_same_as_start || mode.has_upper_bound);
        // In a prefix seek, RocksDB takes a table that yields nothing for the end of its whole level.
        let total_order = !has_extractor || mode.total_order_seek || mode.auto_prefix_mode;
        // A tailing iterator forgets a table that yields nothing, an asynchronous seek is made twice, and a
        // skipped seek would not be watched.
        let must_seek =
            mode.tailing || mode.async_io || (self.watches_seeks && mode.prefix_same_as_start);
        let has_ranges = self.table.wants_ranges && self.order.is_bytewise();
        TableIteratorPlan {
            watch_seeks,
            check_ranges: has_ranges && mode.has_upper_bound && total_order && !must_seek,
        }
    }

    /// Whether RocksDB's seek for `key` may ask the filter about that key's prefix. A table that is ruled
    /// out then stays out of the whole scan. `scan` is the user's seek, as far as it is known.
    pub fn may_filter_by_prefix(&self, key: &[u8], scan: &Seek<'_>, mode: ScanMode) -> bool {
        // A tailing iterator would forget the table for its later seeks too.
        let Some(extractor) = self.extractor.as_ref().filter(|_| !mode.tailing) else {
            return false;
        };
        // A user who set a filter policy gets the skipping that stock RocksDB does. But a scan in total order
        // that turns round seeks again from a neighbouring prefix, and must find the table.
        if self.has_policy && !mode.total_order_seek {
            return true;
        }
        let confined_to = scan.prefix(&extractor.rule, &self.order);
        confined_to.is_some_and(|it| extractor.rule.prefix_of(key) == Some(it.prefix))
    }

    /// `key` is the seek's target, which picks the partition.
    pub fn check_prefix(&self, key: &[u8], prefix: &[u8], decision: GateDecision) -> Answer {
        let Some(filter) = &*self.table.filter.load() else { return Answer::Unknown };
        audited(filter.ask_prefix(key, prefix, &self.order), decision)
    }

    pub fn record_prefix_seek(&self, answer: Answer) {
        match answer {
            Answer::Absent => self.table.count(Stripe::current(), Event::SeekSkipped, 1),
            Answer::Maybe => self.table.count(Stripe::current(), Event::SeekPassed, 1),
            Answer::Unknown => self.note_miss(),
            Answer::Audit | Answer::ExpectHit => {}
        }
    }

    /// Whether the table's range filter shows that it has no key for the seek.
    pub fn rules_out_range(&self, seek: &Seek<'_>) -> bool {
        let (filter, mut room) = (self.table.filter.load(), [0; LONGEST]);
        let ranges = filter.as_ref().and_then(|filter| filter.ranges.as_ref());
        if ranges.is_none() {
            self.note_miss();
        }
        let Some((ranges, span)) = ranges.zip(seek.span(&mut room)) else { return false };
        let empty = !ranges.meets(span);
        self.table.count(
            Stripe::current(),
            if empty { Event::RangeSkipped } else { Event::RangePassed },
            1,
        );
        empty
    }
}
