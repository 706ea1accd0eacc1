//! Programs that know nothing of Skipstone.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use crate::{installed, metric, outcome, preloaded, run, shell};

const EVERY_OPEN: &str = "plain read-only secondary pessimistic optimistic pessimistic-batches optimistic-batches ttl served served many c ";

static UNMODIFIED: LazyLock<PathBuf> = LazyLock::new(|| {
    let flags = "-std=c++20 -Wall -Wextra -Werror $(pkg-config --cflags --libs skipstone)";
    let program = installed("unmodified");
    shell(
        &format!(
            r#"flags="{flags}"; c++ tests/hosts/unmodified.cc ${{flags/-lskipstone}} -o "$1""#
        ),
        &program,
    );
    program
});

fn unmodified(setting: &str, folder: &Path) -> (bool, String, String) {
    let metrics = folder.join("metrics");
    outcome(
        preloaded(&*UNMODIFIED, setting).env("SKIPSTONE_METRICS", metrics).arg(folder.join("db")),
    )
}

#[test]
fn every_kind_of_open_is_gated_and_a_family_that_cannot_be_is_named_once() {
    let folder = tempfile::tempdir().unwrap();
    let (succeeded, gated, errors) = unmodified("auto:10+audit:100+memory:1MiB", folder.path());
    assert!(succeeded, "{errors}");
    assert_eq!(gated, EVERY_OPEN);
    assert!(errors.lines().count() == 1 && errors.contains("\"default\" is not gated"), "{errors}");
    let metrics = folder.path().join("metrics");
    shell(r#"promtool check metrics < "$1""#, &metrics);
    for database in ["db\"", "db/ttl\"", "db/mixed\""] {
        assert!(metric(&metrics, &["gate_keys_total", database, "rejected"]) > 900, "{database}");
        assert!(metric(&metrics, &["gate_audits_total", database]) >= 9, "{database}");
    }
}

#[test]
fn a_module_that_is_loaded_late_keeps_its_own_allocator_and_its_own_rocksdb() {
    let folder = tempfile::tempdir().unwrap();
    let loader = r#"#include <dlfcn.h>
        int main(int count, char** arguments) {
          int (*run)(int, char**) = dlsym(dlopen(arguments[1], RTLD_NOW), "main");
          if (count > 3 && !dlopen(arguments[3], RTLD_NOW | RTLD_GLOBAL)) return 1;
          return run(2, arguments + 1);
        }"#;
    fs::write(folder.path().join("loader.c"), loader).unwrap();
    // `other.so` stands for a RocksDB that is loaded afterwards, with global scope. Each of its opens aborts. Two real
    // ones cannot always share a process, because both may define the same flags with gflags.
    let build = r#"flags=$(pkg-config --cflags --libs skipstone)
        nm -D --defined-only "$SKIPSTONE_HOSTS/lib/libskipstone_preload.so" |
          sed -n 's/.* T \(_ZN7rocksdb.*Open.*\)/void \1() { __builtin_abort(); }/p' >"$1/other.c"
        test -s "$1/other.c"
        cc -shared -fPIC "$1/other.c" -o "$1/other.so"
        c++ -std=c++20 -shared -fPIC tests/hosts/{unmodified,module}.cc ${flags/-lskipstone} -o "$1/module.so"
        cc "$1/loader.c" -ldl -o "$1/loader""#;
    shell(build, folder.path());
    for names in [&["module.so", "alone"][..], &["module.so", "beside", "other.so"]] {
        let mut loader = preloaded(folder.path().join("loader"), "auto:10");
        assert_eq!(run(loader.args(names.iter().map(|name| folder.path().join(name)))), EVERY_OPEN);
    }
}

#[test]
fn with_no_setting_it_does_nothing() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(unmodified("", folder.path()), (true, String::new(), String::new()));
    assert!(!folder.path().join("metrics").exists());
    let mut shell = preloaded("sh", "");
    let (_, libraries, _) =
        outcome(shell.env_remove("SKIPSTONE").args(["-c", "cat /proc/$$/maps"]));
    assert!(libraries.contains("libskipstone_preload") && !libraries.contains("stdc++"));
}

#[test]
fn a_bad_setting_fails_the_open() {
    let folder = tempfile::tempdir().unwrap();
    let (succeeded, _, errors) = unmodified("auto:ten", folder.path());
    assert!(
        !succeeded && errors.contains("Skipstone") && errors.contains("\"ten\" is not a number")
    );
    assert!(!folder.path().join("db").exists() && !errors.contains("no database was served"));
}

