//! One live table: the filter that the shim and the gate share, and its counts.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use arc_swap::ArcSwapOption;

use super::access::FileAccess;
use super::false_positives::Sought;
use super::reservation::MemoryReservation;
use crate::budget::fit::Size;
use crate::budget::limit::MemoryLimit;
use crate::budget::tree::Held;
use crate::config::Config;
use crate::filter::hash::KeyHash;
use crate::rocks::sst::file::{OpenTableFile, TableFile, TableSource};
use crate::rocks::sst::files::{Files, Stamp};
use crate::rocks::sst::filter::TableFilter;
use crate::rocks::sys::{Placement, TableIdentity, lock};
use crate::stats::counters::{Counters, Stripe};
use crate::stats::{Counts, TableStats, Unusable};

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Skipped,
    FalsePositive,
    /// The filter said maybe, and the key was or may have been there.
    Passed,
    Unfiltered,
    SeekSkipped,
    SeekPassed,
    RangeSkipped,
    RangePassed,
}

/// A file number, and what tells apart the tables that have had it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TableKey {
    pub(crate) number: u64,
    pub(super) serial: u64,
}

/// What is known of a table's file and its filter.
#[derive(Default)]
pub(super) struct FilterState {
    pub(super) identity: TableIdentity,
    /// `None` once the table has closed, or if its file could not be made out.
    pub(super) source: Option<Arc<TableSource>>,
    /// Whether RocksDB's own reader has accepted the file.
    pub(super) accepted: bool,
    /// How many loads have started, and which of them last took effect.
    pub(super) loads: u64,
    pub(super) last_load: u64,
    pub(super) keys: u64,
    pub(super) filter_bytes: u64,
    pub(super) known_keyless: bool,
    pub(super) ingested: bool,
    pub(super) filters_for_hits: bool,
    pub(super) unusable: Option<Unusable>,
    /// `None` before the first load, and after the filter is given up for good.
    pub(super) reservation: Option<MemoryReservation>,
    /// The sizes that the filter can have, and which it has. One past the last means none.
    pub(super) sizes: Vec<Size>,
    pub(super) step: usize,
    pub(super) left_to_cache: bool,
    /// The bytes that the block cache had no room to pin.
    pub(super) waiting_for: Option<usize>,
    /// Where its sidecars belong, and what was there.
    pub(super) sidecars: Vec<(PathBuf, Option<Stamp>)>,
    /// The size of its range filter on disk, if it has one that is wanted.
    pub(super) range_bytes: u64,
    pub(super) sidecar_flaw: Option<Unusable>,
    pub(super) in_sidecar: bool,
    backfill_failure: Option<String>,
    /// What has not been logged yet. A subscriber is the user's code, so it runs under no lock.
    pub(super) unlogged: Vec<Notice>,
}

pub(super) enum Notice {
    Unusable(Unusable),
    SidecarIgnored(PathBuf, Unusable),
}

impl FilterState {
    /// Records the first reason why the filter, or part of it, cannot be used.
    pub(super) fn note_unusable(&mut self, reason: Unusable) {
        // Trouble that may pass gives way to whatever a later reading finds.
        let passing = |reason: &Unusable| matches!(reason, Unusable::Unreadable(_));
        let supersedes = |known: &Unusable| {
            reason == Unusable::Contradicted || (passing(known) && !passing(&reason))
        };
        if self.unusable.as_ref().is_none_or(supersedes) {
            if !matches!(reason, Unusable::Missing | Unusable::NoRoom) {
                self.unlogged.push(Notice::Unusable(reason.clone()));
            }
            self.unusable = Some(reason);
        }
    }
}

