//! The table shim's calls from C++: opening a table, asking its filter, and counting what followed.

use std::ffi::c_int;

use crate::filter::hash::KeyHash;
use crate::filter::layout::BATCH;
use crate::filter::range::span::LONGEST;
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

/// A filter's answer, unless it is a false positive that is known.
#[inline]
fn recalled(table: &TableHold, (key, hash): (Bytes<'_>, KeyHash), answer: Answer) -> Answer {
    let known =
        answer == Answer::Maybe && table.catalog.false_positives.has(table.sought(key.get(), hash));
    audited(if known { Answer::Absent } else { answer })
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
        let hash = KeyHash::of(key);
        let answer = filter.ask_key(key.get(), hash, || order_of(comparator));
        let answer = recalled(table, (key, hash), answer);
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
        for (keys, answers) in keys.chunks(BATCH).zip(answers.chunks_mut(BATCH)) {
            let (mut hashes, mut passed) = ([KeyHash::default(); BATCH], [true; BATCH]);
            hashes.iter_mut().zip(keys).for_each(|(hash, key)| *hash = KeyHash::of(key));
            let sole = filter.sole_block().inspect(|block| {
                block.may_contain_each_hash(&hashes[..keys.len()], &mut passed[..keys.len()]);
            });
            for (place, &key) in keys.iter().enumerate() {
                let answer = match sole {
                    Some(_) => Answer::from_probe(passed[place]),
                    None => filter.ask_key(key.get(), hashes[place], || order_of(comparator)),
                };
                answers[place] = recalled(table, (key, hashes[place]), answer);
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
extern "C" fn skipstone_table_wants_ranges(table: &TableHold) -> bool {
    table.wants_ranges
}

/// Whether the table, which is in bytewise order, surely has no key for the seek.
#[unsafe(no_mangle)]
extern "C" fn skipstone_table_skips_seek(table: &TableHold, seek: &Seek<'_>) -> bool {
    let skips = || {
        let (filter, mut room) = (table.filter.load(), [0; LONGEST]);
        let empty = !filter.as_ref()?.ranges.as_ref()?.meets(seek.span(&mut room)?);
        table.count(
            Stripe::current(),
            if empty { Event::RangeSkipped } else { Event::RangePassed },
            1,
        );
        Some(empty)
    };
    shield(None, skips) == Some(true)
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

/// For a key that passed in vain. True if the shim should search the table for any version of it.
#[unsafe(no_mangle)]
extern "C" fn skipstone_table_suspects(table: &TableHold, key: Bytes<'_>) -> bool {
    let sought = table.sought(key.get(), KeyHash::of(key));
    shield(false, || table.catalog.false_positives.suspect(sought))
}

/// That search found none.
#[unsafe(no_mangle)]
extern "C" fn skipstone_table_lacks(table: &TableHold, key: Bytes<'_>) {
    let sought = table.sought(key.get(), KeyHash::of(key));
    shield((), || table.catalog.false_positives.remember(sought));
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
