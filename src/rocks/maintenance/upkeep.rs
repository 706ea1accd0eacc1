//! What `maintenance` looks after for one installation.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::sidecars::SidecarWatch;
use crate::config::Config;
use crate::rocks::gate::state::Gate;
use crate::rocks::sys::lock;
use crate::rocks::tables::bell;
use crate::rocks::tables::catalog::Catalog;
use crate::stats::{BackfillStats, Stats};

pub(crate) struct Upkeep {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) gate: Option<Arc<Gate>>,
    pub(crate) backfill: Mutex<BackfillStats>,
}

impl Upkeep {
    pub(crate) fn new(config: &Config, gated: bool) -> Self {
        let catalog = Catalog::new(config, gated);
        let gate = gated.then(|| Arc::new(Gate::new(catalog.clone())));
        Self { catalog, gate, backfill: Mutex::default() }
    }

    pub(crate) fn stats(&self) -> Stats {
        let backfill = (self.catalog.config.backfill_rate > 0).then(|| *lock(&self.backfill));
        let (gate, shares) = self.gate.as_deref().map(Gate::stats).unzip();
        Stats {
            gate,
            gate_by_column_family: shares.unwrap_or_default(),
            backfill,
            ..self.catalog.stats()
        }
    }

    /// For a database that is closing, and will not see the thread's next round.
    pub(crate) fn remove_dead_sidecars(&self) {
        SidecarWatch::default().remove_dead(&self.catalog);
    }

    /// Has the gate, if there is one, take up the present versions and filters.
    pub(crate) fn catch_up(&self) {
        self.gate.as_ref().inspect(|gate| _ = gate.publisher.catch_up());
    }

    /// Loads the queued filters on this thread if there are at most `few`, for at most about `time`.
    /// Any others are left to the thread for that, which starts at the other end.
    pub(crate) fn load_queued(&self, few: usize, time: Duration) {
        let (queued, start) = (self.catalog.queued(), Instant::now());
        if queued <= few {
            (0..queued)
                .take_while(|_| start.elapsed() < time)
                .for_each(|_| _ = self.catalog.load_next(BTreeSet::last));
        }
        if queued > 0 && self.catalog.queued() > 0 {
            bell::FILTERS.ring();
        }
    }
}
