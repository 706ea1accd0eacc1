//! The table shim's calls from C++: opening a table, asking its filter, and counting what followed.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use crate::filter::hash::KeyHash;
use crate::filter::layout::BATCH;
use crate::rocks::sst::block::Answer;
use crate::rocks::sst::file::{TableFile, classify_failure};
use crate::rocks::sst::order::Order;
use crate::rocks::sys::{Bytes, shield};
use crate::rocks::tables::catalog::{Registry, Site, TableRef};
use crate::rocks::tables::table::{Event, Placement};
use crate::stats::Unusable;
use crate::stats::counters::Stripe;

thread_local! {
    static AUDITING: Cell<bool> = const { Cell::new(false) };
}

/// Runs a lookup that reads tables even where their filters say no, and so can prove one wrong.
pub(crate) fn audit<T>(lookup: impl FnOnce() -> T) -> T {
    let outer = AUDITING.replace(true);
    let result = lookup();
    AUDITING.set(outer);
    result
}

#[inline]
pub(crate) fn audited(answer: Answer) -> Answer {
    if answer == Answer::Absent && AUDITING.get() { Answer::Audit } else { answer }
}

/// Mirrors `TableSite` in install.cc.
#[repr(C)]
struct TableSite<'a> {
    path: Bytes<'a>,
    number: u64,
    family: usize,
    level: c_int,
    comparator_may_alias: bool,
}

/// Whether a table yielded the key that it was read for. Mirrors `Found` in shim.cc.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
#[expect(dead_code, reason = "the adapter makes these values")]
enum Found {
    No,
    Yes,
    CannotTell,
}

/// # Safety
/// `registry` must come from `Arc::into_raw`, and still be held.
#[unsafe(no_mangle)]
unsafe extern "C" fn skipstone_table_open(
    registry: *const Registry,
    site: &TableSite<'_>,
    file: Option<&TableFile>,
    failure: Bytes<'_>,
) -> Option<Box<TableRef>> {
    // SAFETY: the caller vouches for the pointer, and its reference is not dropped.
    let registry = ManuallyDrop::new(unsafe { Arc::from_raw(registry) });
    shield(None, || {
        let place = Site {
            path: site.path.path(),
            number: site.number,
            level: site.level.try_into().ok(),
            family: site.family,
        };
        Some(Box::new(registry.table(&place, || {
            // A read-only open skips the check that would have refused this comparator.
            if site.comparator_may_alias && !registry.config.bytewise_equality {
                return Err(Unusable::Comparator);
            }
            file.ok_or_else(|| classify_failure(failure.text()))
        })))
    })
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_table_release(table: Box<TableRef>) {
    shield((), || drop(table));
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_table_placement(table: &TableRef) -> Placement {
    table.placement()
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_table_uncharged_bytes(table: &TableRef) -> usize {
    table.uncharged_bytes()
}

/// The comparator that the shim passes with each probe, which is alive for that call.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Comparator(*const c_void);

impl Comparator {
    fn order(self) -> Order {
        // SAFETY: only the shim makes these, and the order does not outlive its call.
        unsafe { Order::of(self.0) }
    }
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_table_probe(
    table: &TableRef,
    comparator: Comparator,
    key: Bytes<'_>,
) -> Answer {
    shield(Answer::Unknown, || {
        let Some(filter) = &*table.filter.load() else { return Answer::Unknown };
        let answer =
            audited(filter.ask_key(key.get(), KeyHash::of(key.get()), || comparator.order()));
        table.count(Stripe::current(), Event::Skipped, (answer == Answer::Absent).into());
        answer
    })
}

/// # Safety
/// `keys` and `answers` must each have `count` items, and the answers must start as `Unknown`.
#[unsafe(no_mangle)]
unsafe extern "C" fn skipstone_table_probe_each(
    table: &TableRef,
    comparator: Comparator,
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
                    audited(filter.ask_key(key.get(), KeyHash::of(key), || comparator.order()));
            }
        }
        let skipped = answers.iter().filter(|&&answer| answer == Answer::Absent).count();
        table.count(Stripe::current(), Event::Skipped, skipped as u64);
    });
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_table_probe_prefix(
    table: &TableRef,
    comparator: Comparator,
    key: Bytes<'_>,
    prefix: Bytes<'_>,
) -> Answer {
    shield(Answer::Unknown, || match &*table.filter.load() {
        Some(filter) => audited(filter.ask_prefix(key.get(), prefix.get(), || comparator.order())),
        None => Answer::Unknown,
    })
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_table_count_lookup(table: &TableRef, answer: Answer, found: Found) {
    let event = match (answer, found) {
        (Answer::Unknown, _) => Event::Unfiltered,
        (Answer::Maybe, Found::No) => Event::FalsePositive,
        (Answer::Maybe, _) => Event::Passed,
        (Answer::Audit, Found::Yes) => {
            shield((), || table.distrust());
            table.registry.filters_changed();
            Event::Unfiltered
        }
        (Answer::Absent | Answer::Audit, _) => Event::Skipped,
    };
    table.count(Stripe::current(), event, 1);
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_table_count_seek(table: &TableRef, answer: Answer) {
    match answer {
        Answer::Absent => table.count(Stripe::current(), Event::SeekSkipped, 1),
        Answer::Maybe => table.count(Stripe::current(), Event::SeekPassed, 1),
        Answer::Unknown | Answer::Audit => {}
    }
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_table_cached_read_failed(table: &TableRef) {
    let cause = "RocksDB could not load it into the block cache; `skipstone verify` says why";
    shield((), || table.report(Unusable::Unreadable(cause.to_owned())));
}
