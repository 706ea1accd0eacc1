//! Shrinking and regrowing filters so that together they make the best use of a limit.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::MemoryLimit;
use crate::budget::squeeze::{Demand, squeeze};
use crate::rocks::ffi::lock;
use crate::rocks::registry::Registry;
use crate::rocks::table_filter::TableFilter;

/// One part in this many of the limit is kept free, for new tables and for old copies on their way out.
const RESERVE: usize = 32;

/// A reader holds an old copy for as long as one batch of lookups takes.
const PATIENCE: Duration = Duration::from_millis(200);
const PAUSE: Duration = Duration::from_millis(1);

impl MemoryLimit {
    pub(crate) fn balance(&self) {
        let _alone = lock(&self.0.balancing);
        self.0.disturbed.store(false, Ordering::Release);
        let mut registries = Registry::all();
        registries.retain(|registry| {
            registry
                .config
                .memory_limit
                .as_ref()
                .is_some_and(|limit| Arc::ptr_eq(&limit.0, &self.0))
        });

        let (mut tables, mut demands, mut caches) = (Vec::new(), Vec::new(), HashMap::new());
        for registry in &registries {
            for (table, share) in registry.tables_with_shares() {
                let claim = table.claim();
                if !claim.sizes.is_empty() {
                    let (cache, allowed) = claim.allowance.unwrap_or((0, usize::MAX));
                    caches.insert(cache, allowed);
                    demands.push(Demand { share, sizes: claim.sizes });
                    tables.push((table, claim.step));
                }
            }
        }
        let budget = self.bytes().min(caches.into_values().fold(0, usize::saturating_add));
        let targets = squeeze(&demands, budget - budget / RESERVE);

        let mut retired = Retired { registries: &registries, copies: Vec::new(), bytes: 0 };
        for shrinking in [true, false] {
            for ((table, step), &target) in tables.iter().zip(&targets) {
                if target == *step || (target > *step) != shrinking {
                    continue;
                }
                retired.add(table.filter.load_full());
                table.resize(target);
                if retired.bytes > budget / RESERVE {
                    retired.free();
                }
            }
        }
        retired.free();
    }
}

/// Filters that have been replaced, but that a gate may still hold.
struct Retired<'a> {
    registries: &'a [Arc<Registry>],
    copies: Vec<Weak<TableFilter>>,
    bytes: usize,
}

impl Retired<'_> {
    fn add(&mut self, filter: Option<Arc<TableFilter>>) {
        self.bytes += filter.as_ref().map_or(0, |filter| filter.memory_bytes());
        self.copies.push(filter.as_ref().map_or_else(Weak::new, Arc::downgrade));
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
