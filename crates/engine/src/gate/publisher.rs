//! The publisher, which is the only writer of the gate's snapshots. It builds them under its lock,
//! and swaps them in atomically for readers, which take no lock.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, TryLockError};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;

use super::counters::GateMetrics;
use super::family::TrackedFamily;
use super::views::{View, Views};
use crate::catalog::{Catalog, FamilyId};
use crate::host::Host;
use crate::sync::lock;
use crate::waker;

/// How long to sleep between attempts to take the publisher's lock.
const POLL_INTERVAL: Duration = Duration::from_micros(100);

/// The column families that may have a new SuperVersion.
#[derive(Clone, Copy)]
pub enum Changed<'a> {
    None,
    Named(&'a str),
    Any,
}

#[derive(Default)]
struct PublisherState {
    /// Sorted by the address that identifies the column family.
    families: Vec<TrackedFamily>,
    /// Each column family's index in `families`. A dropped column family may have lost its name to a new one.
    by_name: HashMap<Arc<str>, usize>,
    by_id: HashMap<FamilyId, usize>,
    /// The indexes of the column families whose snapshots may be out of date, or not yet published.
    pending: BTreeSet<usize>,
    /// Replaced views that readers may still be using. Keeping a reference here means that a reader
    /// never has to free one.
    retired: Vec<Arc<Views>>,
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
    pub fn attach(&self, mut hosts: Vec<Box<dyn Host>>) {
        hosts.sort_by_key(|host| host.family().address());
        hosts.dedup_by_key(|host| host.family().address());
        let mut state = lock(&self.state);
        let mut new = Vec::new();
        for host in hosts {
            if state.families.binary_search_by_key(&host.family().address(), address_of).is_err() {
                new.push(TrackedFamily::new(host, &self.catalog, &self.metrics));
            }
        }
        state.families.append(&mut new);
        state.families.sort_by_key(address_of);
        self.publish_all(&mut state);
        self.catch_up_locked(&mut state, Changed::None);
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
        self.publish_all(&mut state);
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

    /// Brings up to date the snapshots of the `changed` column families, and of those whose filters
    /// have changed. Returns whether readers still hold old views, which a later call will free.
    pub fn catch_up(&self, changed: Changed<'_>) -> bool {
        let mut state = lock(&self.state);
        self.refresh(&mut state, changed);
        state.free_retired()
    }

    /// The same, but it waits at most `timeout` for the publisher's lock. After that it leaves the
    /// work to the gate's background thread.
    pub fn catch_up_within(&self, changed: Changed<'_>, timeout: Duration) {
        let start = Instant::now();
        loop {
            match self.state.try_lock() {
                Ok(mut state) => return self.catch_up_locked(&mut state, changed),
                Err(TryLockError::Poisoned(state)) => {
                    return self.catch_up_locked(&mut state.into_inner(), changed);
                }
                Err(TryLockError::WouldBlock) if start.elapsed() >= timeout => {
                    return self.request_refresh();
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(POLL_INTERVAL),
            }
        }
    }

    /// If readers still hold old views, the gate's background thread is woken to free them later.
    fn catch_up_locked(&self, state: &mut PublisherState, changed: Changed<'_>) {
        self.refresh(state, changed);
        if state.free_retired() {
            self.request_refresh();
        }
    }

    /// Rebuilds the snapshots that are out of date, and publishes them.
    fn refresh(&self, state: &mut PublisherState, changed: Changed<'_>) {
        let PublisherState { families, by_name, by_id, pending, retired } = state;
        let requested = self.refresh_requested.swap(false, Ordering::AcqRel);
        match changed {
            Changed::None if !requested => {}
            Changed::Named(name) if !requested => pending.extend(by_name.get(name)),
            _ => pending.extend((0..families.len()).filter(|&index| families[index].is_behind())),
        }
        for (id, numbers) in self.catalog.take_changes() {
            if let Some(&index) = by_id.get(&id) {
                families[index].changed.extend(numbers);
                pending.insert(index);
            }
        }
        // `pending` is cleared last, so that a panic in the host loses nothing.
        pending.iter().for_each(|&index| families[index].catch_up());
        let mut next = None;
        for index in std::mem::take(pending) {
            if std::mem::take(&mut families[index].unpublished) {
                let next = next.get_or_insert_with(|| Views::clone(&self.views.load()));
                next.insert(view_of(&families[index]));
            }
        }
        retired.extend(next.map(|next| self.views.swap(Arc::new(next))));
    }

    /// For when column families have come or gone, which changes their indexes.
    fn publish_all(&self, state: &mut PublisherState) {
        let PublisherState { families, by_name, by_id, pending, retired } = state;
        by_name.clear();
        by_id.clear();
        pending.clear();
        for (index, family) in families.iter().enumerate() {
            if by_name.get(&family.name).is_none_or(|&other| families[other].host.is_dropped()) {
                by_name.insert(family.name.clone(), index);
            }
            by_id.insert(family.live_tables.id, index);
            pending.extend(family.is_behind().then_some(index));
        }
        let next = Views::new(families.iter().map(view_of));
        retired.push(self.views.swap(Arc::new(next)));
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

fn address_of(family: &TrackedFamily) -> usize {
    family.host.family().address()
}

fn view_of(family: &TrackedFamily) -> View {
    View {
        address: address_of(family),
        snapshot: family.snapshot.clone(),
        counters: family.counters.clone(),
        has_statistics: family.has_statistics,
    }
}

impl PublisherState {
    /// Frees the old views that no reader holds, and returns whether any are left.
    fn free_retired(&mut self) -> bool {
        self.retired.retain(|views| Arc::strong_count(views) > 1);
        !self.retired.is_empty()
    }
}
