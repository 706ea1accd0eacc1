//! What every filter at a path is, and what they are worth together.

use std::collections::HashMap;

use super::measure::Effort;
use super::model::{
    FamilyReport, LevelReport, Reader, Report, Source, Sum, TableReport, mean_by_entries,
};
use super::store::TableStore;
use super::table_findings;
use super::target::InspectTarget;
use crate::text::percent;
use skipstone_adapter::offline::key_space;
use skipstone_adapter::offline::last_run::FamilyRun;
use skipstone_adapter::offline::live_tables::{LiveTableScan, ScannedFamily};
use skipstone_core::Error;

/// Some absent keys that are looked up, by the name of their column family.
pub type Samples = HashMap<String, Vec<Vec<u8>>>;

/// A note tells of a column family's tombstones if they are this share of its entries, and this many.
const MANY_TOMBSTONES: f64 = 0.05;
const FEWEST_TOMBSTONES: u64 = 100;

impl Reader {
    fn of(run: &FamilyRun) -> Self {
        match run {
            FamilyRun { skipstone: Some(true), .. } => Self::Skipstone,
            FamilyRun { no_filter_policy: true, .. } => Self::StockWithoutFilters,
            _ => Self::Stock,
        }
    }
}

impl Sum {
    fn of(tables: &[TableReport]) -> Self {
        let entries = tables.iter().map(|table| table.entries).fold(0, u64::saturating_add);
        let filter_bytes = tables.iter().map(TableReport::filter_bytes).sum();
        let weighted = |weight: fn(&TableReport) -> f64| {
            tables.iter().fold(0.0, |sum, table| sum + table.pass_rate() * weight(table))
        };
        Self {
            tables: tables.len() as u64,
            entries,
            tombstones: tables.iter().map(|table| table.tombstones).fold(0, u64::saturating_add),
            kinds: tables.iter().map(|table| table.kind().to_owned()).collect(),
            filter_bytes,
            bits_per_key: filter_bytes as f64 * 8.0 / entries.max(1) as f64,
            range_filters: tables.iter().filter(|table| table.range_filter.is_some()).count()
                as u64,
            range_filter_bytes: tables.iter().map(TableReport::range_filter_bytes).sum(),
            fp_rate: weighted(|table| table.entries as f64) / entries.max(1) as f64,
            wasted_reads_per_absent_key: weighted(|table| table.coverage),
            wasted_reads_with_skipstone: tables
                .iter()
                .fold(0.0, |sum, it| sum + it.pass_rate_with_skipstone() * it.coverage),
        }
    }
}

/// Tells an operator who may remove Skipstone how many tables have our filter in the place of the user's.
fn note_on_leaving(family: &str, run: &FamilyRun, tables: &[TableReport]) -> Option<String> {
    let has_ours_instead = |table: &&TableReport| {
        let mut filters = table.own_filter.iter().chain(&table.filter);
        // Only RocksDB's tables have a `format_version`.
        table.format_version.is_some()
            && filters.any(|filter| filter.source == Source::Table && filter.is_ours())
    };
    let count = tables.iter().filter(has_ours_instead).count();
    (count > 0 && Reader::of(run) == Reader::Skipstone && !run.no_filter_policy).then(|| {
        format!(
            "In column family {family:?}, {count} of {} tables have a filter that only Skipstone can use. That matters only if you remove Skipstone: tables written with +stock keep RocksDB's filter too.",
            tables.len()
        )
    })
}

impl Report {
    /// `target` is what `scan.folder` holds. A column family's absent keys are taken to fall as its sorted
    /// sample does, or if it has none, as its stored keys do.
    pub fn of(
        target: &InspectTarget,
        scan: LiveTableScan<'_>,
        samples: &Samples,
    ) -> Result<Self, Error> {
        let path = scan.folder;
        let table = match target {
            InspectTarget::Database(store) => return Self::of_database(&**store, scan, samples),
            InspectTarget::Table(table) => {
                TableReport::of_table(path, &**table, Reader::Skipstone, Effort::among(1))
            }
            InspectTarget::Filter(source, filter) => TableReport::of_filter(path, *source, filter),
        };
        Ok(Self {
            filter_bytes: table.filter_bytes(),
            range_filter_bytes: table.range_filter_bytes(),
            wasted_reads_per_absent_key: table.pass_rate(),
            wasted_reads_with_skipstone: table.pass_rate(),
            findings: table_findings::about(std::slice::from_ref(&table)),
            notes: Vec::new(),
            column_families: Vec::new(),
            tables: vec![table],
        })
    }