pub(crate) struct Table {
    pub(crate) path: PathBuf,
    pub(crate) key: TableKey,
    pub(crate) filter: ArcSwapOption<TableFilter>,
    pub(crate) access: Arc<FileAccess>,
    /// Never held across I/O.
    pub(super) state: Mutex<FilterState>,
    pub(super) limit: Option<MemoryLimit>,
    /// Whether this goes each time that RocksDB closes the table to save a file handle.
    pub(super) reopens: bool,
    pub(crate) wants_ranges: bool,
    closed: AtomicBool,
    contradicted: AtomicBool,
    counters: Counters,
}

impl Table {
    /// A table that answers "maybe" until it is [loaded](Self::load).
    pub(super) fn new(
        (path, key, identity): (PathBuf, TableKey, TableIdentity),
        (source, access): (Option<Arc<TableSource>>, Arc<FileAccess>),
        config: &Config,
        reopens: bool,
    ) -> Self {
        Self {
            path,
            key,
            filter: ArcSwapOption::empty(),
            access,
            state: Mutex::new(FilterState { identity, source, ..FilterState::default() }),
            limit: config.memory_limit.clone(),
            reopens,
            wants_ranges: config.each().any(|it| it.range_bits.is_some()),
            closed: AtomicBool::new(false),
            contradicted: AtomicBool::new(false),
            counters: Counters::new(),
        }
    }

    /// Whether this may be the table that `other` describes. It then keeps the fuller description.
    pub(super) fn is_same_as(&self, other: &TableIdentity) -> bool {
        let known = &mut lock(&self.state).identity;
        if known.admits(other) {
            *known = *other;
        }
        other.admits(known)
    }

    /// Opens the table's file again. `None` if it has closed. `read` must be short, and must not log.
    pub(crate) fn with_file<T>(
        &self,
        read: impl FnOnce(&TableFile) -> T,
    ) -> Option<Result<T, Unusable>> {
        let reopen = || {
            let state = lock(&self.state);
            let (identity, source) = (state.identity, state.source.clone()?);
            drop(state);
            let file = OpenTableFile::expecting(&identity, Some(&source), &self.path);
            Some(file.map(|file| read(&file)))
        };
        self.access.run(reopen).flatten()
    }

    /// The same, for other files beside the table's.
    pub(crate) fn with_files<T>(&self, work: impl FnOnce(Files<'_>) -> T) -> Option<T> {
        let source = || lock(&self.state).source.clone();
        self.access.run(|| Some(work(source()?.files()))).flatten()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Acquire)
    }

    /// Lets go of everything that belongs to the database.
    pub(super) fn close(&self) {
        self.closed.store(true, Ordering::Release);
        self.give_up_filter();
    }

    pub(super) fn distrust(&self) {
        self.contradicted.store(true, Ordering::Relaxed);
        self.give_up_filter();
        self.report(Unusable::Contradicted);
    }

    fn give_up_filter(&self) {
        let mut state = lock(&self.state);
        self.filter.store(None);
        (state.reservation, state.source, state.sizes) = (None, None, Vec::new());
    }

    pub(crate) fn is_distrusted(&self) -> bool {
        self.contradicted.load(Ordering::Relaxed)
    }

    /// Its keys, and the bits that its filter has on disk.
    pub(super) fn held(&self) -> Held {
        let state = lock(&self.state);
        Held { keys: state.keys as f64, bits: state.filter_bytes as f64 * 8.0 }
    }

    /// The filter memory that no block cache accounts for.
    pub(crate) fn uncharged_bytes(&self) -> usize {
        let state = lock(&self.state);
        let uncharged = state.reservation.as_ref().filter(|it| it.allowance().is_none());
        uncharged.map_or(0, MemoryReservation::bytes)
    }

    /// Whether the table is known to hold only range tombstones.
    pub(crate) fn is_keyless(&self) -> bool {
        lock(&self.state).known_keyless
    }

    /// Whether it has been read, and has keys and no range filter.
    pub(super) fn lacks_ranges(&self) -> bool {
        let state = lock(&self.state);
        state.last_load > 0 && !state.known_keyless && state.range_bytes == 0
    }

    pub(super) fn is_ingested(&self) -> bool {
        lock(&self.state).ingested
    }

