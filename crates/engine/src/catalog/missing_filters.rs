//! The warnings about tables that lack a filter which the setting calls for. Where backfill can build the
//! filter, the warning gives the command.

use std::collections::BTreeSet;

use skipstone_core::settings::{Policy, Settings};
use skipstone_core::stats::Unusable;

use super::table::Table;
use super::warnings::Topic;
use super::{Catalog, Label};
use crate::sync::lock;
use crate::table::strength::is_clearly_weaker;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lack {
    IngestedWithoutFilter,
    /// It has no filter, or only one of RocksDB's that backfill would replace.
    Filter,
    RangeFilter,
    IgnoredSidecar,
    /// Its filter is damaged, cannot be read, or is of a kind that this release does not know.
    UnusableFilter,
    NoRoomInCache,
    AliasingComparator,
}

impl Lack {
    fn of(table: &Table, label: &Label, settings: &Settings) -> impl Iterator<Item = Self> + use<> {
        let settings = settings.of(&label.family);
        let problem = table.problem(label.level, settings.sizing_at(label.level).is_some());
        let fault = problem.filter(|(_, by_choice)| !by_choice).map(|(problem, _)| match problem {
            Unusable::Missing if table.is_ingested() => Self::IngestedWithoutFilter,
            Unusable::Missing => Self::Filter,
            Unusable::NoRoom => Self::NoRoomInCache,
            Unusable::Comparator => Self::AliasingComparator,
            _ => Self::UnusableFilter,
        });
        let is_weak = |rate| {
            settings.policy != Policy::Stock
                && is_clearly_weaker(settings, label.level, rate, false)
        };
        let lacks = [
            (Self::Filter, table.stock_rate().is_some_and(is_weak)),
            (Self::RangeFilter, settings.range_bits.is_some() && table.lacks_ranges()),
            // Backfill replaces a sidecar only where the setting calls for a filter.
            (
                Self::IgnoredSidecar,
                table.has_ignored_sidecar() && settings.sizing_at(label.level).is_some(),
            ),
        ];
        lacks.into_iter().filter_map(|(lack, holds)| holds.then_some(lack)).chain(fault)
    }
}

impl Catalog {
    /// Every present warning, but for that of a memory limit. It visits each table.
    pub fn all_warnings(&self) -> Vec<String> {
        let (state, mut lacks) = (lock(&self.state), BTreeSet::new());
        for slot in state.slots.values() {
            let Some(label) = state.label(slot) else { continue };
            let of_table = Lack::of(&slot.table, &label, &self.settings);
            lacks.extend(of_table.map(|lack| (label.family.clone(), lack)));
        }
        drop(state);
        let of_tables = lacks.iter().filter_map(|(family, lack)| self.warn_of(family, *lack));
        self.warnings.list().into_iter().chain(of_tables).collect()
    }

    fn warn_of(&self, family: &str, lack: Lack) -> Option<String> {
        let problem = match lack {
            Lack::NoRoomInCache => {
                return Some(format!(
                    "column family {family:?} has tables whose filters find no room in the block cache, so \
                     absent keys read them. Make the cache larger, or set a memory limit"
                ));
            }
            Lack::AliasingComparator => {
                return Some(format!(
                    "column family {family:?} is read with no filter, as {}",
                    Unusable::Comparator
                ));
            }
            Lack::UnusableFilter => {
                "tables with a filter that is damaged or cannot be read, which `skipstone verify` lists"
            }
            Lack::IngestedWithoutFilter => {
                "an ingested table with no filter, which is read for every key in its range. Give \
                 SstFileWriter options that have been through install"
            }
            Lack::Filter => {
                "tables without the filter that the setting calls for, so absent keys cost more reads"
            }
            // Another warning says that this column family can have none.
            Lack::RangeFilter if self.warnings.has(family, Topic::KeyOrder) => return None,
            Lack::RangeFilter => {
                "tables with no range filter, which every scan in their range reads"
            }
            Lack::IgnoredSidecar => "tables whose sidecar cannot be used",
        };
        // Only a gated installation knows its database's directory.
        let database = self.database.get().map_or("DB".into(), |path| path.to_string_lossy());
        let words = ["skipstone", "backfill", &database, "--filter", &self.settings.to_string()];
        let command = shlex::try_join(words).unwrap_or_else(|_| "skipstone backfill".to_owned());
        Some(format!(
            "column family {family:?} has {problem}. To build what is missing, run: {command}"
        ))
    }
}
