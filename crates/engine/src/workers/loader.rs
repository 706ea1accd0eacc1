//! The work of keeping the right filters in memory.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::db_state::DbState;
use super::sidecars::SidecarWatch;
use super::{balance, metrics_file};
use crate::catalog::cache_charge;

/// How long one installation may keep the others waiting.
const TURN: Duration = Duration::from_millis(50);

/// Reads that failed are tried again after this, and then after twice as long, up to the next.
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LAST_RETRY: Duration = Duration::from_secs(60);

/// How soon a charge that a strict block cache has been evicting is renewed again.
const RENEWAL: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Loader {
    sidecars: SidecarWatch,
    /// When the present wait for a retry began, and its length.
    retry: Option<(Instant, Duration)>,
    /// Set while a strict block cache keeps evicting the charge for filters.
    next_renewal: Option<Instant>,
    /// When the present period of counting the tables' misses began.
    period_began: Option<Instant>,
}

impl Loader {
    pub(super) fn step(&mut self, db_state: &DbState, new_round: bool) -> Option<Duration> {
        let (catalog, start) = (&db_state.catalog, Instant::now());
        if new_round {
            self.sidecars.look(catalog);
            self.retry(db_state);
            if start - *self.period_began.get_or_insert(start) >= catalog.traffic_period() {
                self.period_began = Some(start);
                catalog.review_traffic();
            }
            db_state.poll_setting_file();
            db_state.update_log(false);
            metrics_file::refresh(false);
        }
        while catalog.load_next(BTreeSet::first) {
            if start.elapsed() > TURN {
                return Some(Duration::ZERO);
            }
        }
        if new_round || self.next_renewal.is_some_and(|at| start >= at) {
            self.renew_cache_charges(db_state);
        }
        let limit = catalog.limit();
        let next_balancing = limit.and_then(|limit| balance::balance_when_due(limit, start + TURN));
        next_balancing.into_iter().chain(self.next_renewal.map(|_| RENEWAL)).min()
    }

    fn renew_cache_charges(&mut self, db_state: &DbState) {
        self.next_renewal = cache_charge::renew().then(|| Instant::now() + RENEWAL);
        match db_state.catalog.limit() {
            _ if !cache_charge::any_overdrawn() => {}
            Some(limit) => balance::balance(limit),
            None => db_state.catalog.fit_caches(),
        }
    }

    fn retry(&mut self, db_state: &DbState) {
        let mut tables = db_state.catalog.waiting();
        tables.retain(|table| table.is_worth_loading());
        self.retry = match self.retry {
            _ if tables.is_empty() => None,
            None => Some((Instant::now(), FIRST_RETRY)),
            Some((since, wait)) if since.elapsed() >= wait => {
                tables.iter().for_each(|table| db_state.catalog.queue(table));
                Some((Instant::now(), LAST_RETRY.min(2 * wait)))
            }
            waiting => waiting,
        };
    }
}