#[test]
fn a_setting_in_a_file_is_followed_and_a_bad_one_changes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (program, file) = (folder.path().join("following"), folder.path().join("setting"));
    let build = r#"flags=$(pkg-config --cflags --libs skipstone)
        cc -Wall -Wextra -Werror tests/hosts/following.c ${flags/-lskipstone} -Wl,--no-as-needed -lstdc++ -o "$1""#;
    shell(build, &program);
    let mut command = preloaded(&program, &format!("@{}", file.display()));
    let (succeeded, _, errors) = outcome(command.arg(folder.path()));
    assert!(!succeeded && errors.contains("setting\": No such file"), "{errors}");

    fs::write(&file, "\u{feff}auto:10\r\nskipstone.gate=false\r\n").unwrap();
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    // The deadline only turns a hang into a failure.
    let mut becomes = |name: &str, value: u64| {
        let reached = (0..1200).any(|_| {
            writeln!(child.stdin.as_ref().unwrap(), "skipstone.{name}").unwrap();
            let holds = answers.next().unwrap().unwrap() == format!("{value} {value}");
            std::thread::sleep(Duration::from_millis(if holds { 0 } else { 50 }));
            holds
        });
        assert!(reached, "{name} never became {value}");
    };
    becomes("gate-enabled", 0);
    fs::write(&file, "auto:10+memory:2MiB+audit:9").unwrap();
    becomes("memory-limit", 2 << 20);
    becomes("gate-enabled", 1);
    fs::write(&file, "auto:10+memory:plenty\nskipstone.gate=false").unwrap();
    becomes("warnings", 1);
    becomes("memory-limit", 2 << 20);
    becomes("gate-enabled", 1);
    let errors = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(errors.lines().count() == 1 && errors.contains("not a size"), "{errors}");
    let log = fs::read_to_string(folder.path().join("1/LOG")).unwrap();
    assert!(
        log.contains("skipstone.memory=2097152, skipstone.audit=9") && log.contains("not a size")
    );
}

/// The system's `ldb` has an older RocksDB.
#[test]
fn another_rocksdb_runs_as_stock_and_says_so_once() {
    let folder = tempfile::tempdir().unwrap();
    for (command, answer) in [("put key value --create_if_missing", "OK\n"), ("get key", "value\n")]
    {
        let mut ldb = preloaded("ldb", "auto:10");
        ldb.arg(format!("--db={}", folder.path().display())).args(command.split(' '));
        let (succeeded, printed, errors) = outcome(&mut ldb);
        assert!(succeeded && printed == answer, "{printed}{errors}");
        assert!(errors.lines().count() == 1 && errors.contains("runs as stock"), "{errors}");
        assert!(
            ["--rocksdb VERSION", "9.8.4, 9.9.3"].iter().all(|it| errors.contains(it)),
            "{errors}"
        );
    }
}

/// Builds a C program from this text and these flags, and returns what it says when preloaded.
fn notices_of(program: &str, flags: &str, setting: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("program");
    fs::write(path.with_extension("c"), program).unwrap();
    shell(&format!(r#"flags="{flags}"; cc "$1.c" ${{flags/-lskipstone}} -o "$1""#), &path);
    let (succeeded, _, errors) = outcome(&mut preloaded(&path, setting));
    assert!(succeeded, "{errors}");
    errors
}

#[test]
fn a_process_with_rocksdb_that_was_served_nothing_says_why_once() {
    let opens_none = "#include <rocksdb/c.h>\n#include <sys/wait.h>\n#include <unistd.h>
        int main() { rocksdb_options_create(); if (fork()) wait(0); }";
    let flags = "$(pkg-config --cflags --libs skipstone)";
    let said = notices_of(opens_none, flags, "auto:10");
    assert!(said.lines().count() == 1 && said.contains("the program opened none"), "{said}");
    assert_eq!(notices_of(opens_none, flags, ""), "");
    assert_eq!(notices_of("int main() {}", "", "auto:10"), "");
}

/// The system's static library has an older RocksDB.
#[test]
fn a_rocksdb_that_is_linked_statically_is_named_at_exit() {
    let opens_one = r#"#include <rocksdb/c.h>
        int main() { char* error = 0; return !!rocksdb_open(rocksdb_options_create(), "/dev/null/db", &error); }"#;
    let flags = "-l:librocksdb.a -lstdc++ -lm -lsnappy -lz -lbz2 -llz4 -lzstd";
    let said = notices_of(opens_one, flags, "auto:10");
    assert!(said.lines().count() == 1 && said.contains("linked statically"), "{said}");
}
