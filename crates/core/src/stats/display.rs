//! Prints the statistics as a table of text.

use std::fmt;

use super::{
    BackfillStats, Counts, FilterKind, GateStats, ReadCounts, Stats, TableStats, Unusable,
};

/// How many tables with a problem are named: enough to show a pattern, and few enough to keep the
/// report short.
const MOST_TABLES_NAMED: usize = 10;

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{:<16} {:>5} {:>7} {:>13} {:>12} {:>13} {:>10} {:>8} {:>11}",
            "column family",
            "level",
            "tables",
            "filter bytes",
            "probes",
            "reads skipped",
            "false pos.",
            "rate",
            "unfiltered"
        )?;
        for family in &self.column_families {
            let name = family.name.escape_debug().to_string();
            for level in &family.levels {
                let number = level.level.map_or_else(|| "?".to_owned(), |level| level.to_string());
                write_row(f, &name, &number, &level.counts)?;
            }
        }
        write_row(f, "total", "", &self.total)?;
        if self.total.prefix_seeks > 0 {
            let Counts { prefix_seeks, prefix_seeks_skipped, .. } = self.total;
            writeln!(f, "prefix seeks: {prefix_seeks_skipped} of {prefix_seeks} skipped a table")?;
        }
        let Counts { range_seeks: seeks, range_seeks_skipped: skipped, range_filter_bytes, .. } =
            self.total;
        if seeks + range_filter_bytes > 0 {
            writeln!(
                f,
                "range filters: {range_filter_bytes} bytes; {skipped} of {seeks} seeks skipped a table"
            )?;
        }
        if let Some(limit) = self.memory_limit {
            let Counts { memory_bytes, shed_bytes, .. } = self.total;
            writeln!(
                f,
                "memory limit: {limit} bytes; filters take {memory_bytes}, and have shed {shed_bytes}"
            )?;
        }
        if let Some(gate) = &self.gate {
            writeln!(f, "{gate}")?;
            for (kind, reads) in gate.reads.by_name() {
                let ReadCounts { rejected, passed, stood_aside } = reads;
                if reads != ReadCounts::default() {
                    writeln!(
                        f,
                        "  {kind}: rejected {rejected}, passed {passed}, stood aside for {stood_aside}"
                    )?;
                }
            }
            let (scans, calls) = (gate.ungated_scans, gate.ungated_calls.join("; "));
            writeln!(
                f,
                "  not gated: {scans} scans that are tailing or keep to no prefix or range; {calls}"
            )?;
        }
        if let Some(BackfillStats { waiting, built, failed, bytes_read }) = self.backfill {
            writeln!(
                f,
                "backfill: {built} built, {waiting} waiting, {failed} failed, {bytes_read} bytes read"
            )?;
        }
        self.name_tables(f, "unfiltered table", |table| {
            table.unusable.as_ref().map(Unusable::to_string)
        })?;
        self.name_tables(f, "no usable sidecar for", |table| table.sidecar_problem.clone())?;
        self.warnings.iter().try_for_each(|warning| writeln!(f, "warning: {warning}"))
    }
}

impl Stats {
    /// Prints a line for each of the first few tables for which `reason` gives one.
    fn name_tables(
        &self,
        f: &mut fmt::Formatter<'_>,
        label: &str,
        reason: fn(&TableStats) -> Option<String>,
    ) -> fmt::Result {
        let mut tables = self.tables().filter_map(|table| Some((&table.file, reason(table)?)));
        for (file, reason) in tables.by_ref().take(MOST_TABLES_NAMED) {
            writeln!(f, "{label} {file:?}: {}", reason.escape_debug())?;
        }
        match tables.count() {
            0 => Ok(()),
            more => writeln!(f, "and {more} more"),
        }
    }
}

fn write_row(
    f: &mut fmt::Formatter<'_>,
    family: &str,
    level: &str,
    counts: &Counts,
) -> fmt::Result {
    let rate =
        counts.fp_rate().map_or_else(|| "-".to_owned(), |rate| format!("{:.3}%", rate * 100.0));
    writeln!(
        f,
        "{family:<16} {level:>5} {:>7} {:>13} {:>12} {:>13} {:>10} {rate:>8} {:>11}",
        counts.tables,
        counts.filter_bytes,
        counts.probes,
        counts.reads_skipped,
        counts.false_positives,
        counts.unfiltered_reads
    )
}

impl fmt::Display for GateStats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let state = if self.enabled { "on" } else { "off" };
        write!(f, "gate {state}: rejected {}, passed {}", self.rejected, self.passed)?;
        let aside = &self.stood_aside;
        for (keys, reason) in [
            (aside.switched_off, "while switched off"),
            (aside.catching_up, "while catching up"),
            (aside.ungated_column_family, "in ungated column families"),
            (aside.unfiltered_table, "over tables with no filter in memory"),
            (aside.older_iterator, "on older iterators"),
        ] {
            if keys > 0 {
                write!(f, ", stood aside for {keys} {reason}")?;
            }
        }
        if self.audited > 0 {
            write!(f, "; audited {}, with {} mismatches", self.audited, self.mismatches)?;
        }
        Ok(())
    }
}

impl fmt::Display for FilterKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Skipstone(layout) => layout.fmt(f),
            Self::RocksDbBloom => f.pad("rocksdb-bloom"),
            Self::RocksDbRibbon => f.pad("rocksdb-ribbon"),
            Self::RocksDbLegacyBloom => f.pad("rocksdb-legacy-bloom"),
        }
    }
}
