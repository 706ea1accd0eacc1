//! The one writer of what the gate's readers see.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, TryLockError};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;

use super::family::Family;
use super::probe::FamilyMirror;
use super::tally::{Ledger, Tallies};
use super::version::RetainedFamily;
use crate::rocks::sys::{ColumnFamilyData, ColumnFamilyHandle, lock};
use crate::rocks::tables::bell;
use crate::rocks::tables::catalog::Catalog;

const PAUSE: Duration = Duration::from_micros(100);

/// What readers see of one column family.
pub(super) struct View {
    address: usize,
    pub(super) mirror: Option<Arc<FamilyMirror>>,
    pub(super) tallies: Arc<Tallies>,
    /// Whether RocksDB keeps statistics of its own.
    pub(super) has_statistics: bool,
}

/// In the order of the column families' addresses.
#[derive(Default)]
pub(super) struct Views(pub(super) Vec<View>);

impl Views {
    #[inline(always)]
    pub(super) fn of(&self, family: &ColumnFamilyData) -> Option<&View> {
        let found = self.0.binary_search_by_key(&family.address(), |view| view.address);
        found.ok().map(|index| &self.0[index])
    }

    #[inline(always)]
    pub(super) fn mirror(&self, family: &ColumnFamilyData) -> Option<&FamilyMirror> {
        self.of(family)?.mirror.as_deref()
    }
}

#[derive(Default)]
struct Desk {
    /// In the order of their addresses.
    families: Vec<Family>,
    /// Views that readers may still hold. Freeing them here spares a reader that work.
    retired: Vec<Arc<Views>>,
}

/// None of its methods may be called by a thread that holds RocksDB's mutex, but for `summon`.
pub(crate) struct Publisher {
    pub(super) views: ArcSwap<Views>,
    pub(super) catalog: Arc<Catalog>,
    pub(super) ledger: Ledger,
    /// Set while there is work that no thread has taken on.
    summoned: AtomicBool,
    desk: Mutex<Desk>,
}

impl Publisher {
    pub(super) fn new(catalog: Arc<Catalog>) -> Self {
        let (views, ledger, summoned, desk) = Default::default();
        Self { views, catalog, ledger, summoned, desk }
    }

    /// Starts to follow column families. Each comes with whether its memtables have filters.
    ///
    /// # Safety
    /// [`detach_all`](Self::detach_all) must be called before their database closes.
    pub(crate) unsafe fn attach(&self, handles: &[(&ColumnFamilyHandle, bool)]) {
        let mut desk = lock(&self.desk);
        for &(handle, gated) in handles {
            if let Err(place) = desk.find(handle.family()) {
                // SAFETY: the caller vouches for the closing, and our callers for the mutex.
                let retained = unsafe { RetainedFamily::of(handle) };
                desk.families
                    .insert(place, Family::new(retained, gated, &self.catalog, &self.ledger));
            }
        }
        self.catch_up_at(&mut desk);
    }

    pub(crate) fn detach(&self, family: &ColumnFamilyData) {
        self.withdraw(|desk| {
            let gone = desk.find(family).map(|place| desk.families.remove(place));
            Vec::from_iter(gone.inspect(|gone| self.ledger.close(&gone.tallies)))
        });
    }

    pub(crate) fn detach_all(&self) {
        self.withdraw(|desk| std::mem::take(&mut desk.families));
    }

    /// A view goes before its column family does, as another may then take the same address.
    fn withdraw(&self, take: impl FnOnce(&mut Desk) -> Vec<Family>) {
        let mut desk = lock(&self.desk);
        let gone = take(&mut desk);
        self.publish(&mut desk);
        if desk.sweep() {
            self.summon();
        }
        drop(desk);
        // This waits for reads of their files.
        drop(gone);
    }

    /// Brings every mirror up to date. Returns whether readers still hold old views, which a later
    /// call will free.
    pub(crate) fn catch_up(&self) -> bool {
        let mut desk = lock(&self.desk);
        self.refresh(&mut desk);
        desk.sweep()
    }

    /// The same, unless another thread is at it for longer than `patience`. Then it happens later.
    pub(crate) fn catch_up_within(&self, patience: Duration) {
        let start = Instant::now();
        loop {
            match self.desk.try_lock() {
                Ok(mut desk) => return self.catch_up_at(&mut desk),
                Err(TryLockError::Poisoned(desk)) => {
                    return self.catch_up_at(&mut desk.into_inner());
                }
                Err(TryLockError::WouldBlock) if start.elapsed() >= patience => {
                    return self.summon();
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(PAUSE),
            }
        }
    }

    /// Leaves the old views that readers still hold to `maintenance`.
    fn catch_up_at(&self, desk: &mut Desk) {
        self.refresh(desk);
        if desk.sweep() {
            self.summon();
        }
    }

    fn refresh(&self, desk: &mut Desk) {
        self.summoned.swap(false, Ordering::AcqRel);
        let (changes, mut outdated) = (self.catalog.take_changes(), false);
        for family in &mut desk.families {
            outdated |= family.catch_up(changes.get(&family.listing.id).map_or(&[], Vec::as_slice));
        }
        if outdated {
            self.publish(desk);
        }
    }

    fn publish(&self, desk: &mut Desk) {
        let view = |family: &Family| View {
            address: family.retained.get().address(),
            mirror: family.mirror.clone(),
            tallies: family.tallies.clone(),
            has_statistics: family.has_statistics,
        };
        let next = Views(desk.families.iter().map(view).collect());
        desk.retired.push(self.views.swap(Arc::new(next)));
    }

    /// Has `maintenance` catch up. Takes no lock, so that readers may call it.
    #[cold]
    pub(super) fn summon(&self) {
        if !self.summoned.load(Ordering::Relaxed) && !self.summoned.swap(true, Ordering::AcqRel) {
            bell::GATES.ring();
        }
    }

    pub(crate) fn has_work(&self) -> bool {
        self.summoned.load(Ordering::Acquire) || self.catalog.has_changes()
    }
}

impl Desk {
    /// Frees the old views that no reader holds, and returns whether any are left.
    fn sweep(&mut self) -> bool {
        self.retired.retain(|views| Arc::strong_count(views) > 1);
        !self.retired.is_empty()
    }

    fn find(&self, family: &ColumnFamilyData) -> Result<usize, usize> {
        self.families
            .binary_search_by_key(&family.address(), |other| other.retained.get().address())
    }
}
