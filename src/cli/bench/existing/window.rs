//! Choosing a part of a database that is too large to race whole.
//!
//! Each column family keeps one range of its keys, with every table that reaches into that range. So a
//! lookup inside the range meets the same tables as it does in the whole database.

use std::collections::{BTreeMap, HashMap, HashSet};

use skipstone_adapter::offline::manifest::{LiveFamily, LiveTable};

/// How many of a column family's tables are opened, to learn how many keys its bytes hold.
const SAMPLED_TABLES: usize = 8;

/// The part may also have only this many bytes of tables for each key that it may have.
const MOST_BYTES_A_KEY: f64 = 128.0;

pub(super) struct Windows {
    /// About what share of the raced column families is kept.
    pub(super) share: f64,
    /// About how many keys the kept tables have. Long values count as further keys.
    pub(super) keys: u64,
    /// The lowest and highest key, by their bytes, of each column family that is not kept whole.
    bounds: HashMap<u32, [Vec<u8>; 2]>,
}

/// The table's lowest and highest key by their bytes. Under the reverse comparator those are its last and first.
fn ends(table: &LiveTable) -> [&[u8]; 2] {
    [(&table.smallest).min(&table.largest), (&table.smallest).max(&table.largest)]
}

fn bytes_in(family: &LiveFamily) -> f64 {
    family.tables.values().map(|table| table.identity.file_bytes as f64).sum()
}

fn estimated_keys(family: &LiveFamily) -> f64 {
    let sample =
        family.tables.values().step_by(family.tables.len().div_ceil(SAMPLED_TABLES).max(1));
    let sized = sample.filter_map(|table| {
        Some((table.open().ok()?.properties().entries, table.identity.file_bytes))
    });
    let (keys, bytes) =
        sized.fold((0.0, 0.0), |sum, (keys, bytes)| (sum.0 + keys as f64, sum.1 + bytes as f64));
    bytes_in(family) * keys / f64::max(bytes, 1.0)
}

impl Windows {
    pub(super) fn whole() -> Self {
        Self { share: 1.0, keys: 0, bounds: HashMap::new() }
    }

    /// `medians` has the median key of each column family's traced reads, by id. Its range is put round that.
    pub(super) fn choose(
        families: &[&LiveFamily],
        most_keys: u64,
        medians: &HashMap<u32, &[u8]>,
    ) -> Self {
        let sum = |size: fn(&LiveFamily) -> f64| {
            families.iter().map(|family| size(family)).sum::<f64>().max(1.0)
        };
        let all_keys = sum(estimated_keys).max(sum(bytes_in) / MOST_BYTES_A_KEY);
        let wanted = most_keys as f64 / all_keys;
        let (mut bounds, mut kept_bytes) = (HashMap::new(), 0.0);
        for family in families {
            let mut levels: BTreeMap<u32, Vec<&LiveTable>> = BTreeMap::new();
            family
                .tables
                .values()
                .filter(|it| it.level > 0)
                .for_each(|it| levels.entry(it.level).or_default().push(it));
            let mut run = levels.into_values().max_by_key(Vec::len).unwrap_or_default();
            let kept = ((wanted * run.len() as f64) as usize).max(1);
            if kept >= run.len() {
                kept_bytes += bytes_in(family);
                continue;
            }
            run.sort_by_key(|table| ends(table));
            let middle = medians
                .get(&family.id)
                .map_or(run.len() / 2, |&key| run.partition_point(|it| ends(it)[1] < key));
            let first = middle.saturating_sub(kept / 2).min(run.len() - kept);
            bounds.insert(
                family.id,
                [ends(run[first])[0].to_vec(), ends(run[first + kept - 1])[1].to_vec()],
            );
            kept_bytes += bytes_in(family) * kept as f64 / run.len() as f64;
        }
        let share = if bounds.is_empty() { 1.0 } else { kept_bytes / sum(bytes_in) };
        let windows = Self { share, keys: 0, bounds };
        let bytes_outside = |family: &&LiveFamily| -> f64 {
            windows
                .tables_outside(family)
                .iter()
                .map(|it| family.tables[it].identity.file_bytes as f64)
                .sum()
        };
        let left_out = families.iter().map(bytes_outside).sum::<f64>() / sum(bytes_in);
        Self { keys: (all_keys * (1.0 - left_out)) as u64, ..windows }
    }

    pub(super) fn has(&self, family: u32, key: &[u8]) -> bool {
        self.bounds.get(&family).is_none_or(|[low, high]| **low <= *key && *key <= **high)
    }

    /// The file numbers of the column family's tables that lie wholly outside its range.
    pub(super) fn tables_outside(&self, family: &LiveFamily) -> HashSet<u64> {
        let Some([low, high]) = self.bounds.get(&family.id) else { return HashSet::new() };
        let outside = family
            .tables
            .iter()
            .filter(|(_, table)| *ends(table)[1] < **low || *ends(table)[0] > **high);
        outside.map(|(&number, _)| number).collect()
    }
}
