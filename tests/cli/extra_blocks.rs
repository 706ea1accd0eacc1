//! The filters that `+stock` and `+ranges` put inside a table, in each command.

use serde_json::json;
use skipstone_core::format::extra_blocks::{ExtraBlock, ExtraBlocks, PROPERTY_LEN};

use crate::*;

/// One table, with RocksDB's filter and both of ours. RocksDB's checksums are off, so that it can be changed.
fn loaded() -> Shell {
    let shell = Shell::new();
    let table = "block_based_table_factory={filter_policy=bloomfilter:6;checksum=kNoChecksum}";
    shell.run(&format!("load db stored.txt --filter auto:10+stock+ranges:16 --rocksdb {table}"));
    shell
}

/// Gives `change` the table's bytes, the offset of its property, and the blocks that this lists.
fn change_table(shell: &Shell, change: impl FnOnce(&mut [u8], usize, ExtraBlocks)) {
    let file = &shell.tables("db")[0];
    let mut table = fs::read(file).unwrap();
    let decoded = table.windows(PROPERTY_LEN).map(ExtraBlocks::decode);
    let (at, blocks) = decoded.enumerate().find_map(|(at, it)| Some((at, it.ok()?))).unwrap();
    change(&mut table, at, blocks);
    fs::write(file, table).unwrap();
}

/// How many absent keys pass as keys, and how many as prefixes. Every stored key must pass as both.
fn passing(shell: &Shell) -> [f64; 2] {
    ["probe db", "probe db --prefix"].map(|probe| {
        assert_eq!(shell.json(&format!("{probe} --keys stored.txt"))["maybe"], 5000);
        number(&shell.json(&format!("{probe} --keys absent.txt"))["maybe"])
    })
}

#[test]
fn each_command_sees_all_three_filters() {
    let shell = loaded();
    let report = shell.json("inspect db");
    let table = &report["tables"][0];
    assert!(table["filter"]["kind"] == "compact" && table["filter"]["source"] == "table");
    assert!(
        table["own_filter"]["kind"] == "rocksdb-bloom" && table["range_filter"]["keys"] == 5000
    );
    assert_eq!(report["findings"], json!([]));
    let lone = shell.json(&format!("inspect {}", shell.tables("db")[0].display()));
    assert_eq!(lone["tables"][0]["filter"]["kind"], "compact");
    assert_eq!(shell.json("verify db --deep")["blocks_checked"], 3);
    assert!(passing(&shell).iter().all(|&passed| passed < 50.0));
    assert!(number(&shell.json("advise db")["options"][0]["wasted_reads_per_absent_key"]) < 0.01);
    assert_eq!(shell.json("backfill db --filter auto:10+stock+ranges:16")["built"], 0);
    assert!(!shell.path("db/skipstone").exists());
}

#[test]
fn damage_is_seen_by_each_command_and_mended_by_the_findings_own() {
    type Harm = fn(&mut [u8], usize, ExtraBlocks);
    let harms: [(Harm, [bool; 2]); 4] = [
        (|table, _, blocks| table[blocks.keys.unwrap().offset as usize] ^= 1, [true, false]),
        (|table, _, blocks| table[blocks.ranges.unwrap().offset as usize] ^= 1, [false, true]),
        (
            |table, at, mut blocks| {
                blocks.keys.as_mut().unwrap().len /= 2;
                blocks.ranges.as_mut().unwrap().offset += 1;
                table[at..at + PROPERTY_LEN].copy_from_slice(&blocks.encode());
            },
            [true, true],
        ),
        (|table, at, _| table[at] ^= 1, [true, true]),
    ];
    for (case, (harm, lost)) in harms.into_iter().enumerate() {
        println!("case {case}");
        let shell = loaded();
        change_table(&shell, harm);
        assert_eq!(passing(&shell).map(|passed| passed > 100.0), lost);
        for (probe, lost) in ["probe db", "probe db --prefix"].into_iter().zip(lost) {
            let warnings = shell.json(&format!("{probe} key00001"))["warnings"].to_string();
            assert_eq!(warnings.contains("an extra block of"), lost, "{warnings}");
        }
        for verify in ["verify db", "verify db --deep"] {
            let problems = shell.damage_report(verify)["problems"].to_string();
            let named =
                ["its extra block of keys", "its range filter"].map(|it| problems.contains(it));
            assert_eq!(named, lost, "{problems}");
        }
        assert!(text(&shell.exits(0, "advise db").stderr).contains("damaged"));

        let report = shell.damage_report("inspect db");
        assert!(report["tables"][0]["extra_block_problem"].is_string());
        let mut findings = report["findings"].as_array().unwrap().iter();
        let finding = findings.find(|it| it["id"] == "ignored-extra-block").unwrap();
        let command = finding["fix"]["command"].as_str().unwrap();
        shell.run(&command.replace("skipstone ", "").replace("DB", "db"));
        assert_eq!(shell.json("inspect db")["findings"], json!([]));
        assert!(passing(&shell)[0] < 50.0);
        shell.run("backfill db --filter auto:10+stock+ranges:16");
        assert!(passing(&shell).iter().all(|&passed| passed < 50.0));
    }
}

#[test]
fn verify_deep_finds_a_sound_block_that_lacks_keys() {
    let config = skipstone::Config::default();
    let mut keys = skipstone::FilterBuilder::new(&config);
    keys.add("another key");
    let (keys, ranges) = (keys.finish(), skipstone::RangeFilterBuilder::new(&config).finish());
    for (is_keys, forged) in [(true, keys.as_bytes()), (false, ranges.unwrap().as_bytes())] {
        let shell = loaded();
        change_table(&shell, |table, at, mut blocks| {
            let block = if is_keys { &mut blocks.keys } else { &mut blocks.ranges };
            let ExtraBlock { offset, len, .. } = block.unwrap();
            *block = Some(ExtraBlock::of(forged, offset));
            // With checksums off, RocksDB's five bytes after a block depend only on its offset.
            let stored = &mut table[offset as usize..];
            stored.copy_within(len as usize..len as usize + 5, forged.len());
            stored[..forged.len()].copy_from_slice(forged);
            table[at..at + PROPERTY_LEN].copy_from_slice(&blocks.encode());
        });
        shell.run("verify db");
        let problems = shell.damage_report("verify db --deep")["problems"].to_string();
        assert!(problems.contains("stored keys"), "{problems}");
    }
}

#[test]
fn inspect_counts_the_tables_that_stock_rocksdb_would_have_no_filter_for() {
    let shell = loaded();
    assert_eq!(shell.json("inspect db")["notes"], json!([]));
    shell.run("load db absent.txt --filter auto:10");
    let notes = shell.json("inspect db")["notes"].to_string();
    assert!(notes.contains("1 of 2 tables have a filter that only Skipstone can use"), "{notes}");

    // With no filter policy, stock RocksDB would use no filter anyway.
    shell.run("load other stored.txt --filter auto:10");
    assert_eq!(shell.json("inspect other")["notes"], json!([]));
}
