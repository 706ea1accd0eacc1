//! A report as one self-contained page, with no script.

use std::fmt::{self, Display, Formatter};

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
             <p class=\"totals\"><span><b>{}</b> tables</span> <span><b>{}</b> of filters</span> \
             <span><b>{}</b> wasted reads for an absent key</span></p>\n",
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
        for family in &report.column_families {
            draw_family(f, family, &report.tables)?;
        }
        if report.column_families.is_empty() {
            report.tables.iter().try_for_each(|table| {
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
    tables: &[TableReport],
) -> fmt::Result {
    let axis = if family.key_order_known {
        "Tables by key range"
    } else {
        "Tables by size (key order unknown)"
    };
    writeln!(
        f,
        "<h2>{}</h2>\n<table><tr><th>Level<th class=\"tree\">{axis}<th>Bits a key<th>Filter memory<th>Wasted reads",
        text(&family.name)
    )?;
    let whole = &family.sum;
    for LevelReport { level, sum, members } in &family.levels {
        write!(f, "<tr><th>{level}<td class=\"tree\">")?;
        // Level 0's tables may overlap, so each gets a row of its own.
        let row = if *level == 0 { 1 } else { members.len() };
        tables[members.clone()].chunks(row).try_for_each(|run| draw_run(f, run))?;
        write!(f, "<td>{:.1}", sum.bits_per_key)?;
        draw_bar(
            f,
            &size(sum.filter_bytes),
            sum.filter_bytes as f64 / whole.filter_bytes.max(1) as f64,
        )?;
        let wasted = sum.wasted_reads_per_absent_key;
        draw_bar(
            f,
            &significant(wasted),
            wasted / whole.wasted_reads_per_absent_key.max(f64::MIN_POSITIVE),
        )?;
    }
    writeln!(f, "</table>")
}

fn draw_bar(f: &mut Formatter<'_>, label: &str, share: f64) -> fmt::Result {
    writeln!(f, "<td>{label}<div class=\"bar\"><i style=\"width:{:.1}%\"></i></div>", share * 100.0)
}

fn draw_run(f: &mut Formatter<'_>, tables: &[TableReport]) -> fmt::Result {
    write!(f, "<div class=\"run\">")?;
    for table in tables {
        writeln!(
            f,
            "<i class=\"band{}\" style=\"left:{:.3}%;width:{:.3}%\" title=\"{}\"></i>",
            BANDS.partition_point(|band| band.0 < table.pass_rate()),
            table.span.0 * 100.0,
            table.coverage * 100.0,
            describe(table)
        )?;
    }
    write!(f, "</div>")
}

fn describe(table: &TableReport) -> String {
    text(format!(
        "{}: {} entries, filter {} of {}, passes {}",
        table.file.file_name().unwrap_or_default().display(),
        count(table.entries),
        table.kind(),
        size(table.filter_bytes()),
        percent(table.pass_rate())
    ))
}
