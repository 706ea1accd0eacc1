//! Programs in C and C++, with the library that `./dev test` has installed under `target/hosts`.

mod forgery;
mod java;
mod library;
mod power_cut;
mod preload;
mod storage;
mod stress;
#[path = "../rocks/trial.rs"]
#[expect(dead_code, reason = "no test here runs itself again")]
mod trial;
mod twin;
mod virtuals;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn installed(path: &str) -> PathBuf {
    let folder = std::env::var_os("SKIPSTONE_HOSTS").expect("./dev test sets SKIPSTONE_HOSTS");
    Path::new(&folder).join(path)
}

fn rocksdb_is_before(major_and_minor: [u32; 2]) -> bool {
    let version = std::env::var("SKIPSTONE_HOSTS_VERSION").unwrap();
    version.split('.').map(|part| part.parse::<u32>().unwrap()).lt(major_and_minor)
}

/// Returns whether it succeeded, and what it printed on each stream.
fn outcome(command: &mut Command) -> (bool, String, String) {
    let output = command.output().unwrap();
    let [printed, errors] =
        [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into());
    (output.status.success(), printed, errors)
}

#[track_caller]
fn run(command: &mut Command) -> String {
    let (succeeded, printed, errors) = outcome(command);
    assert!(succeeded, "{printed}\n{errors}\n{command:?}");
    printed
}

/// Runs a script in the project's root, where it finds the library through pkg-config. `$1` is `path`.
#[track_caller]
fn shell(script: &str, path: &Path) -> String {
    let mut command = Command::new("bash");
    command.current_dir(ROOT).env("PKG_CONFIG_PATH", installed("lib/pkgconfig"));
    run(command.args(["-euc", script, "-"]).arg(path))
}

fn preloaded(program: impl AsRef<Path>, setting: &str) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env("LD_PRELOAD", installed("lib/libskipstone_preload.so")).env("SKIPSTONE", setting);
    command
}

/// The sum of the samples whose lines have all of `parts`.
fn metric(file: &Path, parts: &[&str]) -> u64 {
    let text = fs::read_to_string(file).unwrap_or_default();
    let chosen = |line: &&str| !line.starts_with('#') && parts.iter().all(|it| line.contains(it));
    text.lines()
        .filter(chosen)
        .map(|it| it.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
        .sum()
}
