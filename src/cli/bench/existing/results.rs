//! What the race of a database shows. The names of the fields are those of the JSON output.

use anyhow::Result;
use serde::Serialize;

use super::race::Timings;
use crate::cli::output::Output;
use skipstone_inspect::text::{count, escaped, percent, size};

/// Skipstone is worth adopting if reads are this many times as fast as on stock RocksDB. The rest of a program
/// gains nothing, and its writes take a little longer.
const WORTH_IT: f64 = 1.2;

/// One figure for each of the three.
#[derive(Serialize)]
pub(super) struct Each<T> {
    pub(super) current: T,
    pub(super) tuned: T,
    pub(super) skipstone: T,
}

/// How many times as fast Skipstone was: the median over the rounds, and the ends of their middle half.
#[derive(Serialize)]
struct Speedup {
    over_current: f64,
    over_tuned: f64,
    over_current_spread: [f64; 2],
    over_tuned_spread: [f64; 2],
}

#[derive(Serialize)]
pub(super) struct Figures {
    /// The keys and the seeks that were timed.
    reads: u64,
    seeks: u64,
    /// The share of the keys that were not found. `None` if there were only seeks.
    pub(super) absent_share: Option<f64>,
    speedup: Speedup,
    ns_per_read: Each<f64>,
}

impl Figures {
    pub(super) fn of(timings: &Timings) -> Self {
        let quartiles = |peer: usize| {
            let timed = timings.rounds.iter().filter(|round| round[2] > 0.0);
            let mut ratios = Vec::from_iter(timed.map(|round| round[peer] / round[2]));
            ratios.sort_by(f64::total_cmp);
            [1, 2, 3].map(|quarter| ratios.get(ratios.len() * quarter / 4).copied().unwrap_or(1.0))
        };
        let (current, tuned, reads) = (quartiles(0), quartiles(1), timings.lookups + timings.seeks);
        let mean = |side: usize| {
            timings.rounds.iter().map(|round| round[side]).sum::<f64>() * 1e9 / reads as f64
        };
        Self {
            reads,
            seeks: timings.seeks,
            absent_share: (timings.lookups > 0)
                .then(|| timings.absent as f64 / timings.lookups as f64),
            speedup: Speedup {
                over_current: current[1],
                over_tuned: tuned[1],
                over_current_spread: [current[0], current[2]],
                over_tuned_spread: [tuned[0], tuned[2]],
            },
            ns_per_read: Each { current: mean(0), tuned: mean(1), skipstone: mean(2) },
        }
    }

    /// Whether Skipstone is worth adopting, and that in words. If the database runs on stock RocksDB now, and is
    /// faster than tuned stock, then that is stock RocksDB at its best.
    pub(super) fn verdict(&self, current_is_stock: bool) -> (bool, String) {
        let Speedup { over_current, over_tuned, over_current_spread, over_tuned_spread } =
            self.speedup;
        let (over_best, [low, high]) = if current_is_stock && over_current < over_tuned {
            (over_current, over_current_spread)
        } else {
            (over_tuned, over_tuned_spread)
        };
        let (worth_it, tuning) = (over_best >= WORTH_IT, over_current / over_tuned);
        let speed = format!(
            "With Skipstone these reads are {over_best:.2} times as fast as on stock RocksDB at its best"
        );
        let mut verdict = match worth_it {
            true => format!("Worth it. {speed}."),
            false if tuning >= WORTH_IT => {
                format!(
                    "Not worth it. {speed}. Tuning alone makes them {tuning:.2} times as fast, and `skipstone advise` gives the options."
                )
            }
            false => format!("Not worth it. {speed}."),
        };
        if low < WORTH_IT && high >= WORTH_IT {
            verdict += &format!(
                " That is not certain, because the middle half of the rounds gave {low:.2} to {high:.2}, and the verdict changes at {WORTH_IT}. A quieter machine or more --seconds may settle it."
            );
        }
        (worth_it, verdict)
    }

