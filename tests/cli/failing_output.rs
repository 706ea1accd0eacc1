//! Every command, with output that is closed, full or failing.

use std::fs;
use std::io::{self, Read};
use std::process::{Command, Output, Stdio};

use crate::{Shell, damage_filter, text};

const REPORTS: &[&str] = &[
    "inspect db --tables",
    "verify db --deep",
    "probe db --keys stored.txt --list",
    "advise db",
    "backfill db",
    "load loaded stored.txt",
    "get db --keys stored.txt --list",
    "bench --count 100",
    "build stored.txt -o built",
    "size 1000",
    "size 1000 --json",
    "keys unique stored.txt -o listed --json",
    "completions bash",
    "help keys",
    "--help",
    "keys unique --help",
    "--version",
];

const JOBS: &[&str] = &[
    "keys top many.txt -k 30000",
    "keys unique many.txt",
    "keys unique many.txt --at-most 3",
    "keys intersect many.txt many.txt",
    "keys intersect many.txt many.txt --approximate",
    "keys union many.txt one.txt",
    "keys difference many.txt one.txt",
    "keys difference one.txt many.txt --symmetric",
];

fn jobs() -> impl Iterator<Item = String> {
    JOBS.iter().flat_map(|job| ["", " --ints"].map(|kind| format!("{job} --threads 2{kind}")))
}

fn every_command() -> impl Iterator<Item = String> {
    REPORTS.iter().map(|line| line.to_string()).chain(jobs())
}

/// `many.txt` is more than the batches between two threads can hold, even as integers.
fn prepared() -> Shell {
    let shell = Shell::new();
    shell.run("load db stored.txt");
    let numbers = (0..300_000).map(|index| format!("{}\n", index * 61));
    shell.write("many.txt", numbers.collect::<String>());
    shell.write("one.txt", "7\n");
    shell
}

/// Runs `line`, which may have redirections, after the shell commands in `setup`. The deadline only
/// turns a hang into a failure, with status 124.
fn script(shell: &Shell, setup: &str, line: &str) -> Command {
    let mut command = Command::new("timeout");
    command.args(["60", "sh", "-c", &format!("{setup}\nexec \"$0\" {line}")]);
    command.arg(env!("CARGO_BIN_EXE_skipstone")).current_dir(&shell.0);
    command.stdout(Stdio::null()).stderr(Stdio::piped());
    command
}

/// Makes writes past this many blocks of 512 bytes fail, where they would kill.
fn file_limit(blocks: u32) -> String {
    format!("trap '' XFSZ; ulimit -f {blocks}")
}

fn closed_pipe() -> io::PipeWriter {
    io::pipe().unwrap().1
}

#[track_caller]
fn assert_quiet(line: &str, output: Output, code: i32) {
    let message = text(&output.stderr);
    assert_eq!(output.status.code(), Some(code), "{line}: {message}");
    assert!(message.lines().all(|line| line.starts_with("skipstone: note")), "{line}: {message}");
}

#[track_caller]
fn assert_fails(line: &str, output: Output, words: &[&str]) {
    let message = text(&output.stderr);
    assert_eq!(output.status.code(), Some(2), "{line}: {message}");
    assert!(words.iter().all(|word| message.contains(word)), "{line}: {message}");
}

