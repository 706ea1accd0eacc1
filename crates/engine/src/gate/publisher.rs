//! The publisher, which is the only writer of the gate's snapshots. It builds them under its lock,
//! and swaps them in atomically for readers, which take no lock.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, TryLockError};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;

use super::counters::{GateCounters, GateMetrics};
use super::family::TrackedFamily;
use super::probe::FamilySnapshot;
use crate::catalog::Catalog;
use crate::host::{ColumnFamily, Host};
use crate::sync::lock;
use crate::waker;

/// How long to sleep between attempts to take the publisher's lock.
const POLL_INTERVAL: Duration = Duration::from_micros(100);

/// The snapshot and counters that readers use for one column family.
pub(super) struct View {
    address: usize,
    pub(super) snapshot: Option<Arc<FamilySnapshot>>,
    pub(super) counters: Arc<GateCounters>,
    /// Whether the database has a RocksDB `Statistics` object.
    pub(super) has_statistics: bool,
}

/// The view of every column family, sorted by the address that identifies the column family.
#[derive(Default)]
pub(super) struct Views(pub(super) Vec<View>);

impl Views {
    #[inline(always)]
    pub(super) fn of(&self, family: &impl ColumnFamily) -> Option<&View> {
        let found = self.0.binary_search_by_key(&family.address(), |view| view.address);
        found.ok().map(|index| &self.0[index])
    }

    #[inline(always)]
    pub(super) fn snapshot(&self, family: &impl ColumnFamily) -> Option<&FamilySnapshot> {
        self.of(family)?.snapshot.as_deref()
    }
}

#[derive(Default)]
struct PublisherState {
    /// Sorted by the address that identifies the column family.
    families: Vec<TrackedFamily>,
    /// Replaced views that readers may still be using. Keeping a reference here means that a reader
    /// never has to free one.
    retired: Vec<Arc<Views>>,
    /// Whether some column family has a newer snapshot than readers see.
    unpublished: bool,
}

/// Keeps one database's snapshots up to date.
///
/// Building a snapshot takes RocksDB's DB mutex, so a thread that holds that mutex may call only
/// `request_refresh`.
pub struct Publisher {
    pub(super) views: ArcSwap<Views>,
    pub(super) catalog: Arc<Catalog>,
    pub(super) metrics: GateMetrics,
    /// Set from when a refresh is requested until some thread begins one.
    refresh_requested: AtomicBool,
    state: Mutex<PublisherState>,
}

impl Publisher {
    pub(super) fn new(catalog: Arc<Catalog>) -> Self {
        let (views, metrics, refresh_requested, state) = Default::default();
        Self { views, catalog, metrics, refresh_requested, state }
    }

    /// Starts to track column families. Each must be [detached](Self::detach) before its database
    /// closes.
    pub fn attach(&self, hosts: Vec<Box<dyn Host>>) {
        let mut state = lock(&self.state);
        for host in hosts {
            if let Err(place) = state
                .families
                .binary_search_by_key(&host.family().address(), |it| it.host.family().address())
            {
                state
                    .families
                    .insert(place, TrackedFamily::new(host, &self.catalog, &self.metrics));
            }
        }
        self.catch_up_locked(&mut state);
    }

    /// Stops tracking the column families for which `is_gone` is true. Any that has been dropped is
    /// also removed from the statistics.
    pub fn detach(&self, is_gone: impl Fn(&dyn Host) -> bool) {
        let mut state = lock(&self.state);
        let gone = Vec::from_iter(state.families.extract_if(.., |family| is_gone(&*family.host)));
        if gone.is_empty() {
            return;
        }
        // The view must be unpublished before its column family is freed, because a new column
        // family may then get the same address.
        self.publish(&mut state);
        if state.free_retired() {
            self.request_refresh();
        }
        drop(state);
        // The lock is released first, because the steps that follow wait for file reads to finish.
        for family in gone.iter().filter(|family| family.host.is_dropped()) {
            self.metrics.close(&family.counters);
            self.catalog.forget_family(family.live_tables.id, &family.name);
        }
    }

    /// Brings every snapshot up to date. Returns whether readers still hold old views, which a later
    /// call will free.
    pub fn catch_up(&self) -> bool {
        let mut state = lock(&self.state);
        self.refresh(&mut state);
        state.free_retired()
    }

    /// Brings every snapshot up to date, waiting at most `timeout` for the publisher's lock. After
    /// that it leaves the work to the gate's background thread.
    pub fn catch_up_within(&self, timeout: Duration) {
        let start = Instant::now();
        loop {
            match self.state.try_lock() {
                Ok(mut state) => return self.catch_up_locked(&mut state),
                Err(TryLockError::Poisoned(state)) => {
                    return self.catch_up_locked(&mut state.into_inner());
                }
                Err(TryLockError::WouldBlock) if start.elapsed() >= timeout => {
                    return self.request_refresh();
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(POLL_INTERVAL),
            }
        }
    }

    /// Brings every snapshot up to date. If readers still hold old views, the gate's background
    /// thread is woken to free them later.
    fn catch_up_locked(&self, state: &mut PublisherState) {
        self.refresh(state);
        if state.free_retired() {
            self.request_refresh();
        }
    }

    /// Rebuilds the snapshots that are out of date, and publishes them.
    fn refresh(&self, state: &mut PublisherState) {
        self.refresh_requested.swap(false, Ordering::AcqRel);
        // Both the changes and the need to publish are kept in `state`, so a panic in the host loses neither.
        let mut changes = self.catalog.take_changes();
        for family in &mut state.families {
            family.changed.extend(changes.remove(&family.live_tables.id).unwrap_or_default());
        }
        for family in &mut state.families {
            state.unpublished |= family.catch_up();
        }
        if std::mem::take(&mut state.unpublished) {
            self.publish(state);
        }
    }

    fn publish(&self, state: &mut PublisherState) {
        let view = |family: &TrackedFamily| View {
            address: family.host.family().address(),
            snapshot: family.snapshot.clone(),
            counters: family.counters.clone(),
            has_statistics: family.has_statistics,
        };
        let next = Views(state.families.iter().map(view).collect());
        state.retired.push(self.views.swap(Arc::new(next)));
    }

    /// Wakes the gate's background thread to bring the snapshots up to date. It takes no lock, so
    /// readers may call it.
    #[cold]
    pub(super) fn request_refresh(&self) {
        if !self.refresh_requested.load(Ordering::Relaxed)
            && !self.refresh_requested.swap(true, Ordering::AcqRel)
        {
            waker::GATES.wake();
        }
    }

    /// Whether a refresh has been requested, or some table's filter has changed.
    pub fn has_work(&self) -> bool {
        self.refresh_requested.load(Ordering::Acquire) || self.catalog.has_changes()
    }
}

impl PublisherState {
    /// Frees the old views that no reader holds, and returns whether any are left.
    fn free_retired(&mut self) -> bool {
        self.retired.retain(|views| Arc::strong_count(views) > 1);
        !self.retired.is_empty()
    }
}