    fn of_database(
        store: &dyn TableStore,
        scan: LiveTableScan<'_>,
        samples: &Samples,
    ) -> Result<Self, Error> {
        let last_run = store.last_run(scan.folder);
        let listed = store.scan(LiveTableScan { progress: &|_, _| {}, ..scan }, |_, _, _| ())?;
        let run_of = |ScannedFamily { family, tables }: &ScannedFamily<()>| {
            let mut run = match &last_run {
                Some(last_run) => last_run.family(&family.name),
                None => FamilyRun { skipstone: Some(true), ..FamilyRun::default() },
            };
            // With no LOG, the newest table shows who wrote last.
            let newest =
                || tables.iter().map(|(live, ())| live).max_by_key(|it| it.path.file_name());
            run.skipstone =
                run.skipstone.or_else(|| newest().map(|live| store.has_our_filter(live)));
            (family.name.clone(), run)
        };
        let runs: HashMap<_, _> = listed.iter().map(run_of).collect();
        let run_of = |name: &str| runs.get(name).cloned().unwrap_or_default();
        let effort = Effort::among(listed.iter().map(|family| family.tables.len()).sum());
        let (scanned, passed_over) =
            store.scan_readable(scan, |family, live, table| match table {
                Ok(table) => TableReport::of_table(
                    &live.path,
                    &*table,
                    Reader::of(&run_of(&family.name)),
                    effort,
                ),
                Err(cause) => TableReport::unreadable(&live.path, cause),
            })?;
        let mut report = Self::of_families(scanned, run_of, samples);
        report.notes.extend(passed_over);
        report.findings = store.findings(scan, &report);
        Ok(report)
    }

    fn of_families(
        families: Vec<ScannedFamily<TableReport>>,
        run_of: impl Fn(&str) -> FamilyRun,
        samples: &Samples,
    ) -> Self {
        let (mut tables, mut column_families, mut notes) = (Vec::new(), Vec::new(), Vec::new());
        for ScannedFamily { family, tables: scanned } in families {
            let sized: Vec<_> =
                scanned.iter().map(|(live, report)| (live, report.entries)).collect();
            let (spans, first) = (key_space::spans(&sized, family.order()), tables.len());
            let (run, deepest) = (run_of(&family.name), scanned.last().map(|(live, _)| live.level));
            let sample =
                family.order().and(samples.get(&family.name)).map_or(&[][..], Vec::as_slice);
            for (index, ((live, report), span)) in scanned.into_iter().zip(spans).enumerate() {
                tables.push(TableReport {
                    column_family: Some(family.name.clone()),
                    level: Some(live.level),
                    // In level 0, only the oldest table counts as the last run.
                    for_hits: run.filters_for_hits
                        && Some(live.level) == deepest
                        && (live.level > 0 || index == 0),
                    no_whole_keys: run.no_whole_keys,
                    coverage: key_space::share_of(sample, &live).unwrap_or(span.1 - span.0),
                    span,
                    ..report
                });
            }
            if family.order().is_none() && tables.len() > first {
                notes.push(format!(
                    "Column family {:?} sorts by {:?}, so how its tables overlap is not known, and its wasted reads are an upper bound.",
                    family.name, family.comparator
                ));
            }

            let sum = Sum::of(&tables[first..]);
            let tombstones = sum.tombstones as f64 / sum.entries.max(1) as f64;
            if tombstones >= MANY_TOMBSTONES && sum.tombstones >= FEWEST_TOMBSTONES {
                notes.push(format!(
                    "In column family {:?}, {} of the entries are tombstones. No filter can skip a deleted key, so each lookup of one reads a table until compaction drops it.",
                    family.name,
                    percent(tombstones)
                ));
            }

            notes.extend(note_on_leaving(&family.name, &run, &tables[first..]));

            let mut end = first;
            let levels = tables[first..].chunk_by(|a, b| a.level == b.level).map(|level| {
                end += level.len();
                let members = end - level.len()..end;
                LevelReport { level: level[0].level.unwrap_or(0), sum: Sum::of(level), members }
            });
            column_families.push(FamilyReport {
                levels: levels.collect(),
                sum,
                key_order_known: family.order().is_some(),
                reader: Reader::of(&run),
                run,
                name: family.name,
                comparator: family.comparator,
            });
        }
        Self {
            filter_bytes: tables.iter().map(TableReport::filter_bytes).sum(),
            range_filter_bytes: tables.iter().map(TableReport::range_filter_bytes).sum(),
            wasted_reads_per_absent_key: mean_by_entries(&column_families, |family| {
                family.sum.wasted_reads_per_absent_key
            }),
            wasted_reads_with_skipstone: mean_by_entries(&column_families, |it| {
                it.sum.wasted_reads_with_skipstone
            }),
            findings: Vec::new(),
            notes,
            column_families,
            tables,
        }
    }
}
