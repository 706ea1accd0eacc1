//! The warnings about tables that lack a filter which the setting calls for. Each gives the command that
//! builds the filter.

use skipstone_core::settings::{Policy, Settings};
use skipstone_core::stats::{TableStats, Unusable};

use super::table::Table;
use super::warnings::Topic;
use super::{Catalog, Label};
use crate::table::strength::is_clearly_weaker;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Lack {
    IngestedWithoutFilter,
    /// It has no filter, or only one of RocksDB's that backfill would replace.
    Filter,
    RangeFilter,
    IgnoredSidecar,
}

impl Lack {
    pub(super) fn of(
        table: &Table,
        stats: &TableStats,
        label: &Label,
        settings: &Settings,
    ) -> impl Iterator<Item = Self> + use<> {
        let settings = settings.of(&label.family);
        let is_bare =
            stats.unusable == Some(Unusable::Missing) && stats.counts.tables_to_mend() > 0;
        let is_weak = |rate| {
            settings.policy != Policy::Stock
                && is_clearly_weaker(settings, label.level, rate, false)
        };
        let lacks = [
            (Self::IngestedWithoutFilter, is_bare && table.is_ingested()),
            (
                Self::Filter,
                (is_bare && !table.is_ingested()) || table.stock_rate().is_some_and(is_weak),
            ),
            (Self::RangeFilter, settings.range_bits.is_some() && table.lacks_ranges()),
            // Backfill replaces a sidecar only where the setting calls for a filter.
            (
                Self::IgnoredSidecar,
                table.has_ignored_sidecar() && settings.sizing_at(label.level).is_some(),
            ),
        ];
        lacks.into_iter().filter_map(|(lack, holds)| holds.then_some(lack))
    }
}

impl Catalog {
    pub(super) fn warn_of(&self, family: &str, lack: Lack) -> Option<String> {
        let problem = match lack {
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
