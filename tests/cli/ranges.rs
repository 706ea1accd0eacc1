//! Range filters in each command.

use std::fs;

use skipstone::{Config, RangeFilterBuilder};

use crate::*;

fn range_file(shell: &Shell) -> PathBuf {
    let mut files = fs::read_dir(shell.path("db/skipstone")).unwrap().map(|it| it.unwrap().path());
    files.find(|file| file.extension().unwrap() == "ranges").unwrap()
}

#[test]
fn backfill_builds_them_and_inspect_advise_and_probe_show_them() {
    let shell = Shell::new();
    shell.run("load db stored.txt");
    assert_eq!(shell.json("probe db --prefix --keys absent.txt")["maybe"], 4999);
    let predicted = number(&shell.json("advise db")["ranges"]["filter_bytes"]);
    assert_eq!(shell.json("backfill db --filter auto:10+ranges:16")["built"], 1);
    let report = shell.json("inspect db");
    assert!((predicted / 2.0..predicted * 1.02).contains(&number(&report["range_filter_bytes"])));
    assert!(
        report["tables"][0]["range_filter"]["keys"] == 5000
            && report["findings"] == serde_json::json!([])
    );
    assert!(shell.run("inspect db").contains("Range filters take"));
    assert!(shell.run(&format!("inspect {}", range_file(&shell).display())).contains("ranges"));

    assert_eq!(shell.json("probe db --prefix --keys stored.txt")["maybe"], 5000);
    assert!(number(&shell.json("probe db --prefix --keys absent.txt")["maybe"]) < 50.0);
    assert_eq!(shell.json("probe db --prefix k key0 key1 kez")["maybe"], 2);
    assert_eq!(shell.json("probe db --until key00004 a key00002 key00003")["maybe"], 2);

    shell.run("load db absent.txt --rocksdb disable_auto_compactions=true");
    assert_eq!(column(&shell.json("inspect db")["findings"], "/kind"), ["no-range-filter"]);
}

#[test]
fn verify_finds_a_damaged_one_and_one_that_lacks_keys() {
    let shell = Shell::new();
    shell.run("load db stored.txt");
    shell.run("backfill db --filter auto:10+ranges:16");
    assert_eq!(shell.json("verify db --deep")["blocks_checked"], 2);
    let (file, empty) = (range_file(&shell), RangeFilterBuilder::new(&Config::default()));
    let (bytes, empty) = (fs::read(&file).unwrap(), empty.finish().unwrap());
    damage_filter(&file);
    assert!(shell.damage_report("verify db")["problems"].to_string().contains("checksum"));

    let (empty, mut record) = (empty.as_bytes(), bytes[bytes.len() - 50..].to_vec());
    record[36..40].copy_from_slice(&empty[empty.len() - 9..][..4]);
    let checksum = crc32fast::hash(&record[..41]);
    record[41..45].copy_from_slice(&checksum.to_le_bytes());
    fs::write(&file, [empty, &record].concat()).unwrap();
    shell.run("verify db");
    assert!(
        shell.damage_report("verify db --deep")["problems"]
            .to_string()
            .contains("5000 stored keys")
    );
}
