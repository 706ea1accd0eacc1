//! Programs that link the library.

use std::process::Command;

use crate::{installed, run, shell};

#[track_caller]
fn assert_example(printed: &str) {
    let numbers = printed.lines().map(|line| line.rsplit(' ').next().unwrap().parse().unwrap());
    let numbers: Vec<u32> = numbers.collect();
    assert!(matches!(numbers[..], [100, 9000..=9900]), "{printed}");
}

/// Copies the prefix to `$1/moved`, and points pkg-config and CMake there. Neither may name the original.
const MOVE_PREFIX: &str = r#"
    mkdir "$1/moved" && cp -r "$SKIPSTONE_HOSTS"/{include,lib} "$1/moved"
    if grep -rF -e "$SKIPSTONE_HOSTS" -e "$SKIPSTONE_HOSTS_SOURCE" "$1"/moved/lib/{pkgconfig,cmake}; then exit 1; fi
    export PKG_CONFIG_PATH=$1/moved/lib/pkgconfig CMAKE_PREFIX_PATH=$1/moved
"#;

#[test]
fn the_examples_build_with_pkg_config_and_the_gate_answers_them() {
    for compile in
        ["cc -std=c99 -pedantic examples/c/blocklist.c", "c++ -std=c++20 examples/c/dedup.cc"]
    {
        let flags = "-Wall -Wextra -Werror $(pkg-config --cflags --libs skipstone)";
        let script =
            format!(r#"{MOVE_PREFIX} {compile} {flags} -o "$1/a.out" && "$1/a.out" "$1/db""#);
        assert_example(&shell(&script, tempfile::tempdir().unwrap().path()));
    }
}

#[test]
fn the_examples_build_with_cmake_on_either_library() {
    let folder = tempfile::tempdir().unwrap();
    let script = format!(r#"{MOVE_PREFIX} cmake -S examples/c -B "$1" && cmake --build "$1""#);
    shell(&script, folder.path());
    for (example, shared) in [("blocklist", false), ("dedup", true)] {
        let program = folder.path().join(example);
        assert_example(&run(Command::new(&program).arg(program.with_extension("db"))));
        assert_eq!(shell(r#"readelf -d "$1""#, &program).contains("libskipstone"), shared);
    }
}

#[test]
fn every_open_is_gated_errors_are_rocksdbs_and_sidecars_go_through_the_env() {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("linked");
    let flags = "-std=c++20 -Wall -Wextra -Werror $(pkg-config --cflags --libs skipstone)";
    shell(
        &format!(
            r#"flags="{flags}"; c++ tests/hosts/linked.cc ${{flags/-lskipstone/-l:libskipstone.a}} -o "$1""#
        ),
        &program,
    );
    for case in
        "c++ c batches errors controls memory encrypted copied casts early deadline extractor"
            .split(' ')
    {
        run(Command::new(&program).arg(case).arg(folder.path().join(case)));
    }
    shell(r#"promtool check metrics < "$1/controls/page""#, folder.path());
}

#[test]
fn only_our_names_are_exported() {
    let exported = |flags: &str, library: &str| {
        let listing = shell(&format!(r#"nm {flags} -C --defined-only "$1""#), &installed(library));
        Vec::from_iter(
            listing.lines().filter_map(|line| Some(line.splitn(3, ' ').nth(2)?.to_owned())),
        )
    };
    for names in [exported("-D", "lib/libskipstone.so"), exported("-g", "lib/libskipstone.a")] {
        assert_eq!(names.len(), 24, "{names:#?}");
        assert!(names.iter().all(|name| name.starts_with("skipstone")), "{names:#?}");
    }
    let (opens, others): (Vec<_>, Vec<_>) = exported("-D", "lib/libskipstone_preload.so")
        .into_iter()
        .partition(|name| name.contains("DB::Open"));
    assert!(opens.len() > 4, "{opens:#?}");
    let others = Vec::from_iter(others.iter().map(|name| name.split('(').next().unwrap()));
    assert_eq!(others, ["rocksdb::DumpRocksDBBuildVersion", "rocksdb::DestroyDB"]);
}

#[test]
fn the_library_loads_beside_a_rocksdb_that_has_no_rtti() {
    let needed = shell(r#"nm -D --undefined-only "$1""#, &installed("lib/libskipstone.so"));
    let rtti = Vec::from_iter(needed.lines().filter(|line| line.contains(" _ZTIN7rocksdb")));
    let is_weak = |line: &&str| line.trim_start().starts_with(['w', 'v']);
    assert!(!rtti.is_empty() && rtti.iter().all(is_weak), "add these to rtti.cc: {rtti:#?}");
}
