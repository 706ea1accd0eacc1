//! The statistics of a catalog's tables, summed by level and by column family.

use std::collections::BTreeMap;
use std::sync::Arc;

use skipstone_core::stats::{ColumnFamilyStats, LevelStats, Stats};

use super::{Catalog, Label};
use crate::sync::lock;

impl Catalog {
    /// It leaves out the warnings.
    pub fn stats(&self) -> Stats {
        let state = lock(&self.state);
        let mut levels: BTreeMap<Label, LevelStats> = BTreeMap::new();
        for (label, &counts) in &state.past_lookups {
            levels.entry(label.clone()).or_default().counts = counts;
        }
        let open =
            state.slots.values().filter_map(|slot| Some((state.label(slot)?, slot.table.clone())));
        let open: Vec<_> = open.collect();
        drop(state);
        for (label, table) in open {
            let wants_filter = self.settings.of(&label.family).sizing_at(label.level).is_some();
            let stats = table.stats(label.level, wants_filter);
            let level = levels.entry(label).or_default();
            level.counts.add(&stats.counts);
            level.tables.push(stats);
        }

        let mut stats = Stats::default();
        stats.memory_limit =
            self.limit().map(|it| it.bytes()).filter(|&it| it < usize::MAX).map(|it| it as u64);
        let mut families: BTreeMap<Arc<str>, ColumnFamilyStats> = BTreeMap::new();
        for (label, mut level) in levels {
            let family = families.entry(label.family.clone()).or_default();
            (family.name, level.level) = (label.family.to_string(), label.level);
            stats.total.add(&level.counts);
            family.counts.add(&level.counts);
            family.levels.push(level);
        }
        stats.column_families = families.into_values().collect();
        stats
    }
}
