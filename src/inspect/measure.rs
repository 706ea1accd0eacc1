//! One table's filter, described and measured.

use std::path::Path;

use super::any_filter::AnyFilter;
use super::model::{FilterReport, Source, TableReport};
use super::target::Chosen;
use crate::filter::hash::KeyHash;
use crate::format::trailer::VERSION;
use crate::rocks::sst::block::{Answer, FilterBlock};
use crate::rocks::sst::file::{FilterForm, TableFile};
use crate::rocks::sst::filter::TableFilter;
use crate::stats::Unusable;

/// A rate is measured until this many absent keys have passed, which gives it to about 3%, or until
/// the most probes are spent.
const ENOUGH_PASSES: f64 = 1000.0;
const MOST_PROBES: f64 = 200_000.0;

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
