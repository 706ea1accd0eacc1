//! The statistics in Prometheus's text form.

use std::collections::HashSet;

use super::{Counts, GateStats, ReadCounts, Stats};

impl Stats {
    /// The statistics of one or more databases in Prometheus's text form, for a `/metrics` page. Each
    /// comes with the value of its `database` label. A name that is repeated gets a number, as in `users (2)`.
    ///
    /// ```
    /// # use skipstone_core::doctest_names as skipstone;
    /// # let stats = skipstone::Stats::default();
    /// let page = skipstone::Stats::to_prometheus([("users", &stats)]);
    /// assert!(page.contains("skipstone_warnings{database=\"users\"} 0\n"));
    /// ```
    pub fn to_prometheus<'a>(databases: impl IntoIterator<Item = (&'a str, &'a Self)>) -> String {
        let (mut page, mut taken) = (Page::default(), HashSet::new());
        for (name, stats) in databases {
            let numbered = (2..).map(|nth| format!("{name} ({nth})"));
            let name =
                [name.to_owned()].into_iter().chain(numbered).find(|it| taken.insert(it.clone()));
            page.add_database(&label("database", &name.expect("the names are endless")), stats);
        }
        page.metrics.into_iter().map(|(_, lines)| lines).collect()
    }
}

fn label(name: &str, value: &str) -> String {
    let escaped = value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
    format!("{name}=\"{escaped}\"")
}

/// A metric's name, its value and its description.
type Sample = (&'static str, u64, &'static str);

#[derive(Default)]
struct Page {
    /// Each metric's name and lines, which the format wants together.
    metrics: Vec<(&'static str, String)>,
}

impl Page {
    fn add(&mut self, labels: &str, samples: &[Sample]) {
        for &(name, value, help) in samples {
            let line = format!("skipstone_{name}{{{labels}}} {value}\n");
            if let Some((_, lines)) = self.metrics.iter_mut().find(|(known, _)| *known == name) {
                lines.push_str(&line);
                continue;
            }
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            let heading =
                format!("# HELP skipstone_{name} {help}\n# TYPE skipstone_{name} {kind}\n");
            self.metrics.push((name, heading + &line));
        }
    }

    fn add_database(&mut self, database: &str, stats: &Stats) {
        // A table takes its lookups along when it changes level, and a counter must never fall. So
        // lookups go by column family, and only sizes by level.
        for family in &stats.column_families {
            let labels = format!("{database},{}", label("column_family", &family.name));
            self.add_lookups(&labels, &family.counts);
            for level in &family.levels {
                let number = level.level.map(|level| level.to_string()).unwrap_or_default();
                self.add_sizes(&format!("{labels},{}", label("level", &number)), &level.counts);
            }
        }
        if stats.column_families.is_empty() && stats.total != Counts::default() {
            self.add_lookups(database, &stats.total);
            self.add_sizes(database, &stats.total);
        }
        let flawed = stats.tables().filter(|table| table.sidecar_problem.is_some()).count();
        self.add(
            database,
            &[
                (
                    "warnings",
                    stats.warnings.len() as u64,
                    "Present reasons why Skipstone's filters are not doing their job. RocksDB's LOG has their text.",
                ),
                (
                    "sidecar_problems",
                    flawed as u64,
                    "Tables whose filter file in the skipstone folder is ignored or cannot be built.",
                ),
            ],
        );
        if let Some(limit) = stats.memory_limit {
            let help = "The limit on the memory of Skipstone's filters, which several databases may share.";
            self.add(database, &[("memory_limit_bytes", limit, help)]);
        }
        for (name, gate) in &stats.gate_by_column_family {
            self.add_gate(&format!("{database},{}", label("column_family", name)), gate);
        }
        if let Some(gate) = stats.gate {
            self.add(
                database,
                &[
                    ("gate_enabled", gate.enabled.into(), "1 if Skipstone checks lookups before RocksDB, and 0 if that is switched off."),
                    ("gate_mismatches_total", gate.mismatches, "Keys that Skipstone called absent, and that an audit then found in RocksDB."),
                    ("gate_memory_bytes", gate.memory_bytes, "Skipstone's memory apart from table filters: memtable filters, key ranges and counters."),
                ],
            );
        }
        if let Some(backfill) = stats.backfill {
            self.add(
                database,
                &[
                    ("backfill_waiting_tables", backfill.waiting, "Tables for which the background backfill has yet to build a filter."),
                    ("backfill_built_total", backfill.built, "Filters that the background backfill has built for existing tables."),
                    (
                        "backfill_failed_total",
                        backfill.failed,
                        "Attempts by the background backfill to build a table's filter that failed.",
                    ),
                    ("backfill_read_bytes_total", backfill.bytes_read, "Bytes of tables that the background backfill has read."),
                ],
            );
        }
    }

