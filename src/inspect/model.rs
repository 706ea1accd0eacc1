//! What a report holds. The names of the fields are those of the JSON output. Its sums are of what the
//! database's own reader uses, which for stock RocksDB is no block or sidecar of ours.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

use crate::rocks::offline::last_run::FamilyRun;
use crate::stats::Unusable;
use crate::text::{lossy_path, optional_text};

#[derive(Serialize)]
pub(crate) struct Report {
    pub(crate) filter_bytes: u64,
    pub(crate) range_filter_bytes: u64,
    /// The mean over the column families, by their entries.
    pub(crate) wasted_reads_per_absent_key: f64,
    /// The same, were the database run with Skipstone.
    pub(crate) wasted_reads_with_skipstone: f64,
    pub(crate) findings: Vec<Finding>,
    /// What the report could not tell.
    pub(crate) notes: Vec<String>,
    /// Empty for a lone file.
    pub(crate) column_families: Vec<FamilyReport>,
    pub(crate) tables: Vec<TableReport>,
}

#[derive(Serialize)]
pub(crate) struct FamilyReport {
    pub(crate) name: String,
    pub(crate) comparator: String,
    pub(crate) key_order_known: bool,
    pub(crate) reader: Reader,
    #[serde(skip)]
    pub(super) run: FamilyRun,
    #[serde(flatten)]
    pub(crate) sum: Sum,
    pub(crate) levels: Vec<LevelReport>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Reader {
    #[default]
    Skipstone,
    Stock,
    StockWithoutFilters,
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
    pub(crate) wasted_reads_with_skipstone: f64,
}

#[derive(Default, Serialize)]
pub(crate) struct TableReport {
    #[serde(serialize_with = "lossy_path")]
    pub(crate) file: PathBuf,
    pub(crate) column_family: Option<String>,
    pub(crate) level: Option<u32>,
    pub(crate) entries: u64,
    pub(crate) format_version: Option<u32>,
    /// The one that Skipstone would use.
    pub(crate) filter: Option<FilterReport>,
    /// The one inside the table, if that is another and the reader is stock RocksDB.
    pub(crate) own_filter: Option<FilterReport>,
    pub(crate) range_filter: Option<RangeReport>,
    /// Why the table itself cannot be read.
    pub(crate) problem: Option<String>,
    #[serde(serialize_with = "optional_text")]
    pub(crate) sidecar_problem: Option<Unusable>,
    #[serde(skip)]
    pub(super) sidecar: Option<PathBuf>,
    #[serde(skip)]
    pub(super) keyless: bool,
    /// Whether its range filter is there, and cannot be used.
    #[serde(skip)]
    pub(super) bad_ranges: bool,
    #[serde(skip)]
    pub(super) ingested: bool,
    #[serde(skip)]
    pub(super) reader: Reader,
    /// Whether `optimize_filters_for_hits` applies to it.
    #[serde(skip)]
    pub(super) for_hits: bool,
    /// Whether the options have `whole_key_filtering` off.
    #[serde(skip)]
    pub(super) no_whole_keys: bool,
    /// The share of absent keys that fall in its range.
    #[serde(skip)]
    pub(super) coverage: f64,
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
    /// Never changes its meaning.
    pub(crate) id: &'static str,
    /// The id, or a broader class that it belongs to.
    pub(crate) kind: &'static str,
    pub(crate) message: String,
    pub(crate) remedy: String,
    pub(crate) fix: Fix,
    pub(crate) files: Vec<String>,
}

/// A remedy's steps, for a script. They go in this order.
#[derive(Clone, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Fix {
    pub(crate) rocksdb_options: Option<String>,
    /// Whether every table is to be rewritten.
    pub(crate) compact: bool,
    /// `DB` stands for the database's directory.
    pub(crate) command: Option<&'static str>,
}

impl Finding {
    /// The one kind that is damage to no table in particular.
    pub(crate) const TORN_MANIFEST: &str = "torn-manifest";

    /// The remedy is `advice`, and then the steps of `fix`.
    pub(super) fn new(id: &'static str, message: String, advice: &str, fix: Fix) -> Self {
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
    pub(super) fn is_ours(&self) -> bool {
        self.version.is_some()
    }
}

impl TableReport {
    /// The filter that the reader would turn to, whatever it then makes of it.
    pub(super) fn offered(&self) -> Option<&FilterReport> {
        match &self.filter {
            Some(filter)
                if filter.source == Source::Sidecar && self.reader != Reader::Skipstone =>
            {
                self.own_filter.as_ref()
            }
            filter => filter.as_ref(),
        }
    }

    /// The filter that the database's own reader asks.
    pub(crate) fn in_use(&self) -> Option<&FilterReport> {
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
    pub(crate) fn pass_rate(&self) -> f64 {
        self.rate_of(
            self.in_use().filter(|_| self.reader == Reader::Skipstone || !self.no_whole_keys),
        )
    }

    pub(super) fn pass_rate_with_skipstone(&self) -> f64 {
        self.rate_of(self.filter.as_ref())
    }

    pub(crate) fn filter_bytes(&self) -> u64 {
        self.in_use().map_or(0, |filter| filter.bytes)
    }

    pub(crate) fn range_filter_bytes(&self) -> u64 {
        self.range_filter.as_ref().map_or(0, |filter| filter.bytes)
    }

    pub(crate) fn kind(&self) -> &str {
        let otherwise = match self.filter {
            _ if self.problem.is_some() => "unreadable",
            Some(_) => "unused",
            None => "none",
        };
        self.in_use().map_or(otherwise, |filter| &filter.kind)
    }

    pub(super) fn flaw(&self) -> Option<&Unusable> {
        self.offered()?.problem.as_ref()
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
