//! `build`, `size` and `keys`.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use crate::{Shell, damage_filter, number, text};

#[test]
fn a_built_filter_is_what_size_promised_and_the_other_commands_read_it() {
    let shell = Shell::new();
    for (setting, kind) in [("bloom:0.5%", "bloom"), ("compact:7.5", "compact")] {
        let built = shell.json(&format!("build stored.txt -o words --filter {setting}"));
        let sized = shell.json(&format!("size 5000 --filter {setting}"));
        assert!(
            built["keys"] == 5000
                && built["bytes"] == shell.path("words").metadata().unwrap().len()
        );
        for field in ["bytes", "fp_rate"] {
            assert!(
                (0.97..1.03).contains(&(number(&built[field]) / number(&sized[field]))),
                "{built} {sized}"
            );
        }
        assert_eq!(shell.json("inspect words")["tables"][0]["filter"]["kind"], kind);
        assert_eq!(shell.json("probe words --keys stored.txt")["maybe"], 5000);
        assert!(
            (10.0..60.0).contains(&number(&shell.json("probe words --keys absent.txt")["maybe"]))
        );

        shell.write(
            "mistakes.txt",
            fs::read_to_string(shell.path("absent.txt")).unwrap() + "key00000",
        );
        shell.run(&format!("build stored.txt -o words --filter {setting} --allow mistakes.txt"));
        assert_eq!(shell.json("probe words --keys mistakes.txt")["maybe"], 1);
        shell.run("verify words");
        damage_filter(&shell.path("words"));
        shell.exits(1, "verify words");
        assert_eq!(shell.json("probe words --keys absent.txt")["maybe"], 5000);
    }
    shell.refuses("build stored.txt -o words --filter none", &["for a database"]);
    shell.refuses("build stored.txt -o .", &["not a regular file"]);
}

#[test]
fn key_jobs_print_key_files() {
    let shell = Shell::new();
    shell.write("a", "\u{feff}10\r\n9\r\n\r\n10\t value\r\n9\r\n200\r\n10");
    shell.write("b", "200\n3\n");
    let cases = [
        ("top a -k 2", "10\t3\n9\t2\n", "10\t3\n9\t2\n"),
        ("unique a", "10\n200\n9\n", "9\n10\n200\n"),
        ("unique a --at-most 2", "200\n9\n", "9\n200\n"),
        ("intersect a b", "200\n", "200\n"),
        ("intersect a b --approximate", "200\n", "200\n"),
        ("union a b", "10\n200\n3\n9\n", "3\n9\n10\n200\n"),
        ("difference a b", "10\n9\n", "9\n10\n"),
        ("difference a b --symmetric", "10\n3\n9\n", "3\n9\n10\n"),
    ];
    for (job, as_text, as_numbers) in cases {
        assert_eq!(shell.run(&format!("keys {job} --memory 2m")), as_text, "{job}");
        assert_eq!(
            shell.json(&format!("keys {job} --ints -o out"))["keys"],
            as_numbers.lines().count()
        );
        assert_eq!(fs::read_to_string(shell.path("out")).unwrap(), as_numbers, "{job}");
    }
    for line in ["4294967296", "-1", "1.5", "1 2", "x"] {
        shell.write("bad", format!("1\n  \n{line}\n"));
        shell.refuses("keys unique bad --ints", &["bad", "line 3"]);
    }
    shell.refuses("keys unique a --memory 5KiB", &["at least 1 MiB"]);
    shell.write("dense", (0..300_000).map(|number| format!("{number}\n")).collect::<String>());
    assert_eq!(shell.json("keys unique dense --ints --temp-dir nowhere -o out")["keys"], 300_000);
    shell.write("nameless", "\tvalue\n");
    shell.refuses("keys unique nameless", &["--hex"]);
    shell.refuses("build - --allow - -o out", &["only one"]);
    std::os::unix::fs::symlink("out", shell.path("link")).unwrap();
    shell.run("keys unique b -o link");
    assert_eq!(fs::read_to_string(shell.path("out")).unwrap(), "200\n3\n");
    shell.refuses("keys union - -", &["only one"]);
}

#[test]
fn a_database_stands_for_a_key_file() {
    let shell = Shell::new();
    shell.write("some.txt", "key00002\nkey00003\n");
    shell.write("binary.txt", "610a62\n");
    shell.run("load one stored.txt");
    shell.run("load two some.txt");
    assert_eq!(shell.run("keys intersect one two"), "key00002\n");
    shell.run("load two binary.txt --hex");
    shell.refuses("keys difference two one", &["a\\x0ab", "--hex"]);
    assert_eq!(shell.run("keys intersect two binary.txt --hex"), "0x610A62\n");
}

#[test]
fn a_line_past_the_limit_is_refused_and_one_within_it_is_a_key() {
    let shell = Shell::new();
    shell.write("long", ["k".repeat(20 << 20), "short".into()].join("\r\n"));
    assert_eq!(shell.run("keys unique long --memory 8MiB").len(), (20 << 20) + 7);
    shell.refuses("keys unique /dev/zero", &["line 1", "64 MiB"]);
}

#[test]
fn a_full_disk_or_a_kill_leaves_no_partial_output_and_no_spill_file() {
    let shell = Shell::new();
    let keys: String = (0..200_000).map(|index| format!("key{index}\n")).collect();
    shell.write("many", &keys);
    fs::create_dir(shell.path("out")).unwrap();
    shell.write("out/result", "as it was");
    let before = shell.contents("out");
    let job = "keys unique many --memory 1MiB --threads 1 --temp-dir out -o out/result";
    let cases = [(job, "pwrite64", 5), (job, "write", 3), ("build many -o out/result", "write", 1)];
    for (line, call, time) in cases {
        let output = shell.with_fault(&format!("{call}:error=ENOSPC:when={time}"), line);
        assert!(
            output.status.code() == Some(2) && text(&output.stderr).contains("No space"),
            "{line} {call}"
        );
        assert!(shell.contents("out") == before);
    }

    // The pipe holds only a little, so by the end of this write the job has spilled.
    let mut child = shell.command(&job.replace("many", "-")).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.as_ref().unwrap().write_all(keys.as_bytes()).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(shell.contents("out") == before);
}
