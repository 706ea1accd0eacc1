//! The part of an installation that the background threads work on.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use skipstone_core::settings::Settings;
use skipstone_core::stats::{BackfillStats, Stats};

use super::sidecars::SidecarWatch;
use crate::catalog::Catalog;
use crate::gate::{Changed, Gate};
use crate::sync::lock;
use crate::waker;

/// The catalog, gate and backfill statistics of one installation. With a gate that is one database.
/// Without one, it is every database opened with the same options.
pub struct DbState {
    pub catalog: Arc<Catalog>,
    pub gate: Option<Gate>,
    pub backfill: Mutex<BackfillStats>,
}

impl DbState {
    pub fn new(settings: &Settings, gated: bool) -> Self {
        let catalog = Catalog::new(settings, gated);
        let gate = gated.then(|| Gate::new(catalog.clone()));
        Self { catalog, gate, backfill: Mutex::default() }
    }

    pub fn stats(&self) -> Stats {
        let mut stats = self.catalog.stats();
        stats.backfill = (self.catalog.settings.backfill_rate > 0).then(|| *lock(&self.backfill));
        if let Some((total, by_family)) = self.gate.as_ref().map(Gate::stats) {
            (stats.gate, stats.gate_by_column_family) = (Some(total), by_family);
        }
        stats
    }

    /// Deletes the sidecars of deleted tables now. A database that is closing calls this, because
    /// the background thread will not visit it again.
    pub fn remove_dead_sidecars(&self) {
        SidecarWatch::default().close(&self.catalog);
    }

    /// Brings the gate's snapshots up to date, if there is a gate.
    pub fn catch_up(&self) {
        self.gate.as_ref().inspect(|gate| _ = gate.publisher.catch_up(Changed::Any));
    }

    /// If at most `few` filters are queued, loads them on this thread, for up to about `time`. Any
    /// that remain are left to the loading thread, which starts from the other end of the queue.
    pub fn load_queued(&self, few: usize, time: Duration) {
        let (queued, start) = (self.catalog.queued(), Instant::now());
        if queued <= few {
            (0..queued)
                .take_while(|_| start.elapsed() < time)
                .for_each(|_| _ = self.catalog.load_next(BTreeSet::last));
        }
        if queued > 0 && self.catalog.queued() > 0 {
            waker::FILTERS.wake();
        }
    }
}
