//! Memory against wasted reads, for the present filters and for settings that could replace them.

use std::collections::HashMap;

use serde::Serialize;

use super::model::{FamilyReport, Report, TableReport};
use super::stock_advice::Ribbon;
use skipstone_adapter::offline::logged_traffic::{LoggedTraffic, shares_of_absent_keys};
use skipstone_core::budget::tree::{Held, SWING, Tree};
use skipstone_core::filter::layout::Layout;
use skipstone_core::settings::{Policy, Settings};
use skipstone_engine::host::BYTEWISE_NAME;

/// What to compare at when the database has next to no filters.
const USUAL_BITS: f64 = 10.0;
const RANGE_BITS: u64 = 16;

#[derive(Serialize)]
pub struct Alternative {
    /// `None` for the filters as they are.
    pub setting: Option<String>,
    pub filter_bytes: u64,
    pub wasted_reads_per_absent_key: f64,
}

#[derive(Serialize)]
pub struct Advice {
    pub options: Vec<Alternative>,
    /// The setting that wastes the fewest reads in the memory that was given, or that is used now.
    pub recommended: String,
    /// Set if even the smallest setting needs a limit to fit.
    pub memory_limit: Option<u64>,
    pub ranges: RangeAdvice,
    pub column_families: Vec<FamilyAdvice>,
    /// The bits a key and the false-positive rate of each of the report's tables, under that setting.
    #[serde(skip)]
    pub tables: Vec<(f64, f64)>,
}

/// How a database's lookups of absent keys fall on one column family.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Traffic {
    /// Its share of them.
    pub share_of_absent_keys: f64,
    /// The share of those that are of deleted keys. Each such lookup reads a table, whatever the filter.
    pub deleted_share: f64,
}

impl Traffic {
    /// The traffic of each of the report's column families, where no lookups have been seen.
    pub fn assumed(report: &Report, logged: Option<LoggedTraffic>) -> Vec<Self> {
        let families =
            Vec::from_iter(report.column_families.iter().map(|it| (it.sum.entries, &it.run)));
        let shares = shares_of_absent_keys(&families, logged).into_iter();
        shares
            .map(|share_of_absent_keys| Self { share_of_absent_keys, deleted_share: 0.0 })
            .collect()
    }

    /// The reads that an absent key wastes, if one that was never stored wastes `by_filters`.
    fn wasted_reads(self, by_filters: f64) -> f64 {
        self.deleted_share + (1.0 - self.deleted_share) * by_filters
    }
}

/// The reads that an absent key wastes in the whole database, if each of the report's tables passes the
/// share of absent keys that `rate_of` gives for its index.
pub fn wasted_reads(report: &Report, traffic: &[Traffic], rate_of: impl Fn(usize) -> f64) -> f64 {
    report.column_families.iter().zip(traffic).fold(0.0, |sum, (family, traffic)| {
        sum + traffic.share_of_absent_keys
            * traffic.wasted_reads(by_filters(report, family, &rate_of))
    })
}

fn members(family: &FamilyReport) -> impl Iterator<Item = usize> {
    family.levels.iter().flat_map(|level| level.members.clone())
}

fn by_filters(report: &Report, family: &FamilyReport, rate_of: impl Fn(usize) -> f64) -> f64 {
    let with_keys = members(family).filter(|&index| !report.tables[index].keyless);
    with_keys.fold(0.0, |sum, index| sum + report.tables[index].coverage * rate_of(index))
}

/// One column family as it is, and at its best with and without Skipstone, in equal memory.
#[derive(Serialize)]
pub struct FamilyAdvice {
    pub name: String,
    #[serde(flatten)]
    pub traffic: Traffic,
    pub tombstones: u64,
    pub now: Alternative,
    /// Its setting is a RocksDB options string.
    pub stock: Alternative,
    pub skipstone: Alternative,
}

/// What range filters take now, and would take in every table that can have one.
#[derive(Serialize)]
pub struct RangeAdvice {
    pub setting: String,
    pub present_bytes: u64,
    pub filter_bytes: u64,
}

pub(crate) fn keys(table: &TableReport) -> f64 {
    table.filter.as_ref().map_or(table.entries, |filter| filter.keys) as f64
}

