//! What every filter at a path is, and what they are worth together.

use super::findings;
use super::model::{FamilyReport, LevelReport, Report, Sum, TableReport, mean_by_entries};
use super::store::TableStore;
use super::target::InspectTarget;
use crate::error::Error;
use crate::rocks::offline::key_space;
use crate::rocks::offline::live_tables::{LiveTableScan, ScannedFamily};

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
            kinds: tables.iter().map(|table| table.kind().to_owned()).collect(),
            filter_bytes,
            bits_per_key: filter_bytes as f64 * 8.0 / entries.max(1) as f64,
            range_filters: tables.iter().filter(|table| table.range_filter.is_some()).count()
                as u64,
            range_filter_bytes: tables.iter().map(TableReport::range_filter_bytes).sum(),
            fp_rate: weighted(|table| table.entries as f64) / entries.max(1) as f64,
            wasted_reads_per_absent_key: weighted(TableReport::coverage),
        }
    }
}

impl Report {
    /// `target` is what `scan.folder` holds.
    pub(crate) fn of(target: &InspectTarget, scan: LiveTableScan<'_>) -> Result<Self, Error> {
        let path = scan.folder;
        let table = match target {
            InspectTarget::Database(store) => return Self::of_database(&**store, scan),
            InspectTarget::Table(table) => TableReport::of_table(path, &**table),
            InspectTarget::Filter(source, filter) => TableReport::of_filter(path, *source, filter),
        };
        Ok(Self {
            filter_bytes: table.filter_bytes(),
            range_filter_bytes: table.range_filter_bytes(),
            wasted_reads_per_absent_key: table.pass_rate(),
            findings: findings::about_tables(std::slice::from_ref(&table)),
            column_families: Vec::new(),
            tables: vec![table],
        })
    }

    fn of_database(store: &dyn TableStore, scan: LiveTableScan<'_>) -> Result<Self, Error> {
        let mut report = Self::of_families(store.scan(scan, |_, live, open| match open() {
            Ok(table) => TableReport::of_table(&live.path, &*table),
            Err(cause) => TableReport::unreadable(&live.path, cause),
        })?);
        report.findings = store.findings(scan, &report);
        Ok(report)
    }

    fn of_families(families: Vec<ScannedFamily<TableReport>>) -> Self {
        let (mut tables, mut column_families) = (Vec::new(), Vec::new());
        for ScannedFamily { family, tables: scanned } in families {
            let sized: Vec<_> =
                scanned.iter().map(|(live, report)| (live, report.entries)).collect();
            let (spans, first) = (key_space::spans(&sized, family.order()), tables.len());
            tables.extend(scanned.into_iter().zip(spans).map(|((live, report), span)| {
                TableReport {
                    column_family: Some(family.name.clone()),
                    level: Some(live.level),
                    span,
                    ..report
                }
            }));

            let mut end = first;
            let levels = tables[first..].chunk_by(|a, b| a.level == b.level).map(|level| {
                end += level.len();
                let members = end - level.len()..end;
                LevelReport { level: level[0].level.unwrap_or(0), sum: Sum::of(level), members }
            });
            column_families.push(FamilyReport {
                levels: levels.collect(),
                sum: Sum::of(&tables[first..]),
                key_order_known: family.order().is_some(),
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
            findings: Vec::new(),
            column_families,
            tables,
        }
    }
}
