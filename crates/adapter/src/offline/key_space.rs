//! How much of a column family's keys each table's range covers. Absent keys are taken to fall
//! where stored ones do.

use std::collections::BTreeMap;

use super::manifest::LiveTable;
use skipstone_engine::host::Order;

/// Each table's first and last key, as the share of all keys that come before it. A table comes
/// with its number of entries.
pub fn spans(tables: &[(&LiveTable, u64)], order: Option<Order>) -> Vec<(f64, f64)> {
    order.and_then(|order| by_key(tables, &order)).unwrap_or_else(|| by_size(tables))
}

/// The share of the keys, which are sorted by bytes, in the range of a table whose order is known.
pub fn share_of(keys: &[Vec<u8>], table: &LiveTable) -> Option<f64> {
    let (low, high) =
        ((&table.smallest).min(&table.largest), (&table.smallest).max(&table.largest));
    let within = keys.partition_point(|key| key <= high) - keys.partition_point(|key| key < low);
    (!keys.is_empty()).then(|| within as f64 / keys.len() as f64)
}

/// `None` if no table has a range wider than one key.
fn by_key(tables: &[(&LiveTable, u64)], order: &Order) -> Option<Vec<(f64, f64)>> {
    let mut bounds: Vec<&[u8]> =
        tables.iter().flat_map(|(table, _)| [&*table.smallest, &*table.largest]).collect();
    bounds.sort_by(|a, b| order.compare(a, b));
    bounds.dedup();
    let rank = |key: &[u8]| bounds.partition_point(|bound| order.compare(bound, key).is_lt());

    // Each table spreads its entries over the gaps between the bounds in its range, by their width.
    let mut before = vec![0.0; bounds.len()];
    for (table, entries) in tables {
        let shared = std::iter::zip(&table.smallest, &table.largest).take_while(|(a, b)| a == b);
        let shared = shared.count();
        let width = |a: &[u8], b: &[u8]| position(a, shared).abs_diff(position(b, shared)) as f64;
        let per_width = *entries as f64 / width(&table.smallest, &table.largest).max(1.0);
        for gap in rank(&table.smallest)..rank(&table.largest) {
            before[gap + 1] += per_width * width(bounds[gap], bounds[gap + 1]);
        }
    }
    (1..before.len()).for_each(|bound| before[bound] += before[bound - 1]);
    let total = before.last().copied().filter(|&total| total > 0.0)?;
    let share = |key: &[u8]| before[rank(key)] / total;
    Some(tables.iter().map(|(table, _)| (share(&table.smallest), share(&table.largest))).collect())
}

/// The sixteen bytes after the first `skip`, as a number.
fn position(key: &[u8], skip: usize) -> u128 {
    u128::from_be_bytes(std::array::from_fn(|index| key.get(skip + index).copied().unwrap_or(0)))
}

/// With no order to go by, each sorted run is taken to cover everything.
fn by_size(tables: &[(&LiveTable, u64)]) -> Vec<(f64, f64)> {
    let mut levels: BTreeMap<u32, (f64, f64)> = BTreeMap::new();
    for (table, entries) in tables {
        levels.entry(table.level).or_default().1 += *entries as f64 + 1.0;
    }
    let span = |(table, entries): &(&LiveTable, u64)| {
        let (placed, total) = levels.entry(table.level).or_default();
        let start = std::mem::replace(placed, *placed + *entries as f64 + 1.0);
        if table.level == 0 { (0.0, 1.0) } else { (start / *total, *placed / *total) }
    };
    tables.iter().map(span).collect()
}
