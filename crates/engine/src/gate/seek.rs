//! The gate's checks of iterator seeks, prefixes and key ranges.

use std::sync::atomic::Ordering;

use skipstone_core::filter::range::span::{LONGEST, Span};
use skipstone_core::stats::counters::Stripe;

use super::counters::Outcome;
use super::probe::{FamilySnapshot, SearchMemtables};
use super::state::Gate;
use super::views::Views;
use crate::host::{Answer, Answered, ColumnFamily, Extractor, IteratorPlan, Order, ReadKind};
use crate::table::seek::{Located, Seek};

impl Gate {
    /// Decides how a new iterator is wrapped. `bounded` says whether it has a lower or upper bound.
    pub fn plan_iterator(
        &self,
        family: &impl ColumnFamily,
        prefix_same_as_start: bool,
        bounded: bool,
    ) -> IteratorPlan {
        let views = self.publisher.views.load();
        let can_answer =
            |it: &FamilySnapshot| it.tables.extractor.is_some() || it.tables.has_ranges;
        let served =
            (prefix_same_as_start || bounded) && views.snapshot(family).is_some_and(can_answer);
        // Creating RocksDB's iterator can be deferred only in a writable database. Read-only and
        // secondary databases create their iterators differently.
        if served && self.publisher.catalog.writable.load(Ordering::Relaxed) {
            IteratorPlan::Deferred
        } else if served || prefix_same_as_start {
            IteratorPlan::Eager
        } else {
            self.counters(views.of(family)).record_ungated_scan();
            IteratorPlan::Unwrapped
        }
    }

    /// Whether the seek surely finds nothing. `made_after` is the number of the current
    /// SuperVersion, read just before the iterator was made.
    pub fn rules_out_seek(
        &self,
        family: &impl ColumnFamily,
        seek: &Seek<'_>,
        made_after: u64,
        search_memtables: SearchMemtables<'_>,
    ) -> bool {
        let (views, mut room) = (self.publisher.views.load(), [0; LONGEST]);
        let has_ranges = views.snapshot(family).is_some_and(|snapshot| snapshot.tables.has_ranges);
        let span = if has_ranges { seek.span(&mut room) } else { None };
        let kind = if span.is_some() { ReadKind::RangeSeek } else { ReadKind::PrefixSeek };
        let ruled_out = self.rules_out_with(&views, family, kind, |snapshot, stripe| {
            if !snapshot.covers_iterator(made_after) {
                return Some(Outcome::OlderIterator);
            }
            snapshot.ask_prefix_and_range(
                search_memtables,
                |it| seek.prefix(it, &snapshot.tables.order),
                span,
                stripe,
            )
        });
        if ruled_out && views.of(family).is_some_and(|view| view.has_statistics) {
            family.record_answered(Answered::Seek, 0);
        }
        ruled_out
    }

    /// Whether it is sure that no key starts with `start`.
    pub fn rules_out_start(
        &self,
        family: &impl ColumnFamily,
        start: &[u8],
        search_memtables: SearchMemtables<'_>,
    ) -> bool {
        let views = self.publisher.views.load();
        self.rules_out_with(&views, family, ReadKind::MayExist, |snapshot, stripe| {
            // An application's comparator may accept only whole keys.
            if matches!(snapshot.tables.order, Order::Custom(_)) {
                return None;
            }
            let span = Some(Span::new(start, start));
            let outcome = snapshot.ask_prefix_and_range(
                search_memtables,
                |it| Some(Located { key: start, prefix: it.prefix_of_all_under(start)? }),
                span,
                stripe,
            );
            if outcome == Some(Outcome::Unfiltered) {
                snapshot.note_misses(start, &self.publisher.catalog);
            }
            outcome
        })
    }

    /// Whether it is sure that no key is in `[from, to)`.
    pub fn rules_out_range(
        &self,
        family: &impl ColumnFamily,
        from: &[u8],
        to: &[u8],
        search_memtables: SearchMemtables<'_>,
    ) -> bool {
        let (views, mut room) = (self.publisher.views.load(), [0; LONGEST]);
        let span = Some(Span::before(from, to, &mut room));
        self.rules_out_with(&views, family, ReadKind::MayExist, |snapshot, stripe| {
            if snapshot.tables.has_ranges && from >= to {
                return Some(Outcome::Rejected);
            }
            let outcome = snapshot.ask_prefix_and_range(search_memtables, |_| None, span, stripe);
            if outcome == Some(Outcome::Unfiltered) {
                snapshot.note_misses(from, &self.publisher.catalog);
            }
            outcome
        })
    }

    /// Calls `ask` with the snapshot if that is up to date, counts the outcome, and returns whether
    /// the read is rejected. `ask` returns `None` if the read has no prefix or range that a filter
    /// can check.
    fn rules_out_with<'v>(
        &self,
        views: &'v Views,
        family: &impl ColumnFamily,
        kind: ReadKind,
        ask: impl FnOnce(&'v FamilySnapshot, Stripe) -> Option<Outcome>,
    ) -> bool {
        let (stripe, view) = (Stripe::current(), views.of(family));
        let outcome = match self.live_snapshot(view, family).map(|snapshot| ask(snapshot, stripe)) {
            Ok(None) if matches!(kind, ReadKind::PrefixSeek) => {
                self.counters(view).record_ungated_scan();
                return false;
            }
            Ok(outcome) => outcome.unwrap_or(Outcome::Passed),
            Err(reason) => reason,
        };
        self.counters(view).record(stripe, kind, outcome, 0) == Outcome::Rejected
    }
}

impl FamilySnapshot {
    /// Checks the prefix, which is cheaper, and then the range unless the prefix is absent. Returns
    /// `None` if neither can be checked.
    fn ask_prefix_and_range<'a>(
        &'a self,
        search_memtables: SearchMemtables<'_>,
        prefix: impl FnOnce(&'a Extractor) -> Option<Located<'a>>,
        span: Option<Span<'_>>,
        stripe: Stripe,
    ) -> Option<Outcome> {
        let extractor = self.tables.extractor.as_ref();
        let by_prefix =
            extractor.and_then(|it| Some(self.ask_prefix(prefix(&it.rule)?, it, stripe)));
        let span = span.filter(|_| self.tables.has_ranges && by_prefix != Some(Answer::Absent));
        span.map(|span| self.ask_range(search_memtables, span, stripe))
            .or(by_prefix)
            .map(Outcome::from)
    }
}