    fn add_gate(&mut self, family: &str, gate: &GateStats) {
        for (outcome, keys) in [
            ("rejected", gate.rejected),
            ("passed", gate.passed),
            ("switched_off", gate.stood_aside.switched_off),
            ("catching_up", gate.stood_aside.catching_up),
            ("ungated_column_family", gate.stood_aside.ungated_column_family),
            ("unfiltered_table", gate.stood_aside.unfiltered_table),
            ("older_iterator", gate.stood_aside.older_iterator),
        ] {
            let labels = format!("{family},{}", label("outcome", outcome));
            self.add(
                &labels,
                &[(
                    "gate_keys_total",
                    keys,
                    "Lookups and seeks checked by Skipstone before RocksDB, by outcome.",
                )],
            );
        }
        for (kind, reads) in gate.reads.by_name() {
            let ReadCounts { rejected, passed, stood_aside } = reads;
            for (outcome, keys) in
                [("rejected", rejected), ("passed", passed), ("stood_aside", stood_aside)]
            {
                let labels =
                    format!("{family},{},{}", label("kind", kind), label("outcome", outcome));
                self.add(&labels, &[("gate_reads_total", keys, "Lookups and seeks checked by Skipstone before RocksDB, by kind of read and outcome.")]);
            }
        }
        let scans = "Scans that Skipstone could not check, because they are tailing or keep to no prefix or range.";
        self.add(
            family,
            &[
                ("gate_ungated_scans_total", gate.ungated_scans, scans),
                (
                    "gate_unchecked_misses_total",
                    gate.unchecked_misses,
                    "Absent keys that Skipstone sent to RocksDB unchecked, because the lookups before them had all hit.",
                ),
                ("gate_audits_total", gate.audited, "Keys that Skipstone called absent, and then looked up in RocksDB as an audit."),
            ],
        );
    }

    fn add_lookups(&mut self, labels: &str, counts: &Counts) {
        self.add(
            labels,
            &[
                ("probes_total", counts.probes, "Times that a table's filter was asked about a key."),
                ("reads_skipped_total", counts.reads_skipped, "Table reads that were saved because the table's filter ruled the key out."),
                ("unfiltered_reads_total", counts.unfiltered_reads, "Table reads for a lookup that were made because the table had no filter to ask."),
                (
                    "prefix_seeks_total",
                    counts.prefix_seeks,
                    "Times that a table's filter was asked about the prefix of a seek.",
                ),
                (
                    "prefix_seeks_skipped_total",
                    counts.prefix_seeks_skipped,
                    "Times that a prefix seek skipped a table because its filter ruled the prefix out.",
                ),
                ("range_seeks_total", counts.range_seeks, "Times that a table's range filter was asked about a bounded seek."),
                (
                    "range_seeks_skipped_total",
                    counts.range_seeks_skipped,
                    "Times that a bounded seek skipped a table because its range filter ruled the range out.",
                ),
            ],
        );
        if !counts.outcomes_unknown {
            let help = "Table reads that were wasted because the filter passed a key that the table did not yield.";
            self.add(labels, &[("false_positives_total", counts.false_positives, help)]);
        }
    }

    fn add_sizes(&mut self, labels: &str, counts: &Counts) {
        self.add(
            labels,
            &[
                ("tables", counts.tables, "Live tables that Skipstone knows of."),
                (
                    "unusable_tables",
                    counts.tables_to_mend(),
                    "Tables with a filter that is missing, damaged or unreadable, though the setting calls for one.",
                ),
                ("unfiltered_by_choice", counts.unfiltered_by_choice, "Tables that have no filter on purpose: by the setting, optimize_filters_for_hits or a memory limit."),
                ("filter_bytes", counts.filter_bytes, "The size of the tables' filters of keys on disk."),
                ("range_filter_bytes", counts.range_filter_bytes, "The size of the tables' range filters on disk."),
                (
                    "filter_memory_bytes",
                    counts.memory_bytes,
                    "The memory that Skipstone's table filters take.",
                ),
                ("filter_shed_bytes", counts.shed_bytes, "Filter memory that Skipstone has given up to stay within its memory limit."),
            ],
        );
    }
}
