//! A report as one self-contained page, with no script.

use std::fmt::{self, Display, Formatter};
use std::time::SystemTime;

use super::advice::{Advice, keys};
use super::model::{FamilyReport, LevelReport, Report, TableReport};
use crate::text::{count, escaped, percent, significant, size};

const STYLE: &str = include_str!("page.css");

/// The highest rate of each colour, with its label. Tables with no usable filter get one more.
const BANDS: [(f64, &str); 5] = [
    (0.0003, "to 0.03%"),
    (0.003, "to 0.3%"),
    (0.015, "to 1.5%"),
    (0.05, "to 5%"),
    (0.999, "over 5%"),
];

pub struct Page<'a> {
    pub title: &'a str,
    pub report: &'a Report,
    /// If given, each tree is drawn again as it would be under the advised setting.
    pub advice: Option<&'a Advice>,
    pub date: SystemTime,
}

/// A table, with the filter that it is drawn with.
struct Drawn<'a> {
    table: &'a TableReport,
    kind: &'a str,
    filter_bytes: u64,
    rate: f64,
}

impl<'a> Drawn<'a> {
    fn as_it_is(table: &'a TableReport) -> Self {
        Self {
            table,
            kind: table.kind(),
            filter_bytes: table.filter_bytes(),
            rate: table.pass_rate(),
        }
    }

    fn advised((table, &(bits, rate)): (&'a TableReport, &(f64, f64)), setting: &'a str) -> Self {
        let (filter_bytes, rate) =
            ((keys(table) * bits / 8.0) as u64, if table.keyless { 0.0 } else { rate });
        Self { table, kind: setting, filter_bytes, rate }
    }
}

/// The filter bytes and the wasted reads of some tables.
fn totals(tables: &[Drawn<'_>]) -> (u64, f64) {
    let wasted = tables.iter().map(|it| it.rate * it.table.coverage).sum();
    (tables.iter().map(|it| it.filter_bytes).sum(), wasted)
}

fn text(raw: impl AsRef<[u8]>) -> String {
    html_escape::encode_quoted_attribute(&escaped(raw)).into_owned()
}

impl Display for Page<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (title, report) = (text(self.title), self.report);
        write!(
            f,
            "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\
             <meta name=\"viewport\" content=\"width=device-width\">\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\
             <title>Filters in {title}</title>\n<style>{STYLE}</style>\n<h1>Filters in {title}</h1>\n\
             <p>As of <time>{}</time></p>\n\
             <p class=\"totals\"><span><b>{}</b> tables</span> <span><b>{}</b> of filters</span> \
             <span><b>{}</b> wasted reads for an absent key</span></p>\n",
            humantime::format_rfc3339_seconds(self.date),
            count(report.tables.len() as u64),
            size(report.filter_bytes),
            significant(report.wasted_reads_per_absent_key),
        )?;
        for finding in &report.findings {
            writeln!(
                f,
                "<p class=\"finding\">{} <i>{}</i></p>",
                text(&finding.message),
                text(&finding.remedy)
            )?;
        }
        report.notes.iter().try_for_each(|note| writeln!(f, "<p>{}</p>", text(note)))?;
        let now = Vec::from_iter(report.tables.iter().map(Drawn::as_it_is));
        let advised = self.advice.map(|Advice { tables, recommended, .. }| {
            let each = report.tables.iter().zip(tables).map(|it| Drawn::advised(it, recommended));
            (recommended, Vec::from_iter(each))
        });
        for family in &report.column_families {
            writeln!(f, "<h2>{}</h2>", text(&family.name))?;
            draw_family(f, family, "As it is", &now)?;
            if let Some((setting, tables)) = &advised {
                draw_family(f, family, &format!("Predicted with Skipstone's {setting}"), tables)?;
            }
        }
        if report.column_families.is_empty() {
            now.iter().try_for_each(|table| {
                writeln!(f, "<p>{}</p>", describe(table))?;
                draw_run(f, std::slice::from_ref(table))
            })?;
        }
        write!(f, "<p class=\"legend\">False positives:")?;
        for (band, label) in BANDS.iter().map(|band| band.1).chain(["no usable filter"]).enumerate()
        {
            write!(f, " <span><i class=\"band{band}\"></i>{label}</span>")?;
        }
        writeln!(f, "</p></html>")
    }
}

fn draw_family(
    f: &mut Formatter<'_>,
    family: &FamilyReport,
    caption: &str,
    tables: &[Drawn<'_>],
) -> fmt::Result {
    let axis = if family.key_order_known {
        "Tables by key range"
    } else {
        "Tables by size (key order unknown)"
    };
    let by_level = family.levels.iter().map(|level| totals(&tables[level.members.clone()]));
    let (all_bytes, all_wasted) =
        by_level.fold((0, 0.0), |sum, level| (sum.0 + level.0, sum.1 + level.1));
    writeln!(
        f,
        "<table><caption>{}: {} of filters, and {} wasted reads</caption>\
         <tr><th>Level<th class=\"tree\">{axis}<th>Bits a key<th>Filter memory<th>Wasted reads",
        text(caption),
        size(all_bytes),
        significant(all_wasted)
    )?;
    for LevelReport { level, sum, members } in &family.levels {
        let (tables, (bytes, wasted)) =
            (&tables[members.clone()], totals(&tables[members.clone()]));
        write!(f, "<tr><th>{level}<td class=\"tree\">")?;
        // Level 0's tables may overlap, so each gets a row of its own.
        tables
            .chunks(if *level == 0 { 1 } else { tables.len() })
            .try_for_each(|run| draw_run(f, run))?;
        write!(f, "<td>{:.1}", bytes as f64 * 8.0 / sum.entries.max(1) as f64)?;
        draw_bar(f, &size(bytes), bytes as f64 / all_bytes.max(1) as f64)?;
        draw_bar(f, &significant(wasted), wasted / all_wasted.max(f64::MIN_POSITIVE))?;
    }
    writeln!(f, "</table>")
}

fn draw_bar(f: &mut Formatter<'_>, label: &str, share: f64) -> fmt::Result {
    writeln!(f, "<td>{label}<div class=\"bar\"><i style=\"width:{:.1}%\"></i></div>", share * 100.0)
}

fn draw_run(f: &mut Formatter<'_>, tables: &[Drawn<'_>]) -> fmt::Result {
    write!(f, "<div class=\"run\">")?;
    for drawn in tables {
        writeln!(
            f,
            "<i class=\"band{}\" style=\"left:{:.3}%;width:{:.3}%\" title=\"{}\"></i>",
            BANDS.partition_point(|band| band.0 < drawn.rate),
            drawn.table.span.0 * 100.0,
            drawn.table.coverage * 100.0,
            describe(drawn)
        )?;
    }
    write!(f, "</div>")
}

fn describe(&Drawn { table, kind, filter_bytes, rate }: &Drawn<'_>) -> String {
    text(format!(
        "{}: {} entries, filter {kind} of {}, passes {}",
        table.file.file_name().unwrap_or_default().display(),
        count(table.entries),
        size(filter_bytes),
        percent(rate)
    ))
}
