//! Power cuts during flushes, compactions, ingestions and backfills. The program is in `power_cut/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::forgery::{RECORD_BYTES, bind_to_table_of};
use crate::{installed, outcome, run, shell, trial};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let flags = "-std=c++20 -Wall -Wextra -Werror $(pkg-config --cflags --libs skipstone)";
    let program = installed("power_cut");
    shell(&format!(r#"c++ tests/hosts/power_cut/main.cc {flags} -o "$1""#), &program);
    program
});

/// The program takes three setups in turn, for twelve cuts each. It leaves the last database in `disk/db`.
fn cut_power(folder: &Path, cuts: usize) -> String {
    let numbers = [trial::seed().to_string(), cuts.to_string()];
    run(Command::new(&*PROGRAM).arg("trial").arg(folder).args(numbers))
}

#[test]
fn every_synced_key_is_found_through_the_gate_after_each_cut() {
    print!("{}", cut_power(tempfile::tempdir().unwrap().path(), trial::length(36, 720)));
}

#[test]
fn a_stale_filter_is_ignored_and_a_forged_one_fails_the_trial() {
    let folder = tempfile::tempdir().unwrap();
    // The second setup keeps every filter in a sidecar.
    cut_power(folder.path(), 24);
    let db = folder.path().join("disk/db");
    let check = || outcome(Command::new(&*PROGRAM).arg("check").arg(&db));
    for (ending, failure) in [("ranges", "scan_finds_key"), ("filter", "lookup_finds_key")] {
        let paths = fs::read_dir(db.join("skipstone")).unwrap().map(|entry| entry.unwrap().path());
        // A cut may have left temporary files, whose names start with a dot.
        let is_temporary = |path: &Path| path.file_name().unwrap().as_encoded_bytes()[0] == b'.';
        let paths = Vec::from_iter(
            paths.filter(|it| it.extension().unwrap() == ending && !is_temporary(it)),
        );
        let sidecars = Vec::from_iter(paths.iter().map(|path| fs::read(path).unwrap()));
        let next = |place: usize| &sidecars[(place + 1) % sidecars.len()];

        paths.iter().enumerate().for_each(|(place, path)| fs::write(path, next(place)).unwrap());
        let (passed, _, errors) = check();
        assert!(passed, "{errors}");

        for (place, path) in paths.iter().enumerate() {
            let block = &next(place)[..next(place).len() - RECORD_BYTES];
            fs::write(path, bind_to_table_of(&sidecars[place], block)).unwrap();
        }
        let (passed, _, errors) = check();
        assert!(!passed && errors.contains(failure), "{errors}");
        paths.iter().zip(&sidecars).for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    }
}
