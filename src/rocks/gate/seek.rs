//! The gate's answers about prefixes.

use super::probe::FamilyMirror;
use super::state::Gate;
use super::tally::Tally;
use crate::rocks::sst::seek::Located;
use crate::rocks::sys::{ColumnFamilyData, ReadKind, Seek};
use crate::stats::counters::Stripe;

impl Gate {
    /// Whether a new iterator's seeks may keep to one prefix, and so are worth showing to the gate.
    pub(crate) fn wants_iterator(
        &self,
        family: &ColumnFamilyData,
        prefix_same_as_start: bool,
        bounded: bool,
    ) -> bool {
        let has_extractor = |mirror: &FamilyMirror| mirror.tables.extractor.is_some();
        let wanted = prefix_same_as_start
            || (bounded && self.publisher.views.load().get(family).is_some_and(has_extractor));
        if !wanted {
            self.tallies.record_ungated_scan();
        }
        wanted
    }

    /// Whether the seek surely finds nothing. `made_after` is the live version's number from just
    /// before the iterator was made.
    pub(crate) fn rules_out_seek(
        &self,
        family: &ColumnFamilyData,
        seek: &Seek<'_>,
        made_after: u64,
    ) -> bool {
        self.rules_out_with(family, ReadKind::PrefixSeek, |mirror, stripe| {
            if !mirror.covers_iterator(made_after) {
                return Some(Tally::OlderIterator);
            }
            let extractor = mirror.tables.extractor.as_ref()?;
            let sought = seek.prefix(extractor.get(), mirror.tables.order)?;
            Some(mirror.ask_prefix(sought, extractor, stripe).into())
        })
    }

    /// Whether it is sure that no key starts with `start`.
    pub(crate) fn rules_out_start(&self, family: &ColumnFamilyData, start: &[u8]) -> bool {
        self.rules_out_with(family, ReadKind::MayExist, |mirror, stripe| {
            let extractor = mirror.tables.extractor.as_ref()?;
            let prefix = extractor.get().prefix_of_all_under(start)?;
            Some(mirror.ask_prefix(Located { key: start, prefix }, extractor, stripe).into())
        })
    }

    /// `ask` gives `None` if there is no one prefix to ask about, which no filter can answer.
    fn rules_out_with(
        &self,
        family: &ColumnFamilyData,
        kind: ReadKind,
        ask: impl FnOnce(&FamilyMirror, Stripe) -> Option<Tally>,
    ) -> bool {
        let (views, stripe) = (self.publisher.views.load(), Stripe::current());
        let tally = match self.live_mirror(&views, family).map(|mirror| ask(mirror, stripe)) {
            Ok(None) if matches!(kind, ReadKind::PrefixSeek) => {
                self.tallies.record_ungated_scan();
                return false;
            }
            Ok(tally) => tally.unwrap_or(Tally::Passed),
            Err(reason) => reason,
        };
        self.tallies.record(stripe, kind, tally, 0) == Tally::Rejected
    }
}
