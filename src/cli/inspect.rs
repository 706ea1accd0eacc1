//! `skipstone inspect`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};

use super::many;
use super::output::Output;
use super::target::Target;
use skipstone_adapter::offline::logged_traffic::LoggedTraffic;
use skipstone_adapter::offline::places::{databases_in, is_database};
use skipstone_core::format::file::write_atomically;
use skipstone_inspect::advice::{Traffic, advise};
use skipstone_inspect::html::Page;
use skipstone_inspect::model::{FilterReport, Finding, Reader, Report, Source, Sum, TableReport};
use skipstone_inspect::report::Samples;
use skipstone_inspect::text::{count, escaped, percent, shown, significant, size};

/// Show what each filter is, what it is worth, and which tables lack one
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skipstone inspect seen.db
  skipstone inspect seen.db --html filters.html
  skipstone inspect /var/lib/databases --check
  skipstone inspect seen.db/000123.sst")]
pub(super) struct Inspect {
    #[command(flatten)]
    target: Target,

    /// Also list every table
    #[arg(long)]
    tables: bool,

    /// Exit with 3 if there is any finding
    #[arg(long)]
    check: bool,

    /// Also write a page that draws the tree, as it is and under the advised setting
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Inspect {
    fn inspect(&self, path: &Path, out: &mut Output) -> Result<Report> {
        let target = self.target.open(path)?;
        let report = self
            .target
            .scope
            .scan(path, "reading filters", |scan| Report::of(&target, scan, &Samples::new()))?;
        out.found_damage |= report.tables.iter().any(TableReport::is_damaged)
            || report.findings.iter().any(|finding| finding.id == Finding::TORN_MANIFEST);
        out.failed_check |= self.check && !report.findings.is_empty();
        Ok(report)
    }

    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let databases = databases_in(&self.target.path);
        if let Some(first) = databases.first() {
            ensure!(self.html.is_none(), "--html draws one database, such as {}", shown(first));
            let headings = ["last ran with", ">tables", ">memory", ">wasted reads", "findings"];
            return many::report(out, &databases, (&headings, summary), |path, out| {
                self.inspect(path, out)
            });
        }
        let report = self.inspect(&self.target.path, out)?;
        if let Some(path) = &self.html {
            let folder = &self.target.path;
            let traffic = Traffic::assumed(&report, LoggedTraffic::of(folder));
            let advice = is_database(folder).then(|| advise(&report, &traffic, None));
            let page = Page {
                title: &shown(folder),
                report: &report,
                advice: advice.as_ref(),
                date: SystemTime::now(),
            };
            let page = page.to_string();
            write_atomically(path, &[page.as_bytes()])
                .with_context(|| format!("cannot write {}", shown(path)))?;
        }
        if out.json {
            return out.object(&report);
        }
        if report.column_families.is_empty() {
            report.tables.iter().try_for_each(|table| print_file(out, table))?;
        } else {
            if self.tables {
                print_tables(out, &report.tables)?;
            }
            print_levels(out, &report)?;
        }
        report.notes.iter().try_for_each(|note| out.line(escaped(note)))?;
        report.findings.iter().try_for_each(|Finding { id, message, remedy, .. }| {
            out.line(format_args!("\n[{id}] {}\n  {remedy}", escaped(message)))
        })
    }
}

fn runs_skipstone(report: &Report) -> bool {
    report.column_families.iter().any(|family| family.reader == Reader::Skipstone)
}

fn summary(report: &Report) -> Vec<String> {
    let ids = BTreeSet::from_iter(report.findings.iter().map(|finding| finding.id));
    vec![
        if runs_skipstone(report) { "Skipstone" } else { "stock" }.to_owned(),
        count(report.tables.len() as u64),
        size(report.filter_bytes),
        significant(report.wasted_reads_per_absent_key),
        Vec::from_iter(ids).join(", "),
    ]
}

