//! Where filters are stored: in extra blocks inside a table, or in sidecars. The cases are in `storage/`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::{installed, preloaded, run, shell};

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let flags = "-std=c++20 -Wall -Wextra -Werror $(pkg-config --cflags --libs skipstone)";
    let program = installed("storage");
    shell(&format!(r#"c++ tests/hosts/storage/main.cc {flags} -o "$1""#), &program);
    program
});

#[track_caller]
fn case_in(mut program: Command, name: &str) {
    run(program.arg(name).arg(tempfile::tempdir().unwrap().path()));
}

#[track_caller]
fn case(name: &str) {
    case_in(Command::new(&*PROGRAM), name);
}

#[test]
fn a_remote_compaction_writes_filters_into_its_tables() {
    case("remote");
}

#[test]
fn an_ingested_table_brings_its_filters() {
    case("ingest");
}

#[test]
fn an_exported_column_family_brings_its_filters() {
    case("export");
}

#[test]
fn the_users_collector_of_properties_sees_what_it_does_on_stock() {
    case("collector");
}

#[test]
fn a_failed_write_of_an_extra_block_fails_the_job_as_on_stock() {
    case("write-error");
}

#[test]
fn an_exception_from_the_write_of_an_extra_block_reaches_the_caller() {
    case("exception");
}

#[test]
fn extra_blocks_count_towards_an_upper_bound_on_a_tables_size() {
    case("upper-bound");
}

#[test]
fn a_failed_read_of_an_extra_block_or_a_sidecar_is_tried_again() {
    case("retry");
}

#[test]
fn sidecars_go_with_their_tables_under_a_pass_through_env() {
    case("pass-through");
}

#[test]
fn sidecars_go_with_their_tables_in_memory() {
    case("memory");
}

#[test]
fn the_sidecars_of_a_failed_flush_go_while_the_database_is_open() {
    case("failed-flush");
}

#[test]
fn destroying_a_database_leaves_what_stock_would() {
    case("destroy-c++");
    case("destroy-c");
    case_in(preloaded(&*PROGRAM, "auto:10+stock+ranges:16"), "destroy-preloaded");
}
