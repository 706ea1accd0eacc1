//! `backfill`, and its writes under faults that `strace` injects into real system calls.

use std::fs;
use std::process::Output;

use crate::{Shell, column, damage_filter, number, text};

fn filterless() -> Shell {
    let shell = Shell::new();
    (0..2).for_each(|_| _ = shell.run("load db stored.txt --filter none"));
    shell
}

fn backfill_with_fault(shell: &Shell, fault: &str) -> Output {
    shell.with_fault(fault, "backfill db --threads=1")
}

/// The database is whole, and the next run finishes the job.
fn assert_recovers(shell: &Shell) {
    shell.run("verify db --deep");
    assert_eq!(shell.json("get db --keys stored.txt")["found"], 5000);
    shell.run("backfill db");
    assert_eq!(column(&shell.json("inspect db")["tables"], "/filter/source"), ["sidecar"; 2]);
    assert_eq!(shell.contents("db/skipstone").len(), 2);
    fs::remove_dir_all(shell.path("db/skipstone")).unwrap();
}

#[test]
fn sidecars_save_reads_and_every_command_understands_them() {
    let shell = filterless();
    let before = shell.contents("db");
    let planned = shell.json("backfill db --dry-run");
    assert!(
        column(&planned["sidecars"], "/file").len() == 2 && !shell.path("db/skipstone").exists()
    );
    assert!(
        number(&planned["wasted_reads_before"]) == 2.0
            && number(&planned["wasted_reads_after"]) < 0.01
    );
    assert_eq!(shell.json("backfill db --filter bloom:10")["built"], 2);
    assert_eq!(shell.json("backfill db --filter bloom:10")["skipped"], 2);
    assert!(shell.contents("db") == before);
    assert!(number(&shell.json("get db --keys absent.txt")["data_blocks_read"]) < 200.0);
    assert!(number(&shell.json("probe db --keys absent.txt")["maybe"]) < 200.0);
    assert!(number(&shell.json("advise db")["options"][0]["wasted_reads_per_absent_key"]) < 0.03);

    let sidecar = shell.contents("db/skipstone").remove(0).0;
    assert_eq!(
        shell.json(&format!("probe {} --keys stored.txt", sidecar.display()))["maybe"],
        5000
    );
    fs::copy(&sidecar, shell.path("db/skipstone").join("0".repeat(32) + ".filter")).unwrap();
    damage_filter(&sidecar);
    shell.exits(1, &format!("verify {}", sidecar.display()));
    let report = shell.damage_report("verify db");
    assert_eq!(
        [&report["problems"], &report["notes"]].map(|list| column(list, "/file").len()),
        [1, 1]
    );
    assert_eq!(
        column(&shell.damage_report("inspect db")["findings"], "/kind"),
        ["no-filter", "ignored-sidecar", "stale-sidecar"]
    );
    let again = shell.json("backfill db --filter bloom:10");
    assert_eq!([&again["built"], &again["removed"]], [1, 1]);
}

#[test]
fn a_kill_at_each_step_of_a_write_leaves_the_database_whole() {
    let shell = filterless();
    for (calls, times) in
        [("/^mkdir", 1), ("flock", 2), ("write", 4), ("fsync", 4), ("/^link", 2), ("/^rename", 2)]
    {
        for time in 1..=times {
            let output = backfill_with_fault(&shell, &format!("{calls}:signal=KILL:when={time}"));
            assert_eq!(output.status.code(), None, "{calls} {time}: {}", text(&output.stderr));
            assert_recovers(&shell);
        }
    }
}

#[test]
fn a_full_disk_is_an_error_that_leaves_no_partial_file() {
    let shell = filterless();
    for (fault, kept) in [
        ("write:error=ENOSPC:when=2", 0),
        ("write:error=ENOSPC:when=3", 1),
        ("fsync:error=ENOSPC:when=1", 0),
    ] {
        let output = backfill_with_fault(&shell, fault);
        assert_eq!(output.status.code(), Some(2));
        assert!(
            text(&output.stderr).contains("db/skipstone/")
                && text(&output.stderr).contains("No space")
        );
        assert_eq!(shell.contents("db/skipstone").len(), kept);
        assert_recovers(&shell);
    }
}