    pub(crate) fn placement(&self) -> Placement {
        let state = lock(&self.state);
        match state.filter_bytes {
            0 => Placement::Nowhere,
            _ if state.left_to_cache => Placement::BlockCache,
            _ => Placement::Resident,
        }
    }

    pub(crate) fn report(&self, reason: Unusable) {
        lock(&self.state).note_unusable(reason);
        self.log();
    }

    pub(crate) fn report_sidecar_failure(&self, reason: &str) {
        lock(&self.state).backfill_failure = Some(reason.to_owned());
        tracing::warn!(table = ?self.path, reason, "a table gets no sidecar");
    }

    pub(crate) fn log(&self) {
        let notices = std::mem::take(&mut lock(&self.state).unlogged);
        for notice in notices {
            match notice {
                Notice::Unusable(reason) => {
                    tracing::warn!(table = ?self.path, %reason, "a table's filter answers \"maybe\" to everything");
                }
                Notice::SidecarIgnored(sidecar, flaw) => {
                    tracing::warn!(?sidecar, cause = flaw.cause(), "a sidecar is ignored");
                }
            }
        }
    }

    #[inline]
    pub(crate) fn sought<'a>(&self, key: &'a [u8], hash: KeyHash) -> Sought<'a> {
        Sought { table: self.key.serial, key, hash: hash.0 }
    }

    #[inline]
    pub(crate) fn count(&self, stripe: Stripe, event: Event, times: u64) {
        self.counters.add(stripe, event as usize, times);
    }

    /// The counts of lookups alone, which outlast the table.
    pub(super) fn lookups(&self) -> Counts {
        let sum = |event: Event| self.counters.sum(event as usize);
        let (reads_skipped, false_positives) = (sum(Event::Skipped), sum(Event::FalsePositive));
        let prefix_seeks_skipped = sum(Event::SeekSkipped);
        let range_seeks_skipped = sum(Event::RangeSkipped);
        Counts {
            range_seeks: range_seeks_skipped + sum(Event::RangePassed),
            range_seeks_skipped,
            probes: reads_skipped + false_positives + sum(Event::Passed),
            reads_skipped,
            false_positives,
            unfiltered_reads: sum(Event::Unfiltered),
            prefix_seeks: prefix_seeks_skipped + sum(Event::SeekPassed),
            prefix_seeks_skipped,
            ..Counts::default()
        }
    }

    /// `wants_filter` is what the setting says of the table's level.
    pub(super) fn stats(&self, level: Option<u32>, wants_filter: bool) -> TableStats {
        let filter = self.filter.load_full();
        let state = lock(&self.state);
        let by_choice = match state.unusable {
            Some(Unusable::Missing) => !wants_filter || (state.filters_for_hits && level > Some(0)),
            Some(Unusable::NoRoom) => self.limit.is_some(),
            _ => false,
        };
        TableStats {
            file: self.path.clone(),
            counts: Counts {
                tables: 1,
                unusable_tables: state.unusable.is_some().into(),
                unfiltered_by_choice: by_choice.into(),
                filter_bytes: state.filter_bytes,
                range_filter_bytes: state.range_bytes,
                memory_bytes: filter.as_ref().map_or(0, |filter| filter.memory_bytes() as u64),
                ..self.lookups()
            },
            kind: filter.and_then(|filter| filter.kind()),
            left_to_block_cache: state.left_to_cache,
            from_sidecar: state.in_sidecar,
            sidecar_problem: (state.sidecar_flaw.as_ref().map(Unusable::cause))
                .or_else(|| state.backfill_failure.clone().filter(|_| !state.in_sidecar)),
            unusable: state.unusable.clone(),
        }
    }

    /// The memory that the table takes apart from its filter.
    pub(crate) fn overhead_bytes(&self) -> usize {
        size_of::<Self>() + self.counters.memory_bytes() + self.path.as_os_str().len()
    }
}
