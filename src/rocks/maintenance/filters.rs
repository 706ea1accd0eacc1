//! The work of keeping the right filters in memory.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::metrics;
use super::sidecars::SidecarWatch;
use super::upkeep::Upkeep;

/// How long one installation may keep the others waiting.
const TURN: Duration = Duration::from_millis(50);

/// Reads that failed are tried again after this, and then after twice as long, up to the next.
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LAST_RETRY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct FilterKeeper {
    sidecars: SidecarWatch,
    /// When the present wait for a retry began, and its length.
    retry: Option<(Instant, Duration)>,
}

impl FilterKeeper {
    pub(super) fn step(&mut self, upkeep: &Upkeep, new_round: bool) -> Option<Duration> {
        let (catalog, start) = (&upkeep.catalog, Instant::now());
        if new_round {
            self.sidecars.look(catalog);
            self.retry(upkeep);
            metrics::refresh(false);
        }
        while catalog.load_next(BTreeSet::first) {
            if start.elapsed() > TURN {
                return Some(Duration::ZERO);
            }
        }
        catalog.config.memory_limit.as_ref()?.balance_when_due(start + TURN)
    }

    fn retry(&mut self, upkeep: &Upkeep) {
        let mut tables = upkeep.catalog.waiting();
        tables.retain(|table| table.is_worth_loading());
        self.retry = match self.retry {
            _ if tables.is_empty() => None,
            None => Some((Instant::now(), FIRST_RETRY)),
            Some((since, wait)) if since.elapsed() >= wait => {
                tables.iter().for_each(|table| upkeep.catalog.queue(table));
                Some((Instant::now(), LAST_RETRY.min(2 * wait)))
            }
            waiting => waiting,
        };
    }
}
