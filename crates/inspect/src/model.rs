//! What a report holds. The names of the fields are those of the JSON output. Its sums are of what the
//! database's own reader uses, which for stock RocksDB is no block or sidecar of ours.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

use crate::text::{lossy_path, optional_text};
use skipstone_adapter::offline::last_run::FamilyRun;
use skipstone_core::stats::Unusable;

#[derive(Serialize)]
pub struct Report {
    pub filter_bytes: u64,
    pub range_filter_bytes: u64,
    /// The mean over the column families, by their entries.
    pub wasted_reads_per_absent_key: f64,
    /// The same, were the database run with Skipstone.
    pub wasted_reads_with_skipstone: f64,
    pub findings: Vec<Finding>,
    /// What the report could not tell.
    pub notes: Vec<String>,
    /// Empty for a lone file.
    pub column_families: Vec<FamilyReport>,
    pub tables: Vec<TableReport>,
}

#[derive(Serialize)]
pub struct FamilyReport {
    pub name: String,
    pub comparator: String,
    pub key_order_known: bool,
    pub reader: Reader,
    #[serde(skip)]
    pub run: FamilyRun,
    #[serde(flatten)]
    pub sum: Sum,
    pub levels: Vec<LevelReport>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reader {
    #[default]
    Skipstone,
    Stock,
    StockWithoutFilters,
}

#[derive(Serialize)]
pub struct LevelReport {
    pub level: u32,
    #[serde(flatten)]
    pub sum: Sum,
    /// Where its tables are in [`Report::tables`].
    #[serde(skip)]
    pub members: std::ops::Range<usize>,
}

#[derive(Serialize)]
pub struct Sum {
    pub tables: u64,
    pub entries: u64,
    /// Those of the entries that delete a key or a range.
    pub tombstones: u64,
    pub kinds: BTreeSet<String>,
    pub filter_bytes: u64,
    pub bits_per_key: f64,
    /// How many of the tables have one that can be used.
    pub range_filters: u64,
    pub range_filter_bytes: u64,
    /// The mean over the tables, by their entries. A table with no usable filter passes every key.
    pub fp_rate: f64,
    pub wasted_reads_per_absent_key: f64,
    pub wasted_reads_with_skipstone: f64,
}

#[derive(Default, Serialize)]
pub struct TableReport {
    #[serde(serialize_with = "lossy_path")]
    pub file: PathBuf,
    pub column_family: Option<String>,
    pub level: Option<u32>,
    pub entries: u64,
    pub tombstones: u64,
    pub format_version: Option<u32>,
    /// The one that Skipstone would use.
    pub filter: Option<FilterReport>,
    /// The one in the table's filter block, if that is another.
    pub own_filter: Option<FilterReport>,
    pub range_filter: Option<RangeReport>,
    /// Why the table itself cannot be read.
    pub problem: Option<String>,
    #[serde(serialize_with = "optional_text")]
    pub sidecar_problem: Option<Unusable>,
    #[serde(serialize_with = "optional_text")]
    pub extra_block_problem: Option<Unusable>,
    #[serde(skip)]
    pub sidecar: Option<PathBuf>,
    #[serde(skip)]
    pub keyless: bool,
    /// Whether it has a filter of keys in a sidecar or an extra block, which cannot be used.
    #[serde(skip)]
    pub bad_keys: bool,
    /// Whether its range filter is there, and cannot be used.
    #[serde(skip)]
    pub bad_ranges: bool,
    #[serde(skip)]
    pub ingested: bool,
    #[serde(skip)]
    pub reader: Reader,
    /// Whether `optimize_filters_for_hits` applies to it.
    #[serde(skip)]
    pub for_hits: bool,
    /// Whether the options have `whole_key_filtering` off.
    #[serde(skip)]
    pub no_whole_keys: bool,
    /// The share of absent keys that fall in its range.
    #[serde(skip)]
    pub coverage: f64,
    /// The stretch of the column family's keys that the table covers, as fractions.
    #[serde(skip)]
    pub span: (f64, f64),
}

#[derive(Default, Serialize)]
pub struct FilterReport {
    pub kind: String,
    pub source: Source,
    pub version: Option<u8>,
    pub keys: u64,
    pub bytes: u64,
    pub bits_per_key: f64,
    pub partitions: usize,
    pub probes: Option<u8>,
    pub share_of_bits_set: Option<f64>,
    pub advertised_fp_rate: Option<f64>,
    pub fp_rate: Option<f64>,
    pub whole_keys: bool,
    pub prefixes: bool,
    /// How many keys its allow-list has.
    pub allowed: usize,
    pub checksum: &'static str,
    #[serde(serialize_with = "optional_text")]
    pub problem: Option<Unusable>,
}

#[derive(Serialize)]
pub struct RangeReport {
    pub keys: u64,
    pub bytes: u64,
    pub bits_per_key: f64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    #[default]
    Table,
    /// Inside the table too, but not in the filter block that RocksDB reads.
    #[serde(rename = "table")]
    ExtraBlock,
    Sidecar,
    File,
}

#[derive(Serialize)]
pub struct Finding {
    /// Never changes its meaning.
    pub id: &'static str,
    /// The id, or a broader class that it belongs to.
    pub kind: &'static str,
    pub message: String,
    pub remedy: String,
    pub fix: Fix,
    pub files: Vec<String>,
}

/// A remedy's steps, for a script. They go in this order.
#[derive(Clone, Default, PartialEq, Eq, Serialize)]
pub struct Fix {
    pub rocksdb_options: Option<String>,
    /// Whether every table is to be rewritten.
    pub compact: bool,
    /// `DB` stands for the database's directory.
    pub command: Option<&'static str>,
}

impl Finding {
    /// The one kind that is damage to no table in particular.
    pub const TORN_MANIFEST: &str = "torn-manifest";

