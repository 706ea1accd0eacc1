//! What is wrong or wasteful, in plain words, with the remedy.

use std::collections::HashSet;
use std::path::Path;

use super::model::{FamilyReport, Finding, Report, TableReport};
use crate::rocks::binding::{install, saved_options};
use crate::rocks::offline::dead_sidecars;
use crate::rocks::offline::live_tables::LiveTableScan;
use crate::stats::Unusable;
use crate::text::percent;

/// Three times the rate of RocksDB's usual 10 bits a key.
const WEAK_RATE: f64 = 0.03;
const MANY_LEVEL_0_TABLES: u64 = 10;
const BACKFILL: &str = "Run `skipstone backfill`, or compact them with a filter policy set.";

/// A kind, what such tables have, the remedy, and a test that gives the detail of one that does.
type Rule = (&'static str, &'static str, &'static str, fn(&TableReport) -> Option<String>);

const RULES: [Rule; 8] = [
    (
        "unreadable-table",
        "cannot be read",
        "Restore them from a backup, unless the database keeps them elsewhere with db_paths.",
        |table| table.problem.clone(),
    ),
    ("damaged-filter", "have a damaged filter, which says \"maybe\"", BACKFILL, |table| {
        table.flaw().filter(|flaw| flaw.is_damage()).map(Unusable::cause)
    }),
    ("ignored-filter", "have a filter that is ignored", BACKFILL, |table| {
        table.flaw().filter(|flaw| !flaw.is_damage()).map(Unusable::cause)
    }),
    ("no-filter", "have no filter, so every lookup in their range reads them", BACKFILL, |table| {
        (table.filter.is_none() && table.problem.is_none() && !table.keyless).then(String::new)
    }),
    (
        "prefix-only-filter",
        "filter only prefixes, so an absent key with a stored prefix is always read",
        "Run `skipstone backfill`, or turn on whole_key_filtering and compact them.",
        |table| table.filter.as_ref().filter(|filter| !filter.whole_keys).map(|_| String::new()),
    ),
    (
        "weak-filter",
        "have a weak filter",
        "Run `skipstone advise` for a better setting, and `skipstone backfill` to apply it.",
        |table| {
            let rate = table.filter.as_ref()?.fp_rate.filter(|_| table.flaw().is_none())?;
            (rate > WEAK_RATE).then(|| format!("it passes {} of absent keys", percent(rate)))
        },
    ),
    (
        "legacy-filter",
        "have RocksDB's legacy Bloom filter, which worsens as tables grow",
        "Set format_version to 5 or more, or write them with Skipstone.",
        |table| (table.kind() == "rocksdb-legacy-bloom").then(String::new),
    ),
    (
        "ignored-sidecar",
        "have a sidecar that is ignored",
        "Run `skipstone backfill` to build it again.",
        |table| table.sidecar_problem.as_ref().map(Unusable::cause),
    ),
];

pub(super) fn about_tables(tables: &[TableReport]) -> Vec<Finding> {
    let apply = |&(kind, state, remedy, test): &Rule| {
        let found: Vec<_> = tables.iter().filter_map(|table| Some((table, test(table)?))).collect();
        let (first, detail) = found.first()?;
        let name = first.file.file_name().unwrap_or_default().display();
        let separator = if detail.is_empty() { "" } else { ": " };
        let message = format!(
            "Tables that {state}: {} of {}, such as {name}{separator}{detail}.",
            found.len(),
            tables.len()
        );
        let files = found.iter().map(|(table, _)| table.file.display().to_string()).collect();
        Some(Finding { kind, message, remedy, files })
    };
    RULES.iter().filter_map(apply).collect()
}

pub(super) fn about_rocksdb(scan: LiveTableScan<'_>, report: &Report) -> Vec<Finding> {
    let Report { column_families, tables, .. } = report;
    let mut findings = about_tables(tables);
    let mut add =
        |kind, message, remedy| findings.push(Finding { kind, message, remedy, files: Vec::new() });
    let saved = saved_options::load(scan.folder, false).unwrap_or_default();
    for FamilyReport { name, comparator, key_order_known, sum, levels } in column_families {
        let unset = saved
            .iter()
            .any(|(other, options)| other == name && !install::has_filter_policy(options));
        if unset && sum.filter_bytes > 0 {
            let message = format!(
                "Column family {name:?} last ran with no filter policy, so its filters were ignored."
            );
            add("ignored-filter", message, "Open it with Skipstone, or set a filter policy.");
        }
        let crowded =
            levels.first().filter(|top| top.level == 0 && top.sum.tables >= MANY_LEVEL_0_TABLES);
        if let Some(top) = crowded {
            let message = format!(
                "Column family {name:?} has {} tables in level 0, and a lookup may ask each.",
                top.sum.tables
            );
            add(
                "many-level-0-tables",
                message,
                "Let compaction catch up, or give it more threads.",
            );
        }
        let members = levels.iter().flat_map(|level| &tables[level.members.clone()]);
        let bare = members.filter(|table| !table.keyless && table.range_filter.is_none()).count();
        if sum.range_filters > 0 && bare > 0 {
            let message = format!(
                "Column family {name:?} has range filters, but {bare} of its tables lack one, so scans read those."
            );
            add("no-range-filter", message, "Run `skipstone backfill --filter auto:10+ranges:16`.");
        }
        if !key_order_known && sum.tables > 0 {
            let message = format!(
                "Column family {name:?} sorts by {comparator:?}, so this tool cannot tell how its tables overlap."
            );
            add("unknown-key-order", message, "Read its wasted reads as an upper bound.");
        }
    }

    let in_use: HashSet<_> = tables
        .iter()
        .filter_map(|table| Some(table.sidecar.as_ref()?.with_extension("")))
        .collect();
    let lives = |path: &Path| scan.family.is_some() || in_use.contains(&path.with_extension(""));
    let dead = dead_sidecars::list(scan, lives).unwrap_or_default();
    let files = Vec::from_iter(dead.iter().map(|path| path.display().to_string()));
    if !files.is_empty() {
        let message =
            format!("Sidecars that belong to no live table, and are ignored: {}.", files.len());
        findings.push(Finding {
            kind: "stale-sidecar",
            message,
            remedy: "Run `skipstone backfill` to remove them.",
            files,
        });
    }
    findings
}