fn names(shell: &Shell, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(shell.path(folder)).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[track_caller]
fn assert_only_the_old_file(shell: &Shell, line: &str) {
    assert_eq!(names(shell, "out"), ["old"], "{line}");
    assert!(fs::read(shell.path("out/old")).unwrap() == b"kept", "{line}");
}

fn with_old_file() -> Shell {
    let shell = prepared();
    fs::create_dir(shell.path("out")).unwrap();
    shell.write("out/old", "kept");
    shell
}

#[test]
fn every_command_in_the_help_is_tested_here() {
    let shell = Shell::new();
    for parent in ["", "keys "] {
        let help = shell.run(&format!("{parent}--help"));
        let list = help.split_once("Commands:\n").unwrap().1.split_once("\n\n").unwrap().0;
        for name in list.lines().map(|line| line.split_whitespace().next().unwrap()) {
            let start = format!("{parent}{name} ");
            let tested = every_command().any(|line| line.starts_with(&start));
            assert!(tested || start == "keys help ", "{start}");
        }
    }
}

#[test]
fn a_pipe_that_is_closed_at_once_or_midway_ends_every_command_quietly() {
    let shell = prepared();
    for line in every_command() {
        assert_quiet(&line, script(&shell, "", &line).stdout(closed_pipe()).output().unwrap(), 0);
        let mut child = script(&shell, "", &line).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        assert_quiet(&line, child.wait_with_output().unwrap(), 0);
    }
}

#[test]
fn damage_keeps_its_exit_status_when_nobody_reads_the_report() {
    let shell = prepared();
    damage_filter(&shell.tables("db")[0]);
    for line in ["verify db", "verify db --json", "inspect db", "verify db >&-"] {
        assert_quiet(line, script(&shell, "", line).stdout(closed_pipe()).output().unwrap(), 1);
    }
}

#[test]
fn a_full_standard_output_fails_every_command() {
    let shell = prepared();
    for line in every_command() {
        let output = script(&shell, "", &format!("{line} >/dev/full")).output().unwrap();
        assert_fails(&line, output, &["cannot write standard output", "No space"]);
    }
}

#[test]
fn a_standard_output_that_is_open_only_for_reading_fails_every_command() {
    let shell = prepared();
    for line in every_command() {
        let output = script(&shell, "", &format!("{line} 1<one.txt")).output().unwrap();
        assert_fails(&line, output, &["cannot write standard output"]);
    }
}

#[test]
fn a_failing_standard_error_changes_no_exit_status() {
    let shell = prepared();
    // With no filter in the database, `get` has a warning to give.
    shell.run("load bare stored.txt --filter none");
    let complaining = [
        ("get bare key00000", 0),
        ("keys intersect one.txt one.txt --approximate", 0),
        ("inspect missing", 2),
        ("--no-such-flag", 2),
        ("--help >/dev/full", 2),
        ("keys unique many.txt --threads 2 >/dev/full", 2),
    ];
    let status = |line: &str| script(&shell, "", line).stderr(closed_pipe()).status().unwrap();
    for (line, code) in complaining {
        for stderr in ["", "2>&-", "2>/dev/full"] {
            assert_eq!(status(&format!("{line} {stderr}")).code(), Some(code), "{line} {stderr}");
        }
    }
    for line in every_command() {
        assert_eq!(status(&format!("{line} >&- 2>/dev/full")).code(), Some(0), "{line}");
    }
}

const WRITERS: [&str; 4] = [
    "build stored.txt -o",
    "build stored.txt --guava -o",
    "inspect db --html",
    "keys unique stored.txt -o",
];

#[test]
fn a_write_that_fails_midway_leaves_the_old_file_or_none() {
    let shell = with_old_file();
    let small = WRITERS.into_iter().flat_map(|it| ["old", "new"].map(|name| (it.into(), name)));
    for (writer, name) in small.chain(jobs().map(|job| (job + " -o", "old"))) {
        let line = format!("{writer} out/{name}");
        let output = script(&shell, &file_limit(1), &line).output().unwrap();
        assert_fails(&line, output, &["cannot write out/", "too large"]);
        assert_only_the_old_file(&shell, &line);
    }
}

#[test]
fn a_file_that_cannot_be_synced_or_renamed_leaves_nothing_behind() {
    let shell = with_old_file();
    for line in WRITERS.map(|writer| format!("{writer} out/old")) {
        // Only on standard output does a broken pipe mean that the reader has had enough.
        for fault in ["fsync:error=EPIPE", "fdatasync:error=ENOSPC", "/^rename:error=EBUSY"] {
            assert_fails(fault, shell.with_fault(fault, &line), &["cannot write out/old"]);
            assert_only_the_old_file(&shell, &format!("{line}, {fault}"));
        }
    }
}

#[test]
fn spills_databases_and_sidecars_that_cannot_be_written_fail_the_command() {
    let shell = with_old_file();
    shell.run("load bare stored.txt --filter none");
    // One key fills one partition, which spills while the other thread is still reading.
    shell.write("same.txt", "12345678\n".repeat(400_000));
    for (line, blocks) in [
        ("keys unique same.txt --memory 16MiB --threads 2 -o out/old", 1),
        ("keys unique same.txt --memory 16MiB --threads 2 -o out/old --ints", 1),
        ("backfill bare", 1),
        ("load early many.txt", 1),
        ("load midway many.txt", 200),
        ("bench --count 20000", 1),
        ("bench --count 20000", 100),
    ] {
        let setup = file_limit(blocks) + "; export TMPDIR=out";
        assert_fails(line, script(&shell, &setup, line).output().unwrap(), &["too large"]);
        assert_only_the_old_file(&shell, line);
    }
    assert_eq!(names(&shell, "bare/skipstone"), [""; 0]);
}