/// `traffic` has an item for each of the report's column families.
pub fn advise(report: &Report, traffic: &[Traffic], memory: Option<u64>) -> Advice {
    let all_keys = report.tables.iter().map(keys).sum::<f64>().max(1.0);
    let bits_in = |bytes: u64| bytes as f64 * 8.0 / all_keys;
    let filters =
        || report.tables.iter().filter_map(|table| table.in_use().or(table.filter.as_ref()));
    let present = filters().map(|it| it.bytes as f64 * 8.0).sum::<f64>()
        / filters().map(|it| it.keys as f64).sum::<f64>().max(1.0);
    let bits = match memory {
        Some(bytes) => (bits_in(bytes) * 10.0).floor() / 10.0,
        None if present < Layout::MIN_BITS_PER_KEY => USUAL_BITS,
        None => (present * 2.0).round() / 2.0,
    };
    // `auto` may run a little over its average, and a budget must hold.
    let auto_bits = if memory.is_some() { bits / (1.0 + SWING) } else { bits };

    let mut options = vec![Alternative {
        setting: None,
        filter_bytes: report.filter_bytes,
        wasted_reads_per_absent_key: wasted_reads(report, traffic, |index| {
            report.tables[index].pass_rate()
        }),
    }];
    let like_for_like = [("stock", bits), ("bloom", bits), ("compact", bits), ("auto", auto_bits)];
    options.extend(
        like_for_like.into_iter().filter_map(|(kind, bits)| predict(report, traffic, kind, bits)),
    );
    let best = options[1..]
        .iter()
        .rev()
        .min_by(|a, b| a.wasted_reads_per_absent_key.total_cmp(&b.wasted_reads_per_absent_key));
    let recommended = best.and_then(|best| best.setting.clone()).unwrap_or_default();
    for other in [0.5, 0.75, 1.5]
        .into_iter()
        .filter_map(|scale| predict(report, traffic, "auto", bits * scale))
    {
        if options.iter().all(|known| known.setting != other.setting) {
            options.push(other);
        }
    }
    let in_byte_order = report.column_families.iter().filter(|it| it.comparator == BYTEWISE_NAME);
    let ranges = RangeAdvice {
        setting: format!("{recommended}+ranges:{RANGE_BITS}"),
        present_bytes: report.range_filter_bytes,
        filter_bytes: in_byte_order
            .map(|family| family.sum.entries.saturating_mul(RANGE_BITS) / 8)
            .sum(),
    };
    let memory_limit = memory.filter(|_| auto_bits < Layout::MIN_BITS_PER_KEY);
    let tables = filters_under(report, &recommended.parse().unwrap_or_default());
    let for_family = |(family, &traffic): (&FamilyReport, &Traffic)| {
        let bits = bits.clamp(Layout::MIN_BITS_PER_KEY, Layout::Compact.max_bits_per_key());
        let ribbon = Ribbon::of(bits);
        let alternative = |setting, filter_of: &dyn Fn(usize) -> (f64, f64)| Alternative {
            setting,
            filter_bytes: bytes_of(report, members(family), filter_of),
            wasted_reads_per_absent_key: traffic
                .wasted_reads(by_filters(report, family, |it| filter_of(it).1)),
        };
        FamilyAdvice {
            name: family.name.clone(),
            traffic,
            tombstones: family.sum.tombstones,
            now: Alternative {
                filter_bytes: family.sum.filter_bytes,
                ..alternative(None, &|index| (0.0, report.tables[index].pass_rate()))
            },
            stock: alternative(Some(ribbon.options()), &|_| (bits, ribbon.rate)),
            skipstone: alternative(Some(recommended.clone()), &|index| tables[index]),
        }
    };
    let column_families = report.column_families.iter().zip(traffic).map(for_family).collect();
    Advice { ranges, column_families, options, recommended, memory_limit, tables }
}

/// The size of these tables' filters, given the bits a key and the rate of each.
fn bytes_of(
    report: &Report,
    tables: impl Iterator<Item = usize>,
    filter_of: &dyn Fn(usize) -> (f64, f64),
) -> u64 {
    (tables.map(|index| keys(&report.tables[index]) * filter_of(index).0).sum::<f64>() / 8.0) as u64
}

fn predict(report: &Report, traffic: &[Traffic], kind: &str, bits: f64) -> Option<Alternative> {
    let bits = bits.clamp(Layout::MIN_BITS_PER_KEY, Layout::Compact.max_bits_per_key());
    let settings: Settings =
        format!("{kind}:{}", (bits * 10.0 + 1e-9).floor() / 10.0).parse().ok()?;
    let filters = filters_under(report, &settings);
    Some(Alternative {
        setting: Some(settings.to_string()),
        filter_bytes: bytes_of(report, 0..filters.len(), &|index| filters[index]),
        wasted_reads_per_absent_key: wasted_reads(report, traffic, |index| filters[index].1),
    })
}

/// The bits a key and the false-positive rate of each table, once all of them have been rewritten.
fn filters_under(report: &Report, settings: &Settings) -> Vec<(f64, f64)> {
    let mut filters = Vec::with_capacity(report.tables.len());
    for family in &report.column_families {
        let mut runs = Vec::new();
        for level in &family.levels {
            let members = &report.tables[level.members.clone()];
            let run_len = if level.level == 0 { 1 } else { members.len() };
            runs.extend(members.chunks(run_len).map(|run| (level.level, run)));
        }
        let mut tree = Tree::default();
        for &(level, run) in &runs {
            tree.add(level, Held { keys: run.iter().map(keys).sum(), bits: 0.0 });
        }
        tree.flush_keys =
            runs.iter().filter(|run| run.0 == 0).map(|run| keys(&run.1[0])).fold(0.0, f64::max);
        // Thousands of tables in level 0 would each take a sharing of the pool, so those of a size share one.
        let mut settled = HashMap::new();
        for (level, run) in runs {
            let run_keys: f64 = run.iter().map(keys).sum();
            let bits = match settings.policy {
                Policy::Auto => {
                    *settled.entry((level, (run_keys.log2() * 8.0) as u32)).or_insert_with(|| {
                        tree.steady_state_bits(settings.bits_per_key(), level, run_keys)
                    })
                }
                _ => settings.bits_per_key(),
            };
            filters.extend(std::iter::repeat_n(
                (bits, settings.layout().rate_for_bits(bits)),
                run.len(),
            ));
        }
    }
    filters
}
