//! What a report holds. The names of the fields are those of the JSON output.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

use crate::stats::Unusable;
use crate::text::{lossy_path, optional_text};

#[derive(Serialize)]
pub(crate) struct Report {
    pub(crate) filter_bytes: u64,
    pub(crate) range_filter_bytes: u64,
    /// The mean over the column families, by their entries.
    pub(crate) wasted_reads_per_absent_key: f64,
    pub(crate) findings: Vec<Finding>,
    /// Empty for a lone file.
    pub(crate) column_families: Vec<FamilyReport>,
    pub(crate) tables: Vec<TableReport>,
}

#[derive(Serialize)]
pub(crate) struct FamilyReport {
    pub(crate) name: String,
    pub(crate) comparator: String,
    pub(crate) key_order_known: bool,
    #[serde(flatten)]
    pub(crate) sum: Sum,
    pub(crate) levels: Vec<LevelReport>,
}

#[derive(Serialize)]
pub(crate) struct LevelReport {
    pub(crate) level: u32,
    #[serde(flatten)]
    pub(crate) sum: Sum,
    /// Where its tables are in [`Report::tables`].
    #[serde(skip)]
    pub(crate) members: std::ops::Range<usize>,
}

#[derive(Serialize)]
pub(crate) struct Sum {
    pub(crate) tables: u64,
    pub(crate) entries: u64,
    pub(crate) kinds: BTreeSet<String>,
    pub(crate) filter_bytes: u64,
    pub(crate) bits_per_key: f64,
    /// How many of the tables have one that can be used.
    pub(crate) range_filters: u64,
    pub(crate) range_filter_bytes: u64,
    /// The mean over the tables, by their entries. A table with no usable filter passes every key.
    pub(crate) fp_rate: f64,
    pub(crate) wasted_reads_per_absent_key: f64,
}

#[derive(Default, Serialize)]
pub(crate) struct TableReport {
    #[serde(serialize_with = "lossy_path")]
    pub(crate) file: PathBuf,
    pub(crate) column_family: Option<String>,
    pub(crate) level: Option<u32>,
    pub(crate) entries: u64,
    pub(crate) format_version: Option<u32>,
    pub(crate) filter: Option<FilterReport>,
    pub(crate) range_filter: Option<RangeReport>,
    /// Why the table itself cannot be read.
    pub(crate) problem: Option<String>,
    #[serde(serialize_with = "optional_text")]
    pub(crate) sidecar_problem: Option<Unusable>,
    #[serde(skip)]
    pub(super) sidecar: Option<PathBuf>,
    #[serde(skip)]
    pub(super) keyless: bool,
    /// The stretch of the column family's keys that the table covers, as fractions.
    #[serde(skip)]
    pub(super) span: (f64, f64),
}

#[derive(Default, Serialize)]
pub(crate) struct FilterReport {
    pub(crate) kind: String,
    pub(crate) source: Source,
    pub(crate) version: Option<u8>,
    pub(crate) keys: u64,
    pub(crate) bytes: u64,
    pub(crate) bits_per_key: f64,
    pub(crate) partitions: usize,
    pub(crate) probes: Option<u8>,
    pub(crate) share_of_bits_set: Option<f64>,
    pub(crate) advertised_fp_rate: Option<f64>,
    pub(crate) fp_rate: Option<f64>,
    pub(crate) whole_keys: bool,
    pub(crate) prefixes: bool,
    /// How many keys its allow-list has.
    pub(crate) allowed: usize,
    pub(crate) checksum: &'static str,
    #[serde(serialize_with = "optional_text")]
    pub(crate) problem: Option<Unusable>,
}

#[derive(Serialize)]
pub(crate) struct RangeReport {
    pub(crate) keys: u64,
    pub(crate) bytes: u64,
    pub(crate) bits_per_key: f64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Source {
    #[default]
    Table,
    Sidecar,
    File,
}

#[derive(Serialize)]
pub(crate) struct Finding {
    pub(crate) kind: &'static str,
    pub(crate) message: String,
    pub(crate) remedy: &'static str,
    pub(crate) files: Vec<String>,
}

impl Finding {
    /// The one kind that is damage to no table in particular.
    pub(crate) const TORN_MANIFEST: &str = "torn-manifest";
}

impl TableReport {
    /// The share of absent keys in the table's range that make a lookup read it.
    pub(crate) fn pass_rate(&self) -> f64 {
        let filter = self.filter.as_ref().filter(|filter| filter.whole_keys);
        if self.keyless { 0.0 } else { filter.and_then(|filter| filter.fp_rate).unwrap_or(1.0) }
    }

    pub(super) fn coverage(&self) -> f64 {
        self.span.1 - self.span.0
    }

    pub(crate) fn filter_bytes(&self) -> u64 {
        self.filter.as_ref().map_or(0, |filter| filter.bytes)
    }

    pub(crate) fn range_filter_bytes(&self) -> u64 {
        self.range_filter.as_ref().map_or(0, |filter| filter.bytes)
    }

    pub(crate) fn kind(&self) -> &str {
        let otherwise = if self.problem.is_some() { "unreadable" } else { "none" };
        self.filter.as_ref().map_or(otherwise, |filter| &filter.kind)
    }

    pub(super) fn flaw(&self) -> Option<&Unusable> {
        self.filter.as_ref()?.problem.as_ref()
    }

    pub(crate) fn is_damaged(&self) -> bool {
        self.problem.is_some()
            || self.flaw().into_iter().chain(&self.sidecar_problem).any(Unusable::is_damage)
    }
}

pub(super) fn mean_by_entries(
    families: &[FamilyReport],
    value: impl Fn(&FamilyReport) -> f64,
) -> f64 {
    let weight = |family: &FamilyReport| family.sum.entries as f64;
    let sum = families.iter().fold(0.0, |sum, family| sum + weight(family) * value(family));
    sum / families.iter().map(weight).sum::<f64>().max(1.0)
}
