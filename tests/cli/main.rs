//! The `skipstone` command, run as users run it.

mod load_and_get;

use std::fs;
use std::path::PathBuf;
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
        let mut files: Vec<_> = paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect();
        files.sort();
        files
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

/// Flips a bit in the first of our blocks in a file.
fn damage_filter(file: &PathBuf) {
    let mut bytes = fs::read(file).unwrap();
    let signature = bytes.windows(5).position(|window| window == b"\0SKIP").unwrap();
    bytes[signature - 40] ^= 1;
    fs::write(file, bytes).unwrap();
}
