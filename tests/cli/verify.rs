//! `verify`.

use std::fs;

use crate::{Shell, column, damage_filter};

const UNCHECKED: &str =
    "--filter bloom:10 --rocksdb block_based_table_factory={checksum=kNoChecksum}";

#[test]
fn every_damaged_partition_of_every_table_is_reported() {
    let shell = Shell::new();
    let partitions = "block_based_table_factory={index_type=kTwoLevelIndexSearch;partition_filters=true;metadata_block_size=512}";
    (0..3).for_each(|_| _ = shell.run(&format!("load db stored.txt --rocksdb {partitions}")));
    assert_eq!(shell.json("verify db --deep")["keys_probed"], 15_000);
    let tables = shell.tables("db");
    damage_filter(&tables[0]);
    let mut bytes = fs::read(&tables[2]).unwrap();
    let signatures: Vec<_> =
        (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"\0SKIP")).collect();
    signatures[1..3].iter().for_each(|at| bytes[at - 50] ^= 1);
    fs::write(&tables[2], bytes).unwrap();

    let report = shell.damage_report("verify db");
    let files =
        [0, 2, 2].map(|table| format!("db/{}", tables[table].file_name().unwrap().display()));
    assert_eq!(column(&report["problems"], "/file"), files.each_ref().map(String::as_str));
    assert!(report["problems"][2]["message"].as_str().unwrap().starts_with("partition 3 of"));
}

#[test]
fn a_flipped_bit_anywhere_in_a_block_is_damage_even_with_rocksdbs_checksums_off() {
    let shell = Shell::new();
    shell.write("one.txt", "key");
    shell.run(&format!("load db one.txt {UNCHECKED}"));
    let table = fs::read(&shell.tables("db")[0]).unwrap();
    let end = table.windows(5).position(|window| window == b"\0SKIP").unwrap() + 5;
    for bit in ((end - 105) * 8..(end - 5) * 8).step_by(29).chain((end - 5) * 8..end * 8) {
        let mut damaged = table.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        shell.write("table.sst", damaged);
        shell.exits(1, "verify table.sst");
    }
}

#[test]
fn only_a_deep_check_sees_a_well_formed_filter_that_has_lost_keys() {
    let shell = Shell::new();
    shell.run(&format!("load db stored.txt {UNCHECKED}"));
    let path = &shell.tables("db")[0];
    let mut table = fs::read(path).unwrap();
    let checksum_at = table.windows(5).position(|window| window == b"\0SKIP").unwrap() - 4;
    let start = checksum_at + 9 - 6313;
    table[start..start + 64].fill(0);
    let checksum = crc32fast::hash(&table[start..checksum_at]);
    table[checksum_at..][..4].copy_from_slice(&checksum.to_le_bytes());
    fs::write(path, table).unwrap();
    shell.run("verify db");
    assert!(
        shell.damage_report("verify db --deep")["problems"][0]["message"]
            .as_str()
            .unwrap()
            .contains("rules out")
    );
}

#[test]
fn a_deep_check_reports_a_bad_data_block_that_inspect_never_reads() {
    let shell = Shell::new();
    shell.run("load db stored.txt");
    let path = &shell.tables("db")[0];
    let mut table = fs::read(path).unwrap();
    table[..10_000].fill(0);
    fs::write(path, table).unwrap();
    shell.run("inspect db");
    shell.run("verify db");
    assert_eq!(column(&shell.damage_report("verify db --deep")["problems"], "/file").len(), 1);

    fs::remove_file(path).unwrap();
    assert!(
        shell.damage_report("verify db")["problems"][0]["message"]
            .as_str()
            .unwrap()
            .contains("No such file")
    );
}

#[test]
fn a_manifest_that_is_cut_short_beside_a_table_is_damage() {
    let shell = Shell::new();
    shell.run("load db stored.txt");
    assert_eq!(shell.json("verify db")["notes"], serde_json::json!([]));
    let current = fs::read_to_string(shell.path("db/CURRENT")).unwrap();
    let name = format!("db/{}", current.trim());
    let whole = fs::read(shell.path(&name)).unwrap();
    shell.write(&name, &whole[..whole.len() - 20]);

    let report = shell.damage_report("verify db");
    assert!(report["problems"][0]["message"].as_str().unwrap().contains("ends inside a record"));
    assert!(report["notes"][0]["file"].as_str().unwrap().ends_with(".sst"));
    assert_eq!(shell.damage_report("inspect db")["findings"][0]["kind"], "torn-manifest");
    assert!(crate::text(&shell.exits(0, "probe db key00000").stderr).contains("MANIFEST"));

    // A crash can tear a record that took no table with it.
    shell.write(&name, [&whole, &whole[..10]].concat());
    assert!(shell.json("verify db")["notes"][0]["message"].as_str().unwrap().contains("record"));
}

#[test]
fn a_table_that_the_manifest_does_not_name_is_damage_and_rules_nothing_out() {
    let shell = Shell::new();
    shell.run("load db stored.txt");
    shell.run("load other absent.txt");
    fs::copy(&shell.tables("other")[0], &shell.tables("db")[0]).unwrap();
    let report = shell.damage_report("verify db");
    assert!(report["problems"][0]["message"].as_str().unwrap().contains("MANIFEST names"));
    assert_eq!(shell.json("probe db --keys stored.txt")["maybe"], 5000);
}