    fn cells(&self, name: &str) -> Vec<String> {
        let (Speedup { over_current, over_tuned, over_current_spread, over_tuned_spread }, ns) =
            (&self.speedup, &self.ns_per_read);
        let ratio =
            |median: &f64, [low, high]: &[f64; 2]| format!("{median:.2} ({low:.2} to {high:.2})");
        let times = [ns.current, ns.tuned, ns.skipstone].map(|ns| format!("{ns:.0} ns"));
        let first =
            [escaped(name), count(self.reads), self.absent_share.map(percent).unwrap_or_default()];
        [
            &first[..],
            &times,
            &[ratio(over_current, over_current_spread), ratio(over_tuned, over_tuned_spread)],
        ]
        .concat()
    }
}

#[derive(Serialize)]
pub(super) struct FamilyFigures {
    pub(super) name: String,
    #[serde(flatten)]
    pub(super) figures: Figures,
}

/// Where the reads came from.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum ReadsFrom {
    Trace,
    AbsentShare,
    Log,
    Assumed,
}

#[derive(Serialize)]
pub(super) struct Results {
    pub(super) reads_from: ReadsFrom,
    #[serde(flatten)]
    pub(super) overall: Figures,
    pub(super) column_families: Vec<FamilyFigures>,
    pub(super) filter_bytes: Each<u64>,
    /// What Skipstone holds beside its tables' filters, such as the memtables' filters.
    pub(super) other_memory_bytes: u64,
    pub(super) block_cache_bytes: u64,
    /// About what share of the database was raced.
    pub(super) share_of_database: f64,
    pub(super) worth_it: bool,
    pub(super) verdict: String,
    pub(super) notes: Vec<String>,
}

impl Results {
    pub(super) fn print(&self, out: &mut Output) -> Result<()> {
        let absent = self.overall.absent_share.map(percent).unwrap_or_default();
        out.line(match self.reads_from {
            ReadsFrom::Trace => "The reads are replayed from the trace.".to_owned(),
            ReadsFrom::AbsentShare => format!("The lookups are drawn from the stored keys, with {absent} absent, as --absent-share asks."),
            ReadsFrom::Log => format!("The lookups are drawn from the stored keys, with {absent} absent, as the statistics in the LOG show."),
            ReadsFrom::Assumed => format!(
                "The lookups are drawn from the stored keys, with {absent} absent. That is a guess, as the LOG has no statistics: give --absent-share or --trace."
            ),
        })?;
        out.line("")?;
        let families = self.column_families.iter().map(|family| family.figures.cells(&family.name));
        let all = (self.column_families.len() > 1).then(|| self.overall.cells("all"));
        let headings = [
            "column family",
            ">reads",
            ">absent",
            ">as it is",
            ">tuned stock",
            ">Skipstone",
            ">over current",
            ">over tuned",
        ];
        out.table(&headings, families.chain(all))?;
        let Each { current, tuned, skipstone } = self.filter_bytes;
        let [current, tuned, skipstone, other] =
            [current, tuned, skipstone, self.other_memory_bytes].map(size);
        out.line(format_args!(
            "\nFilters take {current} as it is, {tuned} in tuned stock, and {skipstone} with Skipstone, plus {other} of other memory."
        ))?;
        self.notes.iter().try_for_each(|note| out.line(escaped(note)))?;
        out.line(format_args!("\n{}", escaped(&self.verdict)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_verdict_goes_by_the_faster_of_the_two_that_are_stock() {
        let timings = Timings { lookups: 1, rounds: vec![[1.1, 2.0, 1.0]], ..Timings::default() };
        let (worth_it, words) = Figures::of(&timings).verdict(true);
        assert!(!worth_it && words.contains("1.10 times"), "{words}");
        assert!(Figures::of(&timings).verdict(false).0);
    }

    #[test]
    fn a_verdict_is_called_uncertain_if_the_rounds_disagree() {
        let is_uncertain = |speedups: [f64; 4]| {
            let rounds = speedups.map(|speedup| [9.0, speedup, 1.0]).into();
            let timings = Timings { lookups: 1, rounds, ..Timings::default() };
            Figures::of(&timings).verdict(true).1.contains("not certain")
        };
        assert!(is_uncertain([0.8, 0.9, 3.0, 5.0]));
        assert!(!is_uncertain([0.8, 1.3, 3.0, 5.0]) && !is_uncertain([0.8, 0.9, 1.0, 1.1]));
    }
}
