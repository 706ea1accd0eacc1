//! What the trials share: their length, their seed, and a process of their own.

use std::env;
use std::process::Command;

const JOB: &str = "SKIPSTONE_TEST_JOB";

/// `long` under `./dev soak`, and otherwise `short`.
pub fn length<T>(short: T, long: T) -> T {
    if env::var_os("SKIPSTONE_SOAK").is_some() { long } else { short }
}

pub fn seed() -> u64 {
    env::var("SKIPSTONE_SEED").map_or(0, |seed| seed.parse().expect("SKIPSTONE_SEED is a number"))
}

/// What the parent asked for, if this process was started by [`child`].
pub fn job() -> Option<String> {
    env::var(JOB).ok()
}

/// Runs the calling test again in a new process, under the program that `wrapper` names, if any.
pub fn child(wrapper: &[&str], job: &str) -> Command {
    let mut command = Command::new("env");
    command.args(wrapper).arg(env::current_exe().unwrap()).env(JOB, job);
    command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture", "--quiet"]);
    command
}

/// What a [`child`] printed. Its test must have run, and passed.
#[track_caller]
pub fn output_of_child(wrapper: &[&str], job: &str) -> String {
    let output = child(wrapper, job).output().unwrap();
    let [printed, errors] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(
        output.status.success() && printed.contains(" 1 passed"),
        "{wrapper:?} {job}:\n{printed}\n{errors}"
    );
    printed.into_owned()
}
