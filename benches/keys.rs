//! `skipstone keys` beside `sort`, `uniq` and `comm`, with the same memory and threads. Sections:
//! `strings`, `ints` and `scaling`.

#[path = "timing/mod.rs"]
#[expect(dead_code, reason = "this benchmark times whole commands")]
mod timing;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use timing::{interleave, key, time, wanted};

const LINES: u64 = 50_000_000;
const ROUNDS: usize = 3;
const SORT: &str = "sort -S 256M --parallel=2 -T .";
const OURS: &str = "--memory 256MiB --threads 2 --temp-dir .";

/// Draws from as many values as there are lines, so that about 63% of the lines are distinct.
fn generate(path: &Path, lines: u64, values: u64, line: impl Fn(u64) -> Vec<u8>) {
    let (mut file, mut rng) = (
        BufWriter::new(File::create(path).unwrap()),
        fastrand::Rng::with_seed(path.as_os_str().len() as u64),
    );
    for _ in 0..lines {
        file.write_all(&line(rng.u64(0..values))).and_then(|()| file.write_all(b"\n")).unwrap();
    }
    file.into_inner().unwrap().sync_all().unwrap();
}

/// Gives the seconds, and the largest peak memory of any process, in MiB.
fn run(folder: &Path, script: &str, output: &str) -> (f64, f64) {
    let shell = |script: &str| {
        let mut command = Command::new("bash");
        command
            .current_dir(folder)
            .env("LC_ALL", "C")
            .env("skipstone", env!("CARGO_BIN_EXE_skipstone"));
        assert!(command.args(["-c", script]).status().unwrap().success(), "{script}");
    };
    // Every command starts with its input in the page cache, and nothing waiting to be written.
    shell(&format!("rm -f {output}; cat in* > /dev/null; sync"));
    let timed = format!("command time -f %M -o peak bash -c '{script}' > {output}");
    let seconds = time(1_000_000_000, || shell(&timed));
    let peak = std::fs::read_to_string(folder.join("peak")).unwrap();
    (seconds, peak.trim().parse::<f64>().unwrap() / 1024.0)
}

fn race(folder: &Path, job: &str, peer: &str) {
    let (scripts, mut peak) =
        ([peer.replace("sort", SORT), format!("$skipstone keys {job} {OURS}")], 0.0);
    let times = interleave(ROUNDS, 2, |who, _| {
        let (seconds, memory) = run(folder, &scripts[who], ["theirs", "ours"][who]);
        peak = if who == 1 { memory } else { peak };
        seconds
    });
    // `comm` needs text order, so the two may order integers differently.
    let in_order = if job.contains("intersect") { "sort ours" } else { "cat ours" };
    run(folder, &format!("{in_order} | cmp - theirs"), "difference");
    let ratio = times[1].speedup_over(&times[0]);
    println!(
        "| `{job}` | {:.1} s | {:.1} s | {ratio} | {peak:.0} |",
        times[0].median(),
        times[1].median()
    );
}

fn main() {
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let folder = scratch.path();
    let text = |value: u64| key(value).to_vec();
    let number = |value: u64| (value as u32).wrapping_mul(2_654_435_761).to_string().into_bytes();
    let split = |line: &dyn Fn(u64) -> Vec<u8>| {
        for (name, lines) in [("in", LINES), ("in1", LINES / 2), ("in-2", LINES / 2)] {
            generate(&folder.join(name), lines, LINES, line);
        }
    };
    let top = |order: &str| {
        format!(
            "sort {order} in | uniq -c | sort -s -k1,1nr | head -10 | sed -E \"s/ *([0-9]+) (.*)/\\\\2\\\\t\\\\1/\""
        )
    };
    let intersect = "sort -u in1 > one; sort -u in-2 | comm -12 one -";
    println!("| job | peer | Skipstone | speed | peak MiB |\n|---|---|---|---|---|");
    if wanted("strings", true) {
        split(&text);
        race(folder, "unique in", "sort -u in");
        race(folder, "top in -k 10", &top(""));
        race(folder, "intersect in1 in-2", intersect);
    }
    if wanted("ints", true) {
        split(&number);
        race(folder, "unique in --at-most 1 --ints", "sort -n in | uniq -u");
        race(folder, "intersect in1 in-2 --ints", intersect);
    }
    if wanted("scaling", true) {
        println!("\n| `unique` on | seconds | peak MiB |\n|---|---|---|");
        let skewed = |value: u64| text(value * (value % 2));
        type Line<'a> = &'a dyn Fn(u64) -> Vec<u8>;
        let inputs: [(&str, u64, Line<'_>); 4] = [
            ("", 1, &text),
            ("", LINES / 10, &text),
            ("", LINES, &text),
            (", half of them one key", LINES, &skewed),
        ];
        for (note, lines, line) in inputs {
            generate(&folder.join("in"), lines, lines, line);
            let (seconds, peak) = run(folder, &format!("$skipstone keys unique in {OURS}"), "ours");
            println!("| {lines} lines{note} | {seconds:.2} | {peak:.0} |");
        }
    }
}
