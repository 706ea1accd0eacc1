//! Guava's format, against Debian's Guava.

use std::fs;

use crate::{Shell, number};

fn java(shell: &Shell, jobs: &str) -> Vec<f64> {
    shell.write("Guava.java", include_str!("Guava.java"));
    let counts = shell.tool(&format!("java -cp /usr/share/java/guava.jar Guava.java {jobs}"));
    counts.lines().map(|count| count.parse().unwrap()).collect()
}

fn lines(keys: impl Iterator<Item: ToString>) -> String {
    keys.map(|key| key.to_string() + "\n").collect()
}

#[test]
fn we_write_guavas_bytes_and_each_reads_the_others() {
    let shell = Shell::new();
    shell.write("words", lines((0..3000).map(|index| "é".repeat(index % 40) + &index.to_string())));
    shell.write("ints", lines(0..100_000));
    shell.write("longs", lines((-5..2).map(|step| step * (i64::MAX / 5))));
    shell.write("others", lines(-1_000_000..0));
    let cases = [
        ("string", "words", "3"),
        ("bytes", "words", "0.0000001"),
        ("int", "ints", "0.1"),
        ("long", "longs", "0.07"),
    ];
    let mut jobs = String::new();
    for (funnel, keys, percent) in cases {
        shell.run(&format!(
            "build {keys} -o {funnel}.ours --guava --funnel {funnel} --filter bloom:{percent}%"
        ));
        jobs += &format!(
            "write {funnel} {keys} {percent}e-2 {funnel}.java count {funnel} others {funnel}.ours - "
        );
    }
    let passed_in_java = java(&shell, &jobs);
    for ((funnel, keys, _), passed) in cases.into_iter().zip(&passed_in_java) {
        let [ours, theirs] = ["ours", "java"]
            .map(|maker| fs::read(shell.path(&format!("{funnel}.{maker}"))).unwrap());
        assert!(ours == theirs, "{funnel}");
        let probe = |keys: &str| {
            shell.json(&format!("probe {funnel}.java --guava --funnel {funnel} --keys {keys}"))
        };
        assert_eq!(
            (number(&probe("others")["maybe"]), &probe(keys)["maybe"]),
            (*passed, &probe(keys)["probed"])
        );
    }

    // The textbook experiment: 100,000 integers at a rate of 0.001.
    println!("{} of a million absent integers passed", passed_in_java[2]);
    assert!((900.0..1100.0).contains(&passed_in_java[2]));
    let filter = &shell.json("inspect int.java --guava")["tables"][0]["filter"];
    assert!(
        filter["kind"] == "guava"
            && filter["probes"] == 10
            && (99_000.0..101_000.0).contains(&number(&filter["keys"]))
    );
}

#[test]
fn filters_with_guavas_older_strategy_are_read() {
    let shell = Shell::new();
    shell.write("empty", [&[0, 7, 0, 0, 4, 0][..], &[0; 8192]].concat());
    let passed = java(&shell, "add string stored.txt empty old count string absent.txt old -");
    assert_eq!(shell.json("probe old --guava --keys stored.txt")["maybe"], 5000);
    assert_eq!(number(&shell.json("probe old --guava --keys absent.txt")["maybe"]), passed[0]);
}

#[test]
fn a_file_that_declares_more_than_it_holds_is_refused() {
    let shell = Shell::new();
    shell.write("huge", [1, 7, 0x7f, 0xff, 0xff, 0xff]);
    shell.write("negative", [1, 7, 0xff, 0xff, 0xff, 0xff, 0, 0]);
    shell.refuses("inspect huge --guava", &["huge", "declares 17179869182 bytes, and holds 6"]);
    shell.refuses("probe negative --guava key", &["negative", "declares"]);
    shell.refuses("inspect stored.txt --guava", &["not a Guava filter"]);
    shell.refuses(
        "build stored.txt -o out --guava --funnel int",
        &["stored.txt", "line 1", "Java int"],
    );
    shell.run("build stored.txt -o out --guava");
    shell.refuses("probe out --guava --funnel long --keys stored.txt", &["stored.txt", "line 1"]);
    shell.refuses("build stored.txt -o out --guava --filter compact:9", &["only Bloom"]);
}