fn print_file(out: &mut Output, table: &TableReport) -> Result<()> {
    let mut row = |name: &str, value: Option<String>| {
        value.map_or(Ok(()), |value| out.line(format_args!("{name:<17}{value}")))
    };
    row("file", Some(shown(&table.file)))?;
    row("column family", table.column_family.as_ref().map(escaped))?;
    row("format_version", table.format_version.map(|version| version.to_string()))?;
    row("entries", Some(count(table.entries)))?;
    row("filter", Some(kind(table)))?;
    let ranges = table.range_filter.as_ref();
    row(
        "range filter",
        ranges.map(|it| format!("{}, {:.2} bits a key", size(it.bytes), it.bits_per_key)),
    )?;
    let Some(filter) = &table.filter else { return Ok(()) };
    row("version", filter.version.map(|version| version.to_string()))?;
    row("holds", Some(holds(filter).to_owned()))?;
    row("keys", Some(count(filter.keys)))?;
    row("allowed keys", (filter.allowed > 0).then(|| count(filter.allowed as u64)))?;
    row("size", Some(size(filter.bytes)))?;
    row("bits a key", Some(format!("{:.2}", filter.bits_per_key)))?;
    row("partitions", (filter.partitions > 1).then(|| count(filter.partitions as u64)))?;
    row("probes", filter.probes.map(|probes| probes.to_string()))?;
    row("bits set", filter.share_of_bits_set.map(percent))?;
    row("advertised rate", filter.advertised_fp_rate.map(percent))?;
    row("measured rate", filter.fp_rate.map(percent))?;
    row("checksum", Some(filter.checksum.to_owned()))
}

fn kind(table: &TableReport) -> String {
    let in_sidecar = table.in_use().is_some_and(|filter| filter.source == Source::Sidecar);
    let with_ranges = table.range_filter.is_some() && table.kind() != "ranges";
    let [place, ranges] = [(in_sidecar, " (sidecar)"), (with_ranges, " + ranges")]
        .map(|(so, it)| if so { it } else { "" });
    format!("{}{place}{ranges}", table.kind())
}

fn holds(filter: &FilterReport) -> &'static str {
    match (filter.whole_keys, filter.prefixes) {
        (true, true) => "whole keys and prefixes",
        (true, false) => "whole keys",
        (false, _) => "prefixes",
    }
}

fn print_tables(out: &mut Output, tables: &[TableReport]) -> Result<()> {
    let cells = |table: &TableReport| {
        let filter = table.filter.as_ref();
        vec![
            shown(&table.file),
            table.column_family.as_ref().map(escaped).unwrap_or_default(),
            table.level.map(|level| level.to_string()).unwrap_or_default(),
            count(table.entries),
            kind(table),
            size(table.filter_bytes()),
            percent(table.pass_rate()),
            filter.map_or("", holds).to_owned(),
            filter.map_or("", |filter| filter.checksum).to_owned(),
        ]
    };
    let headings = [
        "table",
        "column family",
        ">level",
        ">entries",
        "filter",
        ">size",
        ">rate",
        "holds",
        "checksum",
    ];
    out.table(&headings, tables.iter().map(cells))?;
    out.line("")
}

fn print_levels(out: &mut Output, report: &Report) -> Result<()> {
    let cells = |family: &str, level: String, sum: &Sum| {
        vec![
            escaped(family),
            level,
            count(sum.tables),
            count(sum.entries),
            sum.kinds.iter().cloned().collect::<Vec<_>>().join(", "),
            size(sum.filter_bytes),
            format!("{:.1}", sum.bits_per_key),
            percent(sum.fp_rate),
            significant(sum.wasted_reads_per_absent_key),
        ]
    };
    let mut rows = Vec::new();
    for family in &report.column_families {
        rows.extend(
            family.levels.iter().map(|at| cells(&family.name, at.level.to_string(), &at.sum)),
        );
        if family.levels.len() != 1 {
            rows.push(cells(&family.name, "all".to_owned(), &family.sum));
        }
    }
    let headings = [
        "column family",
        ">level",
        ">tables",
        ">entries",
        "filters",
        ">memory",
        ">bits/key",
        ">rate",
        ">wasted reads",
    ];
    out.table(&headings, rows)?;
    out.line(format_args!(
        "\nFilter memory is {}. An absent key wastes {} reads on average.",
        size(report.filter_bytes),
        significant(report.wasted_reads_per_absent_key)
    ))?;
    if report.wasted_reads_with_skipstone != report.wasted_reads_per_absent_key {
        let wasted = significant(report.wasted_reads_with_skipstone);
        out.line(format_args!(
            "That is as it last ran. Run with Skipstone, the same files would waste {wasted}."
        ))?;
    }
    match report.tables.iter().filter(|table| table.range_filter.is_some()).count() {
        0 => Ok(()),
        tables => out.line(format_args!(
            "Range filters take {} more, in {tables} of {} tables.",
            size(report.range_filter_bytes),
            report.tables.len()
        )),
    }
}
