//! The `skipstone` command, run as users run it.

mod advice;
mod backfill;
mod bench;
mod extra_blocks;
mod failing_output;
mod findings;
mod foreign_tables;
mod guava;
mod inspect;
mod limits;
mod load_and_get;
mod other_formats;
mod page;
mod places;
mod ranges;
mod service;
mod standalone;
mod transcripts;
mod verify;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// A folder to run commands in.
struct Shell(TempDir);

impl Shell {
    /// Starts with `stored.txt` and `absent.txt`, of 5,000 keys each, which interleave.
    fn new() -> Self {
        let shell = Self(tempfile::tempdir().unwrap());
        for (name, odd) in [("stored.txt", 0), ("absent.txt", 1)] {
            let keys = (0..5000).map(|index| format!("key{:05}\n", index * 2 + odd));
            shell.write(name, keys.collect::<String>());
        }
        shell
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn tables(&self, database: &str) -> Vec<PathBuf> {
        let paths = fs::read_dir(self.path(database)).unwrap().map(|entry| entry.unwrap().path());
        let mut tables: Vec<_> =
            paths.filter(|path| path.extension().is_some_and(|ending| ending == "sst")).collect();
        tables.sort();
        tables
    }

    /// Every file of a database, with its contents.
    fn contents(&self, database: &str) -> Vec<(PathBuf, Vec<u8>)> {
        let paths = fs::read_dir(self.path(database)).unwrap().map(|entry| entry.unwrap().path());
        let mut files: Vec<_> = paths
            .filter(|path| path.is_file())
            .map(|path| (path.clone(), fs::read(path).unwrap()))
            .collect();
        files.sort();
        files
    }

    /// Runs the command under `strace`, which injects a fault into its system calls.
    fn with_fault(&self, fault: &str, line: &str) -> Output {
        let mut command = Command::new("strace");
        command.current_dir(&self.0).args(["-f", "-o", "trace", "-e", &format!("inject={fault}")]);
        command.arg(env!("CARGO_BIN_EXE_skipstone")).args(line.split(' ')).output().unwrap()
    }

    /// Runs another program in the folder, which must succeed.
    #[track_caller]
    fn tool(&self, line: &str) -> String {
        let mut words = line.split_whitespace();
        let mut command = Command::new(words.next().unwrap());
        let output =
            command.current_dir(&self.0).args(words).output().expect("./dev test installs it");
        assert!(output.status.success(), "{line}: {}", text(&output.stderr));
        text(&output.stdout)
    }

    /// The command's report, whose exit status must say that it found damage.
    #[track_caller]
    fn damage_report(&self, line: &str) -> Value {
        serde_json::from_slice(&self.exits(1, &format!("{line} --json")).stdout).unwrap()
    }

    /// Arguments are split at spaces.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_skipstone"));
        command.current_dir(&self.0).args(line.split(' '));
        command
    }

    #[track_caller]
    fn exits(&self, code: i32, line: &str) -> Output {
        let output = self.command(line).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{line}: {}", text(&output.stderr));
        output
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        text(&self.exits(0, line).stdout)
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json"))).unwrap()
    }

    /// The command must fail with one line that holds each of `words`.
    #[track_caller]
    fn refuses(&self, line: &str, words: &[&str]) {
        let message = text(&self.exits(2, line).stderr);
        assert_eq!(message.lines().count(), 1, "{message}");
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.to_vec()).unwrap()
}

/// One field of each item in a JSON list.
fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a Value> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item.pointer(field).unwrap_or(&Value::Null))
        .collect()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// Flips a bit in the first of our blocks in a file.
fn damage_filter(file: &Path) {
    let mut bytes = fs::read(file).unwrap();
    let signature = bytes.windows(5).position(|window| window == b"\0SKIP").unwrap();
    bytes[signature - 40] ^= 1;
    fs::write(file, bytes).unwrap();
}
