//! The command line: how fast it reports, and how well it predicts.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use rocksdb::CompactOptions;
use serde_json::Value;

use crate::lookups::cost;
use crate::store::{Contender, STANDARD, gate, pin_tables, put_in_bulk, scratch_root, stock};
use crate::timing::{interleave, key, time};

pub const SKIPSTONE: &str = env!("CARGO_BIN_EXE_skipstone");

/// Runs a command under GNU `time`. Gives its seconds, and its peak memory in MiB.
pub fn run(program: &str, arguments: &[&str], path: &Path) -> (f64, f64) {
    let mut command = Command::new("time");
    let line = arguments.iter().map(|argument| argument.replace("{}", path.to_str().unwrap()));
    command.args(["-f", "%M", program]).args(line).stdout(Stdio::null());
    let mut output = None;
    let seconds =
        time(1_000_000_000, || output = Some(command.output().expect("install GNU time")));
    let output = output.unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{errors}");
    (seconds, errors.lines().last().unwrap().parse::<f64>().unwrap() / 1024.0)
}

pub fn advice() {
    let copy = stock().copy(STANDARD);
    let output = Command::new(SKIPSTONE).args(["advise", "--json"]).arg(copy.path()).output();
    let advice: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    println!("\n| setting | predicted over measured: bytes | wasted reads |\n|---|---|---|");
    for option in &advice["options"].as_array().unwrap()[..6] {
        let setting = option["setting"].as_str();
        let (store, reads) = cost(STANDARD, &setting.map_or_else(stock, gate));
        println!(
            "| {} | {:.3} | {:.3} |",
            setting.unwrap_or("as it is"),
            option["filter_bytes"].as_f64().unwrap() / store.filter_bytes() as f64,
            option["wasted_reads_per_absent_key"].as_f64().unwrap() / reads
        );
    }
}

pub fn inspection() {
    println!("\n| `inspect` | tables | seconds | peak MiB |\n|---|---|---|---|");
    let report = |name: &str, path: &Path| {
        let pinned = pin_tables(path);
        let seconds = interleave(5, 1, |_, _| run(SKIPSTONE, &["inspect", "{}"], path).0);
        let peak = run(SKIPSTONE, &["inspect", "{}"], path).1;
        println!("| {name} | {} | {:.3} | {peak:.0} |", pinned.len(), seconds[0].median());
    };
    for contender in [stock(), gate("auto:10")] {
        report(&contender.name(), contender.copy(STANDARD).path());
    }
    // Debian's sst_dump reads format_version 5 at most.
    let [few, many] = [16 << 20, (16 << 20) / 10].map(|table_bytes| {
        let (contender, folder): (Contender, _) =
            (gate("auto:10"), tempfile::tempdir_in(scratch_root()).unwrap());
        let mut options = contender.options(STANDARD);
        let changes = "block_based_table_factory={format_version=5};write_buffer_size=256M";
        skipstone_adapter::binding::saved_options::change(&mut options, changes).unwrap();
        options.set_target_file_size_base(table_bytes);
        let store = contender.open_at(options, folder.path());
        for indices in Vec::from_iter(0..STANDARD.keys).chunks(1_000_000) {
            let keys: Vec<_> = indices.iter().copied().map(key).collect();
            put_in_bulk(store.inner(), &keys, STANDARD.value_len);
        }
        store.inner().compact_range_opt::<&[u8], &[u8]>(None, None, &CompactOptions::default());
        folder
    });
    report("one run of large tables", few.path());
    report("one run of small tables", many.path());
    fs::remove_dir_all(many.keep()).unwrap();

    let _pinned = pin_tables(few.path());
    let commands: [(&str, &[&str]); 3] = [
        ("sst_dump", &["--command=check", "--file={}"]),
        (SKIPSTONE, &["verify", "--deep", "--threads=1", "{}"]),
        (SKIPSTONE, &["verify", "--deep", "{}"]),
    ];
    let mut peaks = [0.0; 3];
    let times = interleave(7, 3, |command, _| {
        let seconds;
        (seconds, peaks[command]) = run(commands[command].0, commands[command].1, few.path());
        seconds
    });
    println!("\n| command | seconds | speed over the first | peak MiB |\n|---|---|---|---|");
    for (((_, arguments), seconds), peak) in commands.iter().zip(&times).zip(peaks) {
        let ratio = seconds.speedup_over(&times[0]);
        println!("| {} | {:.2} | {ratio} | {peak:.0} |", arguments.join(" "), seconds.median());
    }
}
