//! One table's filter, described and measured.

use std::path::Path;

use super::any_filter::AnyFilter;
use super::model::{FilterReport, RangeReport, Reader, Source, TableReport};
use super::store::{Choice, Properties, Table};
use skipstone_core::filter::hash::KeyHash;
use skipstone_core::format::ranges::RangeFilter;
use skipstone_core::format::trailer::VERSION;
use skipstone_core::stats::Unusable;
use skipstone_engine::host::Answer;
use skipstone_engine::table::block::FilterBlock;
use skipstone_engine::table::filter::TableFilter;

/// A rate is measured until this many absent keys have passed, which gives it to about 3%, or until
/// the most probes are spent.
const ENOUGH_PASSES: f64 = 1000.0;
const MOST_PROBES: f64 = 200_000.0;

/// The probes for a whole database, and the fewest for one of its tables.
const ALL_PROBES: f64 = 20_000_000.0;
const LEAST_PROBES: f64 = 1000.0;

/// If a table's share of probes lets fewer pass, its advertised rate is the better figure.
const TELLING_PASSES: f64 = 30.0;

/// The most probes for each of so many tables.
#[derive(Clone, Copy)]
pub struct Effort(f64);

impl Effort {
    pub fn among(tables: usize) -> Self {
        Self((ALL_PROBES / tables as f64).clamp(LEAST_PROBES, MOST_PROBES))
    }

    fn rate(self, advertised: f64, measure: impl FnOnce(f64) -> f64) -> f64 {
        let probes = (ENOUGH_PASSES / advertised).min(self.0);
        let measured = measure(probes);
        if self.0 < MOST_PROBES && measured * probes < TELLING_PASSES {
            advertised
        } else {
            measured
        }
    }
}

impl TableReport {
    pub fn of_table(path: &Path, table: &dyn Table, reader: Reader, effort: Effort) -> Self {
        let entries = match table.entries() {
            Ok(entries) => entries,
            Err(cause) => return Self::unreadable(path, cause),
        };
        let properties = table.properties();
        let Choice { filter, source, sidecar_problem, extra_block_problem } =
            table.chosen_filter(path);
        let mut ranges = table.chosen_range_filter(path);
        // The table may never have had a range filter, so a bad property counts only against its filter of keys.
        ranges.extra_block_problem.take_if(|_| properties.unknown_extra_blocks);
        let describe =
            |filter, source| FilterReport::in_table(filter, source, (&properties, entries), effort);
        let has_two = matches!(source, Source::ExtraBlock | Source::Sidecar);
        let own_filter = has_two.then(|| describe(table.filter(), Source::Table)).flatten();
        let filter = describe(filter, source);
        Self {
            file: path.to_owned(),
            column_family: properties.column_family,
            entries,
            tombstones: properties.tombstones,
            format_version: properties.format_version,
            filter,
            own_filter,
            bad_keys: sidecar_problem.is_some() || extra_block_problem.is_some(),
            bad_ranges: ranges.sidecar_problem.is_some() || ranges.extra_block_problem.is_some(),
            ingested: properties.ingested,
            reader,
            coverage: 1.0,
            range_filter: ranges.filter.as_ref().ok().map(RangeReport::of),
            sidecar_problem: sidecar_problem.or(ranges.sidecar_problem),
            extra_block_problem: extra_block_problem.or(ranges.extra_block_problem),
            sidecar: table.sidecar(path).map(|sidecar| sidecar.path),
            keyless: properties.keyless,
            span: (0.0, 1.0),
            ..Self::default()
        }
    }

    pub fn unreadable(path: &Path, cause: String) -> Self {
        Self { file: path.to_owned(), problem: Some(cause), ..Self::default() }
    }

    pub fn of_filter(path: &Path, source: Source, filter: &Result<AnyFilter, Unusable>) -> Self {
        let bytes = path.metadata().map_or(0, |metadata| metadata.len());
        let range_filter =
            if let Ok(AnyFilter::Ranges(it)) = filter { Some(RangeReport::of(it)) } else { None };
        let filter = match filter {
            Ok(filter) => FilterReport::of(filter, source, 0, Effort::among(1)),
            Err(problem) => FilterReport::sized(source, 0, bytes, Some(problem.clone())),
        };
        let (file, entries) = (path.to_owned(), filter.keys);
        Self {
            file,
            entries,
            filter: Some(filter),
            range_filter,
            span: (0.0, 1.0),
            ..Self::default()
        }
    }
}

impl RangeReport {
    fn of(filter: &RangeFilter<'_>) -> Self {
        let (keys, bytes) = (filter.entries(), filter.as_bytes().len() as u64);
        Self { keys, bytes, bits_per_key: bytes as f64 * 8.0 / keys.max(1) as f64 }
    }
}

