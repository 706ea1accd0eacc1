//! Jobs that need a process to themselves, as they measure its memory or its threads.

use std::process::Command;

const JOB: &str = "SKIPSTONE_BENCH_JOB";

/// Runs this program again, under the `wrapper` command, and gives the numbers that its job printed.
pub fn run<const N: usize>(wrapper: &[&str], job: &[&str]) -> [f64; N] {
    let mut command = Command::new("env");
    command.args(wrapper).arg(std::env::current_exe().unwrap()).env(JOB, job.join("\n"));
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let report = String::from_utf8(output.stdout).unwrap();
    Vec::from_iter(report.split_whitespace().map(|word| word.parse().unwrap())).try_into().unwrap()
}

/// The words of the job that this process was started for.
pub fn job() -> Option<Vec<String>> {
    Some(std::env::var(JOB).ok()?.lines().map(str::to_owned).collect())
}
