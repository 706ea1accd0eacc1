//! One table's filter, described and measured.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::any_filter::AnyFilter;
use super::target::{Chosen, Source};
use crate::filter::hash::KeyHash;
use crate::format::trailer::VERSION;
use crate::rocks::sst::block::{Answer, FilterBlock};
use crate::rocks::sst::file::{FilterForm, TableFile};
use crate::rocks::sst::filter::TableFilter;
use crate::stats::Unusable;
use crate::text::{lossy_path, optional_text};

/// A rate is measured until this many absent keys have passed, which gives it to about 3%, or until
/// the most probes are spent.
const ENOUGH_PASSES: f64 = 1000.0;
const MOST_PROBES: f64 = 200_000.0;

#[derive(Default, Serialize)]
pub(crate) struct TableReport {
    #[serde(serialize_with = "lossy_path")]
    pub(crate) file: PathBuf,
    pub(crate) column_family: Option<String>,
    pub(crate) level: Option<u32>,
    pub(crate) entries: u64,
    pub(crate) format_version: Option<u32>,
    pub(crate) filter: Option<FilterReport>,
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

#[derive(Serialize)]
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

impl TableReport {
    pub(super) fn of_table(path: &Path, file: &TableFile) -> Self {
        let (facts, chosen) = (file.facts(), Chosen::for_table(path, file));
        let filter = match chosen.filter {
            Err(Unusable::Missing) => None,
            Ok(filter) => {
                let mut report = FilterReport::of(&filter, chosen.source, facts.filter_entries());
                if report.version.is_none() {
                    report.prefixes = facts.prefixes;
                    report.checksum = if facts.checksummed { report.checksum } else { "none" };
                }
                Some(report)
            }
            Err(flaw) => {
                let obsolete = facts.filter_form == FilterForm::Obsolete;
                Some(FilterReport {
                    kind: if obsolete { "rocksdb-block-based" } else { "unknown" }.to_owned(),
                    whole_keys: facts.whole_keys,
                    prefixes: facts.prefixes,
                    ..FilterReport::sized(
                        Source::Table,
                        facts.filter_entries(),
                        facts.filter_bytes,
                        Some(flaw),
                    )
                })
            }
        };
        Self {
            file: path.to_owned(),
            column_family: Some(facts.family.text()).filter(|name| !name.is_empty()),
            entries: facts.entries,
            format_version: Some(facts.format_version),
            filter,
            sidecar_problem: chosen.sidecar_flaw,
            sidecar: chosen.sidecar.map(|sidecar| sidecar.path),
            keyless: !facts.has_keys(),
            span: (0.0, 1.0),
            ..Self::default()
        }
    }

    pub(super) fn of_filter(
        path: &Path,
        source: Source,
        filter: &Result<AnyFilter, Unusable>,
    ) -> Self {
        let bytes = path.metadata().map_or(0, |metadata| metadata.len());
        let filter = match filter {
            Ok(filter) => FilterReport::of_any(filter, source),
            Err(flaw) => FilterReport::sized(source, 0, bytes, Some(flaw.clone())),
        };
        let (file, entries) = (path.to_owned(), filter.keys);
        Self { file, entries, filter: Some(filter), span: (0.0, 1.0), ..Self::default() }
    }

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

impl FilterReport {
    pub(super) fn sized(source: Source, keys: u64, bytes: u64, problem: Option<Unusable>) -> Self {
        Self {
            kind: "unknown".to_owned(),
            source,
            version: None,
            keys,
            bytes,
            bits_per_key: bytes as f64 * 8.0 / keys.max(1) as f64,
            partitions: 1,
            probes: None,
            share_of_bits_set: None,
            advertised_fp_rate: None,
            fp_rate: None,
            whole_keys: true,
            prefixes: false,
            allowed: 0,
            checksum: match problem {
                None => "ok",
                Some(Unusable::Damaged(_)) => "bad",
                Some(_) => "not checked",
            },
            problem,
        }
    }

    pub(super) fn of_any(filter: &AnyFilter, source: Source) -> Self {
        let other = match filter {
            AnyFilter::Blocks(filter, allowed) => {
                return Self { allowed: allowed.len(), ..Self::of(filter, source, 0) };
            }
            AnyFilter::Other(other) => other,
        };
        let advertised = other.share_of_bits_set.powi(other.probes.into());
        Self {
            kind: other.kind.to_owned(),
            probes: Some(other.probes),
            share_of_bits_set: Some(other.share_of_bits_set),
            advertised_fp_rate: Some(advertised),
            fp_rate: Some(measured_rate(&other.passes, probes_for(advertised))),
            checksum: if other.checksummed { "ok" } else { "none" },
            ..Self::sized(source, other.keys, other.bytes, None)
        }
    }

    /// `stock_keys` serves for RocksDB's own filters, which do not record how many they hold.
    fn of(filter: &TableFilter, source: Source, stock_keys: u64) -> Self {
        let blocks = || filter.parts().iter().flatten();
        let ours: Vec<_> = blocks().filter_map(FilterBlock::ours).collect();
        let keys = ours.iter().map(|filter| filter.entries()).reduce(u64::saturating_add);
        let bytes = blocks().map(|block| block.len() as u64).sum();
        let (mut set, mut all, mut probes) = (0, 0, None);
        for (bits, count) in blocks().filter_map(FilterBlock::bloom_bits) {
            set += bits.iter().map(|byte| u64::from(byte.count_ones())).sum::<u64>();
            all += bits.len() * 8;
            probes.get_or_insert(count);
        }
        let advertised = filter.expected_fp_rate();
        let measure = |block: &FilterBlock<'_>, share: f64| {
            measured_rate(
                |key| block.ask_entry(key) != Answer::Absent,
                probes_for(advertised) * share,
            )
        };
        Self {
            kind: filter.kind().map(|kind| kind.to_string()).unwrap_or_default(),
            version: keys.map(|_| VERSION),
            partitions: filter.parts().len(),
            probes,
            share_of_bits_set: probes.map(|_| set as f64 / all as f64),
            advertised_fp_rate: Some(advertised),
            fp_rate: Some(filter.mean_rate(measure)),
            whole_keys: filter.has_whole_keys(),
            prefixes: ours.iter().any(|filter| filter.has_prefixes()),
            ..Self::sized(source, keys.unwrap_or(stock_keys), bytes, filter.flaw().cloned())
        }
    }
}

fn probes_for(rate: f64) -> f64 {
    (ENOUGH_PASSES / rate).min(MOST_PROBES)
}

fn measured_rate(passes: impl Fn(&[u8]) -> bool, probes: f64) -> f64 {
    // Sixteen scrambled bytes are no table's key, and they suit RocksDB's weak legacy hash.
    let absent = |index: u64| {
        let scrambled = KeyHash::of(index.to_le_bytes()).0;
        (u128::from(scrambled) * 0x9e37_79b9_7f4a_7c15).to_le_bytes()
    };
    (0..probes.ceil() as u64).filter(|&index| passes(&absent(index))).count() as f64 / probes.ceil()
}
