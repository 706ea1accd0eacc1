//! Estimates how many lookups of absent keys will probe each table's filter, for a memory limit to go by,
//! and what that limit costs them.

use std::collections::HashMap;
use std::sync::Arc;

use crate::catalog::resizing::Claim;
use crate::catalog::table::Table;
use crate::catalog::{Catalog, Placed};

/// Each sorted run is taken to get this many misses in a period beyond those that were counted, spread
/// over its tables by their keys. So the shape of the tree decides where there is little traffic.
const ASSUMED_MISSES: f64 = 100.0;

/// Each table, with its expected misses in a period.
pub(super) fn shares(catalog: &Catalog) -> Vec<(Arc<Table>, f64)> {
    let (tables, trees) = (catalog.tables(), catalog.trees());
    let share_of_run = |Placed { label, keys, .. }: &Placed| {
        let place = label.level.zip(trees.get(&label.family));
        place.map_or(1.0, |(level, tree)| tree.share(level, *keys))
    };
    // For each column family, the misses that were counted, and the number of runs that they fell on.
    let mut counted: HashMap<&str, (f64, f64)> = HashMap::new();
    for placed in &tables {
        if let Some(misses) = placed.misses {
            let sum = counted.entry(&placed.label.family).or_default();
            *sum = (sum.0 + misses, sum.1 + share_of_run(placed));
        }
    }
    let expected = |placed: &Placed| {
        let share = share_of_run(placed);
        // A table that is too new to have been counted is taken to be like the rest of its column family.
        let like_the_rest = || {
            let sum = counted.get(&*placed.label.family).filter(|(_, runs)| *runs > 0.0);
            sum.map_or(0.0, |(misses, runs)| share * misses / runs)
        };
        (placed.table.clone(), share * ASSUMED_MISSES + placed.misses.unwrap_or_else(like_the_rest))
    };
    tables.iter().map(expected).collect()
}

/// A warning, if the memory limit makes absent keys waste at least twice the reads that they would with
/// every filter at its full size.
pub(super) fn warn_of_limit(catalog: &Catalog) -> Option<String> {
    let limit = catalog.limit().filter(|limit| limit.has_shrunk_any())?;
    let (mut unlimited, mut limited) = (0.0, 0.0);
    for (table, share) in shares(catalog) {
        let Claim { sizes, step, .. } = table.claim();
        if !sizes.is_empty() || table.lacks_filter() {
            let rate_at = |step: usize| sizes.get(step).map_or(1.0, |size| size.rate);
            unlimited += share * rate_at(0);
            limited += share * rate_at(step);
        }
    }
    (limited >= 2.0 * unlimited && limited > 0.0).then(|| {
        format!(
            "the memory limit of {} bytes has at least doubled the reads that absent keys waste. Raise it with \
             skipstone.memory; the statistics give the bytes that the filters have shed",
            limit.bytes()
        )
    })
}
