//! Shrinking and regrowing filters so that together they make the best use of a limit.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::budget::fit::{Demand, fit_to_budget};
use crate::rocks::sst::filter::TableFilter;
use crate::rocks::sys::lock;
use crate::rocks::tables::catalog::Registry;
use crate::rocks::tables::limit::MemoryLimit;
use crate::rocks::tables::loading::Claim;

/// One part in this many of the limit is kept free, for new tables and for old copies on their way out.
const RESERVE: usize = 32;

/// Trimming walks the whole process's heap, so it waits until one part in this many has been freed.
const SLACK: usize = 8;

/// A reader holds an old copy for as long as one batch of lookups takes.
const PATIENCE: Duration = Duration::from_millis(200);
const PAUSE: Duration = Duration::from_millis(1);

impl MemoryLimit {
    pub(crate) fn balance(&self) {
        let mut untrimmed = lock(&self.0.balancing);
        self.0.disturbed.store(false, Ordering::Release);
        let mut registries = Registry::all();
        registries.retain(|registry| {
            registry
                .config
                .memory_limit
                .as_ref()
                .is_some_and(|limit| Arc::ptr_eq(&limit.0, &self.0))
        });

        let mut by_cache: BTreeMap<(usize, usize), (Vec<_>, Vec<_>)> = BTreeMap::new();
        for (table, share) in registries.iter().flat_map(|registry| registry.tables_with_shares()) {
            let Claim { sizes, step, allowance } = table.claim();
            if !sizes.is_empty() {
                let (tables, demands) =
                    by_cache.entry(allowance.unwrap_or((0, usize::MAX))).or_default();
                tables.push((table, step));
                demands.push(Demand { share, sizes });
            }
        }
        // The filters that are charged to a cache must fit that first, and then all must fit the limit.
        let (mut tables, mut demands) = (Vec::new(), Vec::new());
        for ((_, allowed), (cached, wanted)) in by_cache {
            let least_steps = fit_to_budget(&wanted, allowed - allowed / RESERVE);
            for (((table, step), mut demand), least) in
                cached.into_iter().zip(wanted).zip(least_steps)
            {
                demand.sizes.drain(..least);
                tables.push((table, step, least));
                demands.push(demand);
            }
        }
        let reserve = self.bytes() / RESERVE;
        let further = fit_to_budget(&demands, self.bytes() - reserve);

        let mut retired = Retired { registries: &registries, copies: Vec::new(), bytes: 0 };
        for shrinking in [true, false] {
            for ((table, step, least), further) in tables.iter().zip(&further) {
                let target = least + further;
                if target == *step || (target > *step) != shrinking {
                    continue;
                }
                let old = table.filter.load_full();
                table.resize(target);
                if old.as_ref().map(Arc::as_ptr) != table.filter.load().as_ref().map(Arc::as_ptr) {
                    *untrimmed += retired.add(old);
                }
                if retired.bytes > reserve {
                    retired.free();
                }
            }
        }
        retired.free();
        if *untrimmed > self.bytes() / SLACK {
            *untrimmed = 0;
            return_freed_memory();
        }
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
    registries: &'a [Arc<Registry>],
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
        self.registries.iter().for_each(|registry| registry.filters_changed());
        for _ in 0..PATIENCE.as_millis() / PAUSE.as_millis() {
            self.registries.iter().for_each(|registry| registry.refresh_gate());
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
