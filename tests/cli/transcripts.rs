//! The `console` blocks in the manual are run, in order, and must print what they show.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{Shell, text};

/// Filters are salted at random, so their measured rates vary. Each number with a fraction becomes
/// `#`, and so that columns may shift, each run of spaces becomes one.
fn steady(output: &str) -> Vec<String> {
    let word = |word: &str| {
        let bare = word.trim_end_matches(['%', '.', ',']);
        if bare.contains('.') && bare.parse::<f64>().is_ok() {
            "#".to_owned()
        } else {
            word.to_owned()
        }
    };
    output
        .lines()
        .map(|line| line.split_whitespace().map(word).collect::<Vec<_>>().join(" "))
        .collect()
}

#[test]
#[cfg_attr(
    any(rocksdb_before_11_8, not(rocksdb_before_11_12)),
    ignore = "the manual shows RocksDB 11.8"
)]
fn the_manual_shows_what_the_commands_print() {
    let tool = Path::new(env!("CARGO_BIN_EXE_skipstone")).parent().unwrap();
    let path = format!("{}:{}", tool.display(), std::env::var("PATH").unwrap());
    let mut commands = 0;
    for page in
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap().map(Result::unwrap)
    {
        let (page, shell) = (fs::read_to_string(page.path()).unwrap_or_default(), Shell::new());
        let blocks =
            page.split("```console\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        for step in blocks.flat_map(|block| block[2..].split("\n$ ")) {
            let (line, shown) = step.split_once('\n').unwrap_or((step, ""));
            let mut command = Command::new("bash");
            command.args(["-c", &format!("exec 2>&1; {line}")]).env("PATH", &path);
            let printed = text(&command.current_dir(shell.path(".")).output().unwrap().stdout);
            assert_eq!(steady(&printed), steady(shown), "{line} printed:\n{printed}");
            commands += 1;
        }
    }
    assert!(commands >= 8);
}
