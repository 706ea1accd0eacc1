//! Memory against wasted reads, for the present filters and for settings that could replace them.

use std::collections::HashMap;

use serde::Serialize;

use super::model::{FamilyReport, Report, TableReport, mean_by_entries};
use super::stock_advice::Ribbon;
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
    /// What to paste, to use the recommended setting.
    pub lines: Lines,
}

/// One column family as it is, and at its best with and without Skipstone, in equal memory.
#[derive(Serialize)]
pub struct FamilyAdvice {
    pub name: String,
    pub now: Alternative,
    /// Its setting is a RocksDB options string.
    pub stock: Alternative,
    pub skipstone: Alternative,
}

#[derive(Serialize)]
pub struct Lines {
    pub rust: String,
    pub c: String,
    pub preload: String,
}

impl Lines {
    fn of(setting: &str, limit: Option<u64>) -> Self {
        let setting = limit.map_or(setting.to_owned(), |bytes| format!("{setting}+memory:{bytes}"));
        Self {
            rust: format!("skipstone::Db::open(&options, path, &{setting:?}.parse()?)?"),
            c: format!("skipstone_open({setting:?}, options, path, &error)"),
            preload: format!("LD_PRELOAD=libskipstone_preload.so SKIPSTONE={setting} PROGRAM"),
        }
    }
}

/// What range filters take now, and would take in every table that can have one.
#[derive(Serialize)]
pub struct RangeAdvice {
    pub setting: String,
    pub present_bytes: u64,
    pub filter_bytes: u64,
}

fn keys(table: &TableReport) -> f64 {
    table.filter.as_ref().map_or(table.entries, |filter| filter.keys) as f64
}

pub fn advise(report: &Report, memory: Option<u64>) -> Advice {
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
        wasted_reads_per_absent_key: report.wasted_reads_per_absent_key,
    }];
    let like_for_like = [("stock", bits), ("bloom", bits), ("compact", bits), ("auto", auto_bits)];
    options
        .extend(like_for_like.into_iter().filter_map(|(kind, bits)| predict(report, kind, bits)));
    let best = options[1..]
        .iter()
        .rev()
        .min_by(|a, b| a.wasted_reads_per_absent_key.total_cmp(&b.wasted_reads_per_absent_key));
    let recommended = best.and_then(|best| best.setting.clone()).unwrap_or_default();
    for other in
        [0.5, 0.75, 1.5].into_iter().filter_map(|scale| predict(report, "auto", bits * scale))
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
    let for_family = |family| advise_family(family, &report.tables, bits, &recommended);
    Advice {
        ranges,
        column_families: report.column_families.iter().filter_map(for_family).collect(),
        lines: Lines::of(&recommended, memory_limit),
        options,
        recommended,
        memory_limit,
    }
}

fn advise_family(
    family: &FamilyReport,
    tables: &[TableReport],
    bits: f64,
    setting: &str,
) -> Option<FamilyAdvice> {
    let members = || family.levels.iter().flat_map(|level| &tables[level.members.clone()]);
    let coverage: f64 = members().filter(|table| !table.keyless).map(|table| table.coverage).sum();
    let bits = bits.clamp(Layout::MIN_BITS_PER_KEY, Layout::Compact.max_bits_per_key());
    let (ribbon, (our_bits, our_waste)) =
        (Ribbon::of(bits), cost(family, tables, &setting.parse().ok()?));
    let alternative = |setting, bits: f64, wasted_reads_per_absent_key| Alternative {
        setting,
        filter_bytes: (bits / 8.0) as u64,
        wasted_reads_per_absent_key,
    };
    Some(FamilyAdvice {
        name: family.name.clone(),
        now: alternative(
            None,
            family.sum.filter_bytes as f64 * 8.0,
            family.sum.wasted_reads_per_absent_key,
        ),
        stock: alternative(
            Some(ribbon.options()),
            bits * members().map(keys).sum::<f64>(),
            coverage * ribbon.rate,
        ),
        skipstone: alternative(Some(setting.to_owned()), our_bits, our_waste),
    })
}

fn predict(report: &Report, kind: &str, bits: f64) -> Option<Alternative> {
    let bits = bits.clamp(Layout::MIN_BITS_PER_KEY, Layout::Compact.max_bits_per_key());
    let settings: Settings =
        format!("{kind}:{}", (bits * 10.0 + 1e-9).floor() / 10.0).parse().ok()?;
    let cost = |family: &FamilyReport| cost(family, &report.tables, &settings);
    let all_bits: f64 = report.column_families.iter().map(|family| cost(family).0).sum();
    Some(Alternative {
        setting: Some(settings.to_string()),
        filter_bytes: (all_bits / 8.0) as u64,
        wasted_reads_per_absent_key: mean_by_entries(&report.column_families, |family| {
            cost(family).1
        }),
    })
}

/// The bits and the wasted reads of one column family, once all of its tables have been rewritten.
fn cost(family: &FamilyReport, tables: &[TableReport], settings: &Settings) -> (f64, f64) {
    let mut runs = Vec::new();
    for level in &family.levels {
        let members = &tables[level.members.clone()];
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
    runs.into_iter().fold((0.0, 0.0), |(all_bits, wasted), (level, run)| {
        let run_keys: f64 = run.iter().map(keys).sum();
        let bits = match settings.policy {
            Policy::Auto => {
                *settled.entry((level, (run_keys.log2() * 8.0) as u32)).or_insert_with(|| {
                    tree.steady_state_bits(settings.bits_per_key(), level, run_keys)
                })
            }
            _ => settings.bits_per_key(),
        };
        let coverage: f64 =
            run.iter().filter(|table| !table.keyless).map(|table| table.coverage).sum();
        (all_bits + run_keys * bits, wasted + coverage * settings.layout().rate_for_bits(bits))
    })
}
