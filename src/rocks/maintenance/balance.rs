//! Shrinking and regrowing filters so that together they make the best use of a limit.

use std::collections::BTreeMap;
use std::sync::{Arc, MutexGuard, TryLockError, Weak};
use std::time::{Duration, Instant};

use super::roster::Roster;
use super::upkeep::Upkeep;
use crate::budget::fit::{Demand, fit_to_budget};
use crate::budget::limit::{Balancing, MemoryLimit, RESERVE};
use crate::rocks::sst::filter::TableFilter;
use crate::rocks::sys::lock;
use crate::rocks::tables::catalog::{Catalog, Placed};
use crate::rocks::tables::loading::Claim;
use crate::rocks::tables::table::Table;

/// Choosing the sizes takes in every table, so the next balancing waits this many times as long as
/// that took. It also waits a moment, which lets the tables of one compaction arrive together.
const REST: u32 = 100;
const LEAST_REST: Duration = Duration::from_millis(20);

/// Old copies are not worth waiting for until they come to this much.
const LEAST_RETIRED: usize = 256 << 10;

/// Trimming walks the whole process's heap, so it waits until one part in this many has been freed.
const SLACK: usize = 8;

/// A reader holds an old copy for as long as one batch of lookups takes.
const PATIENCE: Duration = Duration::from_millis(200);
const PAUSE: Duration = Duration::from_millis(1);

/// A filter that is to go from one of its sizes to another.
struct Move<'a> {
    catalog: &'a Catalog,
    table: Arc<Table>,
    from: usize,
    to: usize,
}

impl MemoryLimit {
    /// Changes the limit, and returns once the filters have shrunk or grown to suit it. Growing
    /// reads them from disk, on this thread.
    pub fn set(&self, bytes: usize) {
        self.set_bytes(bytes);
        self.balance();
    }

    /// Balances for about as long as `turn_ends` allows. Returns how soon to call again, if need be.
    pub(super) fn balance_when_due(&self, turn_ends: Instant) -> Option<Duration> {
        if !self.is_disturbed() {
            return None;
        }
        let balancing = match self.balancing().try_lock() {
            Ok(balancing) => balancing,
            Err(TryLockError::Poisoned(balancing)) => balancing.into_inner(),
            Err(TryLockError::WouldBlock) => return Some(LEAST_REST),
        };
        let now = Instant::now();
        let rest = balancing.rest_until.and_then(|until| until.checked_duration_since(now));
        if rest.is_none() {
            self.balance_until(balancing, Some(turn_ends));
        }
        rest.or(self.is_disturbed().then_some(LEAST_REST))
    }

    pub(crate) fn balance(&self) {
        self.balance_until(lock(self.balancing()), None);
    }

    /// Regrowing reads from disk, so what is left of it at the deadline waits for the next balancing.
    fn balance_until(&self, mut balancing: MutexGuard<'_, Balancing>, deadline: Option<Instant>) {
        self.settle();
        let mut members = Roster::lock().members();
        members
            .retain(|it| it.catalog.config.memory_limit.as_ref().is_some_and(|its| its.is(self)));
        let start = Instant::now();
        let mut moves = self.plan(&members);
        let mut rest = LEAST_REST.max(REST * start.elapsed());

        // Shrinking comes first, and makes room for the rest.
        moves.sort_by_key(|it| it.to < it.from);
        let mut retired = Retired { members: &members, copies: Vec::new(), bytes: 0 };
        for Move { catalog, table, from, to } in &moves {
            let old = table.filter.load_full();
            catalog.resize(table, *to);
            if old.as_ref().map(Arc::as_ptr) != table.filter.load().as_ref().map(Arc::as_ptr) {
                balancing.untrimmed += retired.add(old);
            }
            if retired.bytes > LEAST_RETIRED.max(self.bytes() / RESERVE) {
                retired.free();
            }
            if to < from && deadline.is_some_and(|deadline| Instant::now() > deadline) {
                self.disturb();
                rest = LEAST_REST;
                break;
            }
        }
        retired.free();
        if balancing.untrimmed > self.bytes() / SLACK {
            balancing.untrimmed = 0;
            return_freed_memory();
        }
        balancing.rest_until = Some(Instant::now() + rest);
        drop(balancing);
        moves.iter().for_each(|moved| moved.table.log());
    }

    fn plan<'a>(&self, members: &'a [Arc<Upkeep>]) -> Vec<Move<'a>> {
        let mut by_cache: BTreeMap<(usize, usize), (Vec<_>, Vec<_>)> = BTreeMap::new();
        for catalog in members.iter().map(|member| &*member.catalog) {
            let trees = catalog.trees();
            for Placed { table, label, keys } in catalog.tables() {
                let Claim { sizes, step, allowance } = table.claim();
                if !sizes.is_empty() {
                    let place = label.level.zip(trees.get(&label.family));
                    let share = place.map_or(1.0, |(level, tree)| tree.share(level, keys));
                    let (moves, demands) =
                        by_cache.entry(allowance.unwrap_or((0, usize::MAX))).or_default();
                    moves.push(Move { catalog, table, from: step, to: 0 });
                    demands.push(Demand { share, sizes });
                }
            }
        }
        // The filters that are charged to a cache must fit that first, and then all must fit the limit.
        let (mut moves, mut demands) = (Vec::new(), Vec::new());
        for ((_, allowed), (cached, wanted)) in by_cache {
            let least_steps = fit_to_budget(&wanted, allowed - allowed / RESERVE);
            for ((planned, mut demand), least) in cached.into_iter().zip(wanted).zip(least_steps) {
                demand.sizes.drain(..least);
                moves.push(Move { to: least, ..planned });
                demands.push(demand);
            }
        }
        let further = fit_to_budget(&demands, self.bytes() - self.bytes() / RESERVE);
        moves.iter_mut().zip(further).for_each(|(planned, further)| planned.to += further);
        moves.retain(|planned| planned.to != planned.from);
        moves
    }
}

/// glibc keeps the holes that freed filters leave in its heap, unless it is asked not to.
fn return_freed_memory() {
    #[cfg(target_env = "gnu")]
    {
        unsafe extern "C" {
            safe fn malloc_trim(keep: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}

/// Filters that have been replaced, but that a gate may still hold.
struct Retired<'a> {
    members: &'a [Arc<Upkeep>],
    copies: Vec<Weak<TableFilter>>,
    bytes: usize,
}

impl Retired<'_> {
    /// Returns the filter's size.
    fn add(&mut self, filter: Option<Arc<TableFilter>>) -> usize {
        let bytes = filter.as_ref().map_or(0, |filter| filter.memory_bytes());
        self.bytes += bytes;
        self.copies.push(filter.as_ref().map_or_else(Weak::new, Arc::downgrade));
        bytes
    }

    fn free(&mut self) {
        if self.copies.is_empty() {
            return;
        }
        for _ in 0..PATIENCE.as_millis() / PAUSE.as_millis() {
            self.members.iter().for_each(|member| member.catch_up());
            self.copies.retain(|copy| copy.strong_count() > 0);
            if self.copies.is_empty() {
                break;
            }
            std::thread::sleep(PAUSE);
        }
        self.copies.clear();
        self.bytes = 0;
    }
}