impl FilterReport {
    fn in_table(
        filter: Result<AnyFilter, Unusable>,
        source: Source,
        (properties, entries): (&Properties, u64),
        effort: Effort,
    ) -> Option<Self> {
        let keys = properties.filter_entries.unwrap_or(entries);
        let prefixes = properties.prefix_extractor.is_some();
        match filter {
            Err(Unusable::Missing) => None,
            Ok(filter) => {
                let mut report = Self::of(&filter, source, keys, effort);
                if !report.is_ours() {
                    report.prefixes = prefixes;
                    report.checksum = if properties.no_checksum { "none" } else { report.checksum };
                }
                Some(report)
            }
            Err(problem) => Some(Self {
                kind: if properties.obsolete_filter { "rocksdb-block-based" } else { "unknown" }
                    .to_owned(),
                whole_keys: !properties.no_whole_keys,
                prefixes,
                ..Self::sized(Source::Table, keys, properties.filter_bytes, Some(problem))
            }),
        }
    }

    fn sized(source: Source, keys: u64, bytes: u64, problem: Option<Unusable>) -> Self {
        Self {
            kind: "unknown".to_owned(),
            source,
            keys,
            bytes,
            bits_per_key: bytes as f64 * 8.0 / keys.max(1) as f64,
            partitions: 1,
            whole_keys: true,
            checksum: match problem {
                None => "ok",
                Some(Unusable::Damaged(_)) => "bad",
                Some(_) => "not checked",
            },
            problem,
            ..Self::default()
        }
    }

    /// `table_keys` serves for a database's own filters, which do not record how many they hold.
    fn of(filter: &AnyFilter, source: Source, table_keys: u64, effort: Effort) -> Self {
        let other = match filter {
            AnyFilter::Blocks(filter, allowed) => {
                return Self {
                    allowed: allowed.len(),
                    ..Self::of_blocks(filter, source, table_keys, effort)
                };
            }
            AnyFilter::Ranges(filter) => {
                let sized =
                    Self::sized(source, filter.entries(), filter.as_bytes().len() as u64, None);
                return Self {
                    kind: "ranges".to_owned(),
                    version: Some(VERSION),
                    prefixes: true,
                    ..sized
                };
            }
            AnyFilter::Other(other) => other,
        };
        let advertised = other.share_of_bits_set.powi(other.probes.into());
        Self {
            kind: other.kind.to_owned(),
            probes: Some(other.probes),
            share_of_bits_set: Some(other.share_of_bits_set),
            advertised_fp_rate: Some(advertised),
            fp_rate: Some(effort.rate(advertised, |probes| measured_rate(&other.passes, probes))),
            checksum: if other.checksummed { "ok" } else { "none" },
            ..Self::sized(source, other.keys.unwrap_or(table_keys), other.bytes, None)
        }
    }

    fn of_blocks(filter: &TableFilter, source: Source, table_keys: u64, effort: Effort) -> Self {
        let blocks = || filter.parts().iter().flatten();
        let ours: Vec<_> = blocks().filter_map(FilterBlock::ours).collect();
        let keys = ours.iter().map(|filter| filter.entries()).reduce(u64::saturating_add);
        let bytes = blocks().map(|block| block.size() as u64).sum();
        let (mut set, mut all, mut probes) = (0, 0, None);
        for (bits, count) in blocks().filter_map(FilterBlock::bloom_bits) {
            set += bits.iter().map(|byte| u64::from(byte.count_ones())).sum::<u64>();
            all += bits.len() * 8;
            probes.get_or_insert(count);
        }
        let advertised = filter.expected_fp_rate();
        let measure = |probes: f64| {
            filter.mean_rate(|block, share| {
                measured_rate(|key| block.ask_entry(key) != Answer::Absent, probes * share)
            })
        };
        Self {
            kind: filter.kind().map(|kind| kind.to_string()).unwrap_or_default(),
            version: keys.map(|_| VERSION),
            partitions: filter.parts().len(),
            probes,
            share_of_bits_set: probes.map(|_| set as f64 / all as f64),
            advertised_fp_rate: Some(advertised),
            fp_rate: Some(effort.rate(advertised, measure)),
            whole_keys: filter.has_whole_keys(),
            prefixes: ours.iter().any(|filter| filter.has_prefixes()),
            ..Self::sized(source, keys.unwrap_or(table_keys), bytes, filter.problem().cloned())
        }
    }
}

fn measured_rate(passes: impl Fn(&[u8]) -> bool, probes: f64) -> f64 {
    // Sixteen scrambled bytes are no table's key, and they suit RocksDB's weak legacy hash.
    let absent = |index: u64| {
        let scrambled = KeyHash::of(index.to_le_bytes()).0;
        (u128::from(scrambled) * 0x9e37_79b9_7f4a_7c15).to_le_bytes()
    };
    (0..probes.ceil() as u64).filter(|&index| passes(&absent(index))).count() as f64 / probes.ceil()
}
