//! A table's properties, and what follows from them.

use std::ops::Deref;

use skipstone_core::stats::Unusable;

use super::keys::BYTEWISE_NAME;
use super::shared_types::{FilterForm, TableSummary};

#[derive(Clone, Default)]
pub struct TableProperties {
    pub summary: TableSummary,
    /// Empty for an ingested table.
    pub column_family: String,
    /// The name of the policy that the filter is stored under.
    pub filter_name: String,
    pub comparator: String,
    pub prefix_extractor: String,
    /// The property that locates the extra blocks, if the table has it.
    pub extra_blocks: Option<Vec<u8>>,
}

impl Deref for TableProperties {
    type Target = TableSummary;

    fn deref(&self) -> &TableSummary {
        &self.summary
    }
}

impl TableProperties {
    /// The most that there can be. RocksDB 5.15 to 5.18 left range deletions out of `entries`, and
    /// earlier releases counted them there and nowhere else. No table says which release wrote it.
    pub fn point_entries(&self) -> u64 {
        self.entries.saturating_sub(if self.has_session_id { self.range_deletions } else { 0 })
    }

    /// The fewest that there can be.
    pub fn least_point_entries(&self) -> u64 {
        let may_be_uncounted = !self.has_session_id && self.range_deletions == 0;
        if may_be_uncounted { 0 } else { self.entries.saturating_sub(self.range_deletions) }
    }

    /// The keys and prefixes in the filter.
    pub fn filter_entries(&self) -> u64 {
        Some(self.recorded_filter_entries).filter(|&it| it > 0).unwrap_or(self.point_entries())
    }

    /// False for a table of range deletions alone, which needs no filter. Unlike the counts of
    /// entries, the size of the data has meant the same in every release.
    pub fn has_keys(&self) -> bool {
        self.data_bytes > 0 || (self.has_session_id && self.entries > self.range_deletions)
    }

    /// Whether a range filter can follow the order of its keys.
    pub fn is_in_byte_order(&self) -> bool {
        self.comparator == BYTEWISE_NAME
    }

    pub fn check_filter_form(&self) -> Result<(), Unusable> {
        match self.filter_form {
            // Some old releases gave such a table an empty filter, which is not damage.
            _ if !self.has_keys() => Err(Unusable::Missing),
            FilterForm::Whole | FilterForm::Partitioned => Ok(()),
            FilterForm::None => Err(Unusable::Missing),
            FilterForm::Obsolete => Err(Unusable::Obsolete),
            FilterForm::Foreign => {
                Err(Unusable::Unknown(format!("the policy {} wrote it", self.filter_name)))
            }
        }
    }
}
