//! The gate's answers about prefixes and ranges.

use std::sync::atomic::Ordering;

use super::probe::FamilyMirror;
use super::publisher::Views;
use super::state::Gate;
use super::tally::Tally;
use crate::filter::range::span::{LONGEST, Span};
use crate::rocks::sst::seek::Located;
use crate::rocks::sys::{
    Answer, Answered, ColumnFamilyData, IteratorPlan, ReadKind, Seek, SliceTransform,
};
use crate::stats::counters::Stripe;

impl Gate {
    pub(crate) fn plan_iterator(
        &self,
        family: &ColumnFamilyData,
        prefix_same_as_start: bool,
        bounded: bool,
    ) -> IteratorPlan {
        let views = self.publisher.views.load();
        let can_answer = |it: &FamilyMirror| it.tables.extractor.is_some() || it.tables.has_ranges;
        let served =
            (prefix_same_as_start || bounded) && views.mirror(family).is_some_and(can_answer);
        // A database that only reads makes its iterators in a way of its own.
        if served && self.publisher.catalog.writable.load(Ordering::Relaxed) {
            IteratorPlan::Defer
        } else if served || prefix_same_as_start {
            IteratorPlan::Watch
        } else {
            self.tallies(views.of(family)).record_ungated_scan();
            IteratorPlan::LeaveAlone
        }
    }

    /// Whether the seek surely finds nothing. `made_after` is the live version's number from just
    /// before the iterator was made.
    pub(crate) fn rules_out_seek(
        &self,
        family: &ColumnFamilyData,
        seek: &Seek<'_>,
        made_after: u64,
    ) -> bool {
        let (views, mut room) = (self.publisher.views.load(), [0; LONGEST]);
        let has_ranges = views.mirror(family).is_some_and(|mirror| mirror.tables.has_ranges);
        let span = if has_ranges { seek.span(&mut room) } else { None };
        let kind = if span.is_some() { ReadKind::RangeSeek } else { ReadKind::PrefixSeek };
        let ruled_out = self.rules_out_with(&views, family, kind, |mirror, stripe| {
            if !mirror.covers_iterator(made_after) {
                return Some(Tally::OlderIterator);
            }
            mirror.ask_both(family, |it| seek.prefix(it, mirror.tables.order), span, stripe)
        });
        if ruled_out && views.of(family).is_some_and(|view| view.has_statistics) {
            family.count_answered(Answered::Seek, 0);
        }
        ruled_out
    }

    /// Whether it is sure that no key starts with `start`.
    pub(crate) fn rules_out_start(&self, family: &ColumnFamilyData, start: &[u8]) -> bool {
        let views = self.publisher.views.load();
        self.rules_out_with(&views, family, ReadKind::MayExist, |mirror, stripe| {
            let span = Some(Span::new(start, start));
            mirror.ask_both(
                family,
                |it| Some(Located { key: start, prefix: it.prefix_of_all_under(start)? }),
                span,
                stripe,
            )
        })
    }

    /// Whether it is sure that no key is in `[from, to)`.
    pub(crate) fn rules_out_range(
        &self,
        family: &ColumnFamilyData,
        from: &[u8],
        to: &[u8],
    ) -> bool {
        let (views, mut room) = (self.publisher.views.load(), [0; LONGEST]);
        let span = Some(Span::before(from, to, &mut room));
        self.rules_out_with(&views, family, ReadKind::MayExist, |mirror, stripe| {
            if mirror.tables.has_ranges && from >= to {
                return Some(Tally::Rejected);
            }
            mirror.ask_both(family, |_| None, span, stripe)
        })
    }

    /// `ask` gives `None` if there is no one prefix or range that a filter could be asked about.
    fn rules_out_with<'v>(
        &self,
        views: &'v Views,
        family: &ColumnFamilyData,
        kind: ReadKind,
        ask: impl FnOnce(&'v FamilyMirror, Stripe) -> Option<Tally>,
    ) -> bool {
        let (stripe, view) = (Stripe::current(), views.of(family));
        let tally = match self.live_mirror(view, family).map(|mirror| ask(mirror, stripe)) {
            Ok(None) if matches!(kind, ReadKind::PrefixSeek) => {
                self.tallies(view).record_ungated_scan();
                return false;
            }
            Ok(tally) => tally.unwrap_or(Tally::Passed),
            Err(reason) => reason,
        };
        self.tallies(view).record(stripe, kind, tally, 0) == Tally::Rejected
    }
}

impl FamilyMirror {
    /// Asks about the prefix first, since that is cheaper.
    fn ask_both<'a>(
        &'a self,
        family: &ColumnFamilyData,
        prefix: impl FnOnce(&'a SliceTransform) -> Option<Located<'a>>,
        span: Option<Span<'_>>,
        stripe: Stripe,
    ) -> Option<Tally> {
        let extractor = self.tables.extractor.as_ref();
        let by_prefix =
            extractor.and_then(|it| Some(self.ask_prefix(prefix(it.get())?, it, stripe)));
        let span = span.filter(|_| self.tables.has_ranges && by_prefix != Some(Answer::Absent));
        span.map(|span| self.ask_range(family, span, stripe)).or(by_prefix).map(Tally::from)
    }
}