    /// The remedy is `advice`, and then the steps of `fix`.
    pub fn new(id: &'static str, message: String, advice: &str, fix: Fix) -> Self {
        let steps = [
            Some(advice.to_owned()).filter(|it| !it.is_empty()),
            fix.rocksdb_options.as_ref().map(|options| format!("Set `{options}`.")),
            fix.compact.then(|| "Rewrite the tables: compact the whole range, with bottommost_level_compaction at kForce.".to_owned()),
            fix.command.map(|command| format!("Run `{command}`.")),
        ];
        let remedy = Vec::from_iter(steps.into_iter().flatten()).join(" ");
        Self { id, kind: id, message, remedy, fix, files: Vec::new() }
    }
}

impl FilterReport {
    pub fn is_ours(&self) -> bool {
        self.version.is_some()
    }
}

impl TableReport {
    /// The filter that the reader would turn to, whatever it then makes of it.
    pub fn offered(&self) -> Option<&FilterReport> {
        match &self.filter {
            Some(filter)
                if matches!(filter.source, Source::Sidecar | Source::ExtraBlock)
                    && self.reader != Reader::Skipstone =>
            {
                self.own_filter.as_ref()
            }
            filter => filter.as_ref(),
        }
    }

    /// The filter that the database's own reader asks.
    pub fn in_use(&self) -> Option<&FilterReport> {
        self.offered().filter(|filter| match self.reader {
            Reader::Skipstone => true,
            Reader::Stock => !filter.is_ours() && !self.for_hits,
            Reader::StockWithoutFilters => false,
        })
    }

    fn rate_of(&self, filter: Option<&FilterReport>) -> f64 {
        let filter = filter.filter(|filter| filter.whole_keys);
        if self.keyless { 0.0 } else { filter.and_then(|filter| filter.fp_rate).unwrap_or(1.0) }
    }

    /// The share of absent keys in the table's range that make a lookup read it.
    pub fn pass_rate(&self) -> f64 {
        self.rate_of(
            self.in_use().filter(|_| self.reader == Reader::Skipstone || !self.no_whole_keys),
        )
    }

    pub fn pass_rate_with_skipstone(&self) -> f64 {
        self.rate_of(self.filter.as_ref())
    }

    pub fn filter_bytes(&self) -> u64 {
        self.in_use().map_or(0, |filter| filter.bytes)
    }

    pub fn range_filter_bytes(&self) -> u64 {
        self.range_filter.as_ref().map_or(0, |filter| filter.bytes)
    }

    pub fn kind(&self) -> &str {
        let otherwise = match self.filter {
            _ if self.problem.is_some() => "unreadable",
            Some(_) => "unused",
            None => "none",
        };
        self.in_use().map_or(otherwise, |filter| &filter.kind)
    }

    pub fn problem(&self) -> Option<&Unusable> {
        self.offered()?.problem.as_ref()
    }

    pub fn is_damaged(&self) -> bool {
        self.problem.is_some()
            || self
                .problem()
                .into_iter()
                .chain(&self.sidecar_problem)
                .chain(&self.extra_block_problem)
                .any(Unusable::is_damage)
    }
}

pub fn mean_by_entries(families: &[FamilyReport], value: impl Fn(&FamilyReport) -> f64) -> f64 {
    let weight = |family: &FamilyReport| family.sum.entries as f64;
    let sum = families.iter().fold(0.0, |sum, family| sum + weight(family) * value(family));
    sum / families.iter().map(weight).sum::<f64>().max(1.0)
}
