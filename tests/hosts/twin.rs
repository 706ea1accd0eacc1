//! The same configuration and calls, drawn by `twin/main.cc`, on stock RocksDB and on Skipstone.

use std::path::Path;
use std::process::Command;

use crate::{outcome, preloaded, shell, trial};

/// Seeds take these in turn. Their number is coprime with the program's eight kinds of seed.
const SETTINGS: [&str; 7] =
    ["auto:10", "auto:10", "auto:10+stock", "auto:10", "auto:10+ranges:16", "auto:10", "bloom:10"];

/// Makes `plain`, which does not link Skipstone, and `linked`, which does. `./dev soak address thread` sets the flags.
const BUILD: &str = r#"
    compile="c++ -std=c++20 -Wall -Wextra -Werror ${SKIPSTONE_TWIN_FLAGS:-} $(pkg-config --cflags skipstone)"
    libraries=$(pkg-config --libs skipstone)
    $compile -c tests/hosts/twin/main.cc -o "$1/main.o"
    $compile tests/hosts/twin/open.cc "$1/main.o" ${libraries/-lskipstone} -o "$1/plain"
    $compile tests/hosts/twin/open.cc "$1/main.o" -DLINKED $libraries -o "$1/linked"
"#;

struct Run {
    succeeded: bool,
    transcript: String,
    errors: String,
}

impl Run {
    fn of(mut program: Command, seed: u64, setting: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        program.arg(seed.to_string()).arg(setting).arg(folder.path().join("db"));
        let (succeeded, transcript, errors) = outcome(&mut program);
        Self { succeeded, transcript, errors }
    }

    /// The sum of the counts that follow `label` on standard error.
    fn count(&self, label: &str) -> u64 {
        let counts = self.errors.lines().filter_map(|line| line.strip_prefix(label));
        counts.map(|count| count.trim().parse::<u64>().unwrap()).sum()
    }

    /// Describes the first line that differs, or a failure after the last.
    fn difference_from(&self, stock: &Self) -> Option<String> {
        let (mut expected, mut found) = (stock.transcript.lines(), self.transcript.lines());
        let mut number = 0;
        loop {
            number += 1;
            let (expected, found) = (expected.next(), found.next());
            if expected.is_none() && found.is_none() && self.succeeded {
                return None;
            }
            if expected != found || expected.is_none() {
                let [expected, found] = [expected, found].map(|line| line.unwrap_or("(ended)"));
                let errors = &self.errors;
                return Some(format!("line {number}\nstock: {expected}\nours:  {found}\n{errors}"));
            }
        }
    }
}

/// Twins could agree by failing alike, so stock must have done all that it was asked.
#[track_caller]
fn run_on_stock(program: &Path, seed: u64, setting: &str) -> Run {
    let stock = Run::of(Command::new(program), seed, setting);
    assert!(stock.succeeded && stock.count("gate-rejected") == 0, "seed {seed}:\n{}", stock.errors);
    let must_succeed =
        ["Open", "Write", "Flush", "Compact", "Close", "CheckOptions", "LoadLatest", "Destroy"];
    for line in stock.transcript.lines() {
        let failed =
            must_succeed.iter().any(|call| line.starts_with(call)) && !line.ends_with("OK");
        assert!(!failed && !line.contains("Memory limit"), "seed {seed}, on stock: {line}");
    }
    stock
}

#[test]
fn a_users_configuration_and_calls_give_stocks_transcript() {
    let programs = tempfile::tempdir().unwrap();
    shell(BUILD, programs.path());
    let [plain, linked] = ["plain", "linked"].map(|name| programs.path().join(name));

    let seeds = trial::length(16, 1120);
    let mut rejected = [(0, 0); 2];
    for seed in (trial::seed()..).take(seeds) {
        let setting = SETTINGS[seed as usize % SETTINGS.len()];
        let stock = run_on_stock(&plain, seed, setting);
        let ways = [("linked", Command::new(&linked)), ("preloaded", preloaded(&plain, setting))];
        for ((way, program), rejected) in ways.into_iter().zip(&mut rejected) {
            let twin = Run::of(program, seed, setting);
            if let Some(difference) = twin.difference_from(&stock) {
                panic!("SKIPSTONE_SEED={seed}, {way} with {setting}, differs at {difference}");
            }
            rejected.0 += twin.count("gate-rejected");
            rejected.1 += twin.count("rejected-in-transactions");
        }
    }
    println!("rejected by the gate (in all, in transactions), linked and preloaded: {rejected:?}");
    for (all, in_transactions) in rejected {
        assert!(all > 100 * seeds as u64 && in_transactions > 5 * seeds as u64, "{rejected:?}");
    }
}
