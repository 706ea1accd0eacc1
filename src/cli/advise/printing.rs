//! The advice as text.

use anyhow::Result;

use super::Answer;
use crate::cli::output::Output;
use skipstone_inspect::advice::{Alternative, FamilyAdvice, RangeAdvice};
use skipstone_inspect::text::{escaped, percent, significant, size};

fn cells(option: &Alternative) -> Vec<String> {
    vec![size(option.filter_bytes), significant(option.wasted_reads_per_absent_key)]
}

/// One database's row in the table of a folder of databases.
pub(super) fn summary(Answer { advice, .. }: &Answer) -> Vec<String> {
    let best =
        advice.options.iter().find(|option| option.setting.as_ref() == Some(&advice.recommended));
    let wasted = best.map(|best| significant(best.wasted_reads_per_absent_key));
    [cells(&advice.options[0]), vec![advice.recommended.clone(), wasted.unwrap_or_default()]]
        .concat()
}

pub(super) fn print(out: &mut Output, answer: &Answer) -> Result<()> {
    let advice = &answer.advice;
    let row = |option: &Alternative| {
        [vec![option.setting.clone().unwrap_or_else(|| "as it is".to_owned())], cells(option)]
            .concat()
    };
    out.table(
        &["setting", ">memory", ">wasted reads for an absent key"],
        advice.options.iter().map(row),
    )?;

    let row = |FamilyAdvice { name, traffic, now, stock, skipstone, .. }: &FamilyAdvice| {
        let wasted = [now, stock, skipstone].map(|it| significant(it.wasted_reads_per_absent_key));
        [
            &[escaped(name), percent(traffic.share_of_absent_keys), size(stock.filter_bytes)][..],
            &wasted,
        ]
        .concat()
    };
    out.line("")?;
    let headings = [
        "column family",
        ">absent keys",
        ">memory",
        ">wasted now",
        ">stock at its best",
        ">Skipstone",
    ];
    out.table(&headings, advice.column_families.iter().map(row))?;
    out.line("")?;
    answer.notes.iter().try_for_each(|note| out.line(escaped(note)))?;
    if let Some(share) = answer.absent_share {
        out.line(format_args!(
            "Of all lookups, {} are of absent keys. The rest gain little from any filter.",
            percent(share)
        ))?;
    }
    out.line("Fewer wasted reads need not mean a faster program. `skipstone bench DB` measures the speed.")?;

    // Every column family gets the same bits a key, and so the same options.
    if let Some(options) =
        advice.column_families.first().and_then(|family| family.stock.setting.as_ref())
    {
        out.line(format_args!("\nTo stay on stock RocksDB, give each column family these options, and compact:\n  {options}"))?;
    }
    print_ways_in(out, answer)
}

fn print_ways_in(
    out: &mut Output,
    Answer { advice, lines, wasted_reads_after_backfill, .. }: &Answer,
) -> Result<()> {
    if lines.c.is_none() {
        return out.line(format_args!("\n{}", escaped(&lines.note)));
    }
    out.line("\nWith Skipstone:")?;
    for (way, line) in [
        ("Rust", &lines.rust),
        ("build", &lines.build),
        ("C", &lines.c),
        ("preload", &lines.preload),
    ] {
        line.iter().try_for_each(|line| out.line(format_args!("  {way:<9}{line}")))?;
    }
    out.line(&lines.note)?;
    out.line("Add +stock to the setting for a rollout that can be undone at once.")?;
    if let Some(wasted) = wasted_reads_after_backfill.map(significant) {
        let command = format!("`skipstone backfill DB --filter {}`", advice.recommended);
        let outcome = if wasted == significant(advice.options[0].wasted_reads_per_absent_key) {
            format!("{command} would save no reads, so the old ones must wait for compaction.")
        } else {
            format!("After {command}, an absent key wastes {wasted} reads.")
        };
        out.line(format_args!("The setting reaches new tables. {outcome}"))?;
    }
    let RangeAdvice { setting, filter_bytes, .. } = &advice.ranges;
    if *filter_bytes == 0 {
        return Ok(());
    }
    let bytes = size(*filter_bytes);
    out.line(format_args!(
        "If bounded scans often find nothing, use {setting}, which takes up to {bytes} more."
    ))
}
