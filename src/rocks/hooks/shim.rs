//! The table shim's calls from C++: opening a table, asking its filter, and counting what followed.

use std::ffi::c_int;

use crate::filter::hash::KeyHash;
use crate::filter::layout::BATCH;
use crate::rocks::gate::passage::Passage;
use crate::rocks::installation::Installation;
use crate::rocks::sst::file::classify_failure;
use crate::rocks::sst::order::Order;
use crate::rocks::sys::{
    Answer, Bytes, Comparator, Placement, Seek, SliceTransform, TableFile, shield,
};
use crate::rocks::tables::catalog::{Site, TableHold};
use crate::rocks::tables::table::Event;
use crate::stats::Unusable;
use crate::stats::counters::Stripe;

#[inline]
pub(super) fn audited(answer: Answer) -> Answer {
    if answer == Answer::Absent && Passage::current() == Passage::Audit {
        Answer::Audit
    } else {
        answer
    }
}

#[repr(C)]
struct TableSite<'a> {
    path: Bytes<'a>,
    number: u64,
    family: usize,
    level: c_int,
    comparator_may_alias: bool,
}

/// Whether a table yielded the key that it was read for.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(C)]
#[expect(dead_code, reason = "the adapter makes these values")]
enum Found {
    No,
    Yes,
    CannotTell,
}

/// `failure` is empty unless the table's filter could not be located.
#[unsafe(no_mangle)]
extern "C" fn skipstone_table_open(
    installation: &Installation,
    site: &TableSite<'_>,
    file: &TableFile,
    failure: Bytes<'_>,
) -> Option<Box<TableHold>> {
    shield(None, || {
        let catalog = installation.take_into_use();
        let (path, level) = (site.path.path(), site.level.try_into().ok());
        // A read-only open skips the check that would have refused this comparator.
        let flaw = if site.comparator_may_alias && !installation.vouches_for(file) {
            Some(Unusable::Comparator)
        } else {
            (!failure.get().is_empty()).then(|| classify_failure(failure.text()))
        };
        let site = Site { path, number: site.number, family: site.family, level };
        Some(Box::new(catalog.open(&site, file, flaw)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_table_release(table: Box<TableHold>) {
    // A thread that this process does not have may have held a lock when it was forked.
    if table.is_inherited() {
        return std::mem::forget(table);
    }
    shield((), || drop(table));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_table_placement(table: &TableHold) -> Placement {
    table.placement()
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_table_is_gated(table: &TableHold) -> bool {
    table.catalog.gated
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_table_uncharged_bytes(table: &TableHold) -> usize {
    table.uncharged_bytes()
}

/// The order must not outlive the hook that was given the comparator.
fn order_of(comparator: &Comparator) -> Order {
    // SAFETY: the hooks below use it only while they run.
    unsafe { Order::of(comparator) }
}

/// Whether `scan` surely keeps to the prefix of the key that RocksDB is seeking for it in a table.
#[unsafe(no_mangle)]
extern "C" fn skipstone_scan_keeps_to_prefix(
    scan: &Seek<'_>,
    sought: Bytes<'_>,
    extractor: &SliceTransform,
    comparator: &Comparator,
) -> bool {
    shield(false, || {
        let kept = scan.prefix(extractor, order_of(comparator));
        kept.is_some_and(|kept| extractor.prefix_of(sought.get()) == Some(kept.prefix))
    })
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_table_probe(
    table: &TableHold,
    comparator: &Comparator,
    key: Bytes<'_>,
) -> Answer {
    shield(Answer::Unknown, || {
        let Some(filter) = &*table.filter.load() else { return Answer::Unknown };
        let answer =
            audited(filter.ask_key(key.get(), KeyHash::of(key.get()), || order_of(comparator)));
        table.count(Stripe::current(), Event::Skipped, (answer == Answer::Absent).into());
        answer
    })
}

/// # Safety
/// `keys` and `answers` must each have `count` items, and the answers must start as `Unknown`.
#[unsafe(no_mangle)]
unsafe extern "C" fn skipstone_table_probe_each(
    table: &TableHold,
    comparator: &Comparator,
    keys: *const Bytes<'_>,
    count: usize,
    answers: *mut Answer,
) {
    // SAFETY: the caller vouches for both arrays.
    let (keys, answers) = unsafe {
        (std::slice::from_raw_parts(keys, count), std::slice::from_raw_parts_mut(answers, count))
    };
    shield((), || {
        let Some(filter) = &*table.filter.load() else { return };
        let mut passed = [true; BATCH];
        if let (Some(block), Some(passed)) = (filter.sole_block(), passed.get_mut(..count)) {
            block.may_contain_each(keys, passed);
            answers
                .iter_mut()
                .zip(passed)
                .for_each(|(answer, passed)| *answer = audited(Answer::from_probe(*passed)));
        } else {
            for (answer, key) in answers.iter_mut().zip(keys) {
                *answer =
                    audited(filter.ask_key(key.get(), KeyHash::of(key), || order_of(comparator)));
            }
        }
        let skipped = answers.iter().filter(|&&answer| answer == Answer::Absent).count();
        table.count(Stripe::current(), Event::Skipped, skipped as u64);
    });
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_table_probe_prefix(
    table: &TableHold,
    comparator: &Comparator,
    key: Bytes<'_>,
    prefix: Bytes<'_>,
) -> Answer {
    shield(Answer::Unknown, || match &*table.filter.load() {
        Some(filter) => {
            audited(filter.ask_prefix(key.get(), prefix.get(), || order_of(comparator)))
        }
        None => Answer::Unknown,
    })
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_table_count_lookup(table: &TableHold, answer: Answer, found: Found) {
    let event = match (answer, found) {
        (Answer::Unknown, _) => Event::Unfiltered,
        (Answer::Maybe, Found::No) => Event::FalsePositive,
        (Answer::Maybe, _) => Event::Passed,
        (Answer::Audit, Found::Yes) => {
            shield((), || table.catalog.distrust(table));
            Event::Unfiltered
        }
        (Answer::Absent | Answer::Audit, _) => Event::Skipped,
    };
    table.count(Stripe::current(), event, 1);
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_table_count_seek(table: &TableHold, answer: Answer) {
    match answer {
        Answer::Absent => table.count(Stripe::current(), Event::SeekSkipped, 1),
        Answer::Maybe => table.count(Stripe::current(), Event::SeekPassed, 1),
        Answer::Unknown | Answer::Audit => {}
    }
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_table_cached_read_failed(table: &TableHold) {
    let cause = "RocksDB could not load it into the block cache; `skipstone verify` says why";
    shield((), || table.report(Unusable::Unreadable(cause.to_owned())));
}
