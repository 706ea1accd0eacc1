//! Follows the misses of the tables whose share of memory depends on them: those with an on-demand
//! filter in memory, and all that are under a memory limit. `residency.rs` says what a miss is.

use std::sync::Arc;
use std::time::Duration;

use super::Catalog;
use super::filter_state::Residency;
use super::table::Table;
use super::traffic::Traffic;
use crate::sync::lock;

/// How often the misses are counted. An on-demand filter goes after a whole period without one.
const PERIOD: Duration = Duration::from_secs(15);

impl Catalog {
    pub fn traffic_period(&self) -> Duration {
        lock(&self.state).traffic_period.unwrap_or(PERIOD)
    }

    /// For tests, which cannot wait for the usual period.
    pub fn set_traffic_period(&self, period: Duration) {
        lock(&self.state).traffic_period = Some(period);
    }

    /// Ends a period. Frees the on-demand filters that had no miss in it, and has a memory limit balanced
    /// again if the misses have moved. It visits no cold table.
    pub fn review_traffic(&self) {
        let state = lock(&self.state);
        let tables: Vec<Arc<Table>> =
            state.traffic.keys().map(|key| state.slots[key].table.clone()).collect();
        drop(state);
        let mut reweighed = false;
        for table in tables {
            let misses = table.misses();
            let mut state = lock(&self.state);
            let Some(traffic) = state.traffic.get_mut(&table.key) else { continue };
            let Some(new) = traffic.count(misses) else { continue };
            reweighed |= traffic.weigh(new);
            drop(state);
            if new == 0 && table.make_cold() {
                self.note_change(&table);
            }
        }
        if reweighed {
            self.request_balancing();
        }
    }

    /// Called when RocksDB closes a table. A filter that came in only because RocksDB opened the table,
    /// as for a scan or a compaction, goes at once.
    pub(super) fn release_if_unused(&self, table: &Table) {
        let is_unused = |it: &Traffic| {
            it.seen == table.misses() && it.average.is_none_or(|average| average == 0.0)
        };
        let unused = lock(&self.state).traffic.get(&table.key).is_some_and(is_unused);
        let was_wanted = || lock(&table.state).residency == Residency::OnDemand { wanted: true };
        if unused && !was_wanted() && table.make_cold() {
            self.note_change(table);
        }
    }
}
