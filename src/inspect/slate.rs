//! The reports, for a SlateDB database.

use std::path::Path;

use slatedb::bytes::Bytes;
use slatedb::{BloomFilterPolicy, FilterPolicy, FilterQuery};

use super::any_filter::{AnyFilter, OtherFilter};
use super::model::{FilterReport, Report, Source, TableReport};
use super::verify::Verdict;
use crate::error::Error;
use crate::format::filter::Filter;
use crate::rocks::offline::live_tables::{LiveTableScan, ScannedFamily};
use crate::rocks::offline::manifest::{LiveFamily, LiveTable};
use crate::rocks::sst::order::BYTEWISE_NAME;
use crate::slate::database::{SlateBlock, SlateDatabase, SlateTable};
use crate::stats::Unusable;
use crate::text::escaped;

const REMEDY: &str = "Register Skipstone's policies with the writer and every compactor, and let compaction rewrite them. SlateDB gives no filter to a table under min_filter_keys.";

/// Visits each table, with its range in the form that RocksDB's tables have.
pub(super) fn scan<T>(
    database: &SlateDatabase,
    scan: LiveTableScan<'_>,
    mut visit: impl FnMut(&LiveFamily, &LiveTable, &SlateTable) -> T,
) -> Result<Vec<ScannedFamily<T>>, Error> {
    let mut trees = database.trees();
    trees.retain(|(name, _)| scan.family.is_none_or(|wanted| wanted == name));
    if let (Some(wanted), true) = (scan.family, trees.is_empty()) {
        return Err(Error::unreadable(scan.folder, format!("it has no segment {wanted:?}")));
    }
    let visit_tree = |(name, tables): (String, Vec<SlateTable>)| {
        let family = LiveFamily::named(name, BYTEWISE_NAME);
        let visit_table = |(done, table): (usize, &SlateTable)| {
            (scan.progress)(done, tables.len());
            let info = &table.handle.info;
            let live = LiveTable {
                path: table.path.clone(),
                level: table.level,
                smallest: info.first_entry.as_deref().unwrap_or_default().to_vec(),
                // Old tables do not record their last key, and none is longer than this.
                largest: info
                    .last_entry
                    .as_deref()
                    .map_or_else(|| vec![0xff; 1 << 16], <[u8]>::to_vec),
            };
            let result = visit(&family, &live, table);
            database.check_reachable().map(|()| (live, result))
        };
        let tables = tables.iter().enumerate().map(visit_table).collect::<Result<_, _>>()?;
        Ok(ScannedFamily { family, tables })
    };
    trees.into_iter().map(visit_tree).collect()
}

/// `entries` serves only to work out a built-in filter's advertised rate.
pub(super) fn filter(
    database: &SlateDatabase,
    table: &SlateTable,
    entries: u64,
) -> Result<AnyFilter, Unusable> {
    match database.block(table).map_err(|error| Unusable::Unreadable(error.to_string()))? {
        SlateBlock::None => Err(Unusable::Missing),
        SlateBlock::Other => Err(Unusable::Unknown(
            "it is under another policy's name, or a prefix extractor's".to_owned(),
        )),
        SlateBlock::Ours(bytes) => Ok(Filter::parse(&bytes)?.into_owned().into()),
        SlateBlock::BuiltIn(bytes) => {
            let (probes, bits) =
                bytes.split_first_chunk().ok_or(Unusable::Damaged("it is too short".to_owned()))?;
            let inner = BloomFilterPolicy::new(0).decode(&bytes);
            Ok(AnyFilter::Other(OtherFilter {
                kind: "slatedb-bloom",
                bytes: bytes.len() as u64,
                keys: entries,
                probes: u16::from_be_bytes(*probes).try_into().unwrap_or(u8::MAX),
                share_of_bits_set: bits
                    .iter()
                    .map(|byte| f64::from(byte.count_ones()))
                    .sum::<f64>()
                    / (8 * bits.len().max(1)) as f64,
                checksummed: true,
                passes: Box::new(move |key| {
                    inner.might_match(&FilterQuery::point(Bytes::copy_from_slice(key)))
                }),
            }))
        }
    }
}

pub(super) fn report(database: &SlateDatabase, scope: LiveTableScan<'_>) -> Result<Report, Error> {
    let describe = |_: &LiveFamily, _: &LiveTable, table: &SlateTable| {
        let file = table.path.clone();
        let entries = match database.entries(table) {
            Ok(entries) => entries,
            Err(error) => {
                return TableReport {
                    file,
                    problem: Some(error.to_string()),
                    ..TableReport::default()
                };
            }
        };
        let filter = match filter(database, table, entries) {
            Ok(filter) => Some(FilterReport::of_any(&filter, Source::Table)),
            Err(Unusable::Missing) => None,
            Err(flaw) => Some(FilterReport::sized(
                Source::Table,
                entries,
                table.handle.info.filter_len,
                Some(flaw),
            )),
        };
        TableReport { file, entries, filter, ..TableReport::default() }
    };
    let mut report = Report::of_families(scan(database, scope, describe)?);
    report.findings.iter_mut().for_each(|finding| finding.remedy = REMEDY);
    Ok(report)
}

pub(super) fn verify(
    database: &SlateDatabase,
    scope: LiveTableScan<'_>,
    deep: bool,
) -> Result<Verdict, Error> {
    let mut verdict = Verdict::default();
    scan(database, scope, |_, _, table| {
        let path: &Path = &table.path;
        verdict.tables_checked += 1;
        let filter = filter(database, table, 0);
        verdict.check_any(path, &filter);
        let (true, Ok(filter)) = (deep, filter) else { return };
        let (mut lost, mut example) = (0, None);
        let scanned = database.scan(table, |key| {
            verdict.keys_probed += 1;
            if filter.rules_out(key) {
                lost += 1;
                example.get_or_insert_with(|| escaped(key));
            }
        });
        verdict.conclude_scan(path, scanned.err().map(|error| error.to_string()));
        verdict.report_lost(path, lost, example);
    })?;
    Ok(verdict)
}
