//! Balances a memory limit: shrinks and regrows the filters that share it, so that they fit the
//! limit with the fewest false positives.

use std::collections::BTreeMap;
use std::sync::{Arc, MutexGuard, TryLockError, Weak};
use std::time::{Duration, Instant};

use skipstone_core::budget::fit::{Demand, fit_to_budget};
use skipstone_core::budget::limit::{Balancing, MemoryLimit, RESERVE};

use super::db_state::DbState;
use super::registry::Registry;
use super::shares::shares;
use crate::catalog::Catalog;
use crate::catalog::resizing::Claim;
use crate::catalog::table::Table;
use crate::sync::lock;
use crate::table::filter::TableFilter;

/// Planning visits every table, so the pause before the next balancing is this many times as long
/// as the planning took.
const PAUSE_FACTOR: u32 = 100;
/// The shortest pause between balancings. It lets the tables of one compaction be handled together.
const LEAST_PAUSE: Duration = Duration::from_millis(20);

/// Balancing waits for replaced filters to be freed only once they take at least this many bytes.
const LEAST_RETIRED: usize = 256 << 10;

/// `malloc_trim` walks the whole process's heap, so it is called only after the limit divided by
/// this has been freed.
const TRIM_DIVISOR: usize = 8;

/// How long to wait for readers to release a replaced filter. Each holds it for one batch of
/// lookups.
const READER_TIMEOUT: Duration = Duration::from_millis(200);
const POLL_INTERVAL: Duration = Duration::from_millis(1);

/// A planned change to one filter's size. `from` and `to` are indexes into the sizes that it can
/// have.
struct Move<'a> {
    catalog: &'a Catalog,
    table: Arc<Table>,
    from: usize,
    to: usize,
}

/// Balances the limit if it needs that and the pause since the last balancing is over. Regrowing
/// stops at about `turn_ends`. Returns how soon to call again, if work remains.
pub(super) fn balance_when_due(limit: &MemoryLimit, turn_ends: Instant) -> Option<Duration> {
    if !limit.needs_balancing() {
        return None;
    }
    let balancing = match limit.balancing().try_lock() {
        Ok(balancing) => balancing,
        Err(TryLockError::Poisoned(balancing)) => balancing.into_inner(),
        Err(TryLockError::WouldBlock) => return Some(LEAST_PAUSE),
    };
    let now = Instant::now();
    let pause = balancing.not_before.and_then(|until| until.checked_duration_since(now));
    if pause.is_none() {
        balance_until(limit, balancing, Some(turn_ends));
    }
    pause.or(limit.needs_balancing().then_some(LEAST_PAUSE))
}

/// Balances the limit completely, on the calling thread.
pub fn balance(limit: &MemoryLimit) {
    balance_until(limit, lock(limit.balancing()), None);
}

/// Regrowing a filter reads it from disk, so any regrowing that remains at the deadline is left for
/// the next balancing.
fn balance_until(
    limit: &MemoryLimit,
    mut balancing: MutexGuard<'_, Balancing>,
    deadline: Option<Instant>,
) {
    limit.begin_balancing();
    let mut members = Registry::lock().members();
    members.retain(|it| it.catalog.limit().is_some_and(|its| its.is(limit)));
    let start = Instant::now();
    let mut moves = plan(limit, &members);
    let mut pause = LEAST_PAUSE.max(PAUSE_FACTOR * start.elapsed());

    // Filters are shrunk first, to make room for the ones that grow.
    moves.sort_by_key(|it| it.to < it.from);
    let mut retired = Retired { members: &members, copies: Vec::new(), bytes: 0 };
    for Move { catalog, table, from, to } in &moves {
        let old = table.filter.load_full();
        catalog.resize(table, *to);
        if old.as_ref().map(Arc::as_ptr) != table.filter.load().as_ref().map(Arc::as_ptr) {
            balancing.untrimmed += retired.add(old);
        }
        if retired.bytes > LEAST_RETIRED.max(limit.bytes() / RESERVE) {
            retired.free();
        }
        if to < from && deadline.is_some_and(|deadline| Instant::now() > deadline) {
            limit.request_balancing();
            pause = LEAST_PAUSE;
            break;
        }
    }
    retired.free();
    if balancing.untrimmed > limit.bytes() / TRIM_DIVISOR {
        balancing.untrimmed = 0;
        return_freed_memory();
    }
    balancing.not_before = Some(Instant::now() + pause);
    drop(balancing);
    moves.iter().for_each(|moved| moved.table.log());
}

/// Chooses a size for every filter under the limit, and returns the changes that this calls for.
fn plan<'a>(limit: &MemoryLimit, members: &'a [Arc<DbState>]) -> Vec<Move<'a>> {
    let mut by_cache: BTreeMap<(usize, usize), (Vec<_>, Vec<_>)> = BTreeMap::new();
    for catalog in members.iter().map(|member| &*member.catalog) {
        for (table, share) in shares(catalog) {
            let Claim { sizes, step, allowance } = table.claim();
            if !sizes.is_empty() {
                let (moves, demands) =
                    by_cache.entry(allowance.unwrap_or((0, usize::MAX))).or_default();
                moves.push(Move { catalog, table, from: step, to: 0 });
                demands.push(Demand { share, sizes });
            }
        }
    }
    // First fit the filters that are charged to each block cache into that cache's allowance. Then
    // shrink further, until all filters together fit the limit.
    let (mut moves, mut demands) = (Vec::new(), Vec::new());
    for ((_, allowed), (cached, wanted)) in by_cache {
        let least_steps = fit_to_budget(&wanted, allowed - allowed / RESERVE);
        for ((planned, mut demand), least) in cached.into_iter().zip(wanted).zip(least_steps) {
            demand.sizes.drain(..least);
            moves.push(Move { to: least, ..planned });
            demands.push(demand);
        }
    }
    let further = fit_to_budget(&demands, limit.bytes() - limit.bytes() / RESERVE);
    moves.iter_mut().zip(further).for_each(|(planned, further)| planned.to += further);
    moves.retain(|planned| planned.to != planned.from);
    moves
}

/// Returns freed memory to the system. glibc otherwise keeps the gaps that freed filters leave in
/// its heap.
fn return_freed_memory() {
    #[cfg(target_env = "gnu")]
    {
        unsafe extern "C" {
            safe fn malloc_trim(keep: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}

/// Filters that have been replaced, but that a gate's snapshot may still refer to.
struct Retired<'a> {
    members: &'a [Arc<DbState>],
    copies: Vec<Weak<TableFilter>>,
    bytes: usize,
}

impl Retired<'_> {
    /// Adds a replaced filter, and returns its size in bytes.
    fn add(&mut self, filter: Option<Arc<TableFilter>>) -> usize {
        let bytes = filter.as_ref().map_or(0, |filter| filter.memory_bytes());
        self.bytes += bytes;
        self.copies.push(filter.as_ref().map_or_else(Weak::new, Arc::downgrade));
        bytes
    }

    /// Refreshes the gates' snapshots, and waits a limited time for the replaced filters to be
    /// freed.
    fn free(&mut self) {
        if self.copies.is_empty() {
            return;
        }
        for _ in 0..READER_TIMEOUT.as_millis() / POLL_INTERVAL.as_millis() {
            self.members.iter().for_each(|member| member.catch_up());
            self.copies.retain(|copy| copy.strong_count() > 0);
            if self.copies.is_empty() {
                break;
            }
            std::thread::sleep(POLL_INTERVAL);
        }
        self.copies.clear();
        self.bytes = 0;
    }
}
