//! `inspect`, `probe` and `advise`, on tables that the linked RocksDB wrote.

use std::fs;

use rocksdb::{DB, Options};
use serde_json::json;

use crate::{Shell, column, damage_filter, number, text};

/// Small tables, on several levels.
const TREE: &str = "--rocksdb write_buffer_size=64K;target_file_size_base=32K;max_bytes_for_level_base=128K;compression=kNoCompression";

fn load_tree(shell: &Shell, filter: &str) {
    let key = |index: u32| format!("{:08x}\n", index.wrapping_mul(2_654_435_761));
    shell.write("many.txt", (0..60_000).map(key).collect::<String>());
    shell.write("others.txt", (60_000..160_000).map(key).collect::<String>());
    shell.run(&format!("load db many.txt --filter {filter} {TREE}"));
}

#[test]
fn one_table_is_described_and_measured() {
    let shell = Shell::new();
    shell.run("load db stored.txt --filter bloom:10");
    let report = shell.json(&format!("inspect {}", shell.tables("db")[0].display()));
    let (table, filter) = (&report["tables"][0], &report["tables"][0]["filter"]);
    assert_eq!([&table["entries"], &table["level"]], [&json!(5000), &json!(null)]);
    let fields = ["kind", "source", "version", "keys", "bytes", "whole_keys", "checksum"]
        .map(|name| &filter[name]);
    assert_eq!(json!(fields), json!(["bloom", "table", 1, 5000, 6313, true, "ok"]));
    assert!(
        (0.4..0.55).contains(&number(&filter["share_of_bits_set"])) && filter["probes"].is_u64()
    );
    assert!(
        (0.7..1.4).contains(&(number(&filter["fp_rate"]) / number(&filter["advertised_fp_rate"])))
    );
}

#[test]
fn the_expected_waste_is_what_lookups_then_waste_and_nothing_changes() {
    for filter in ["bloom:6", "stock:6", "none"] {
        let shell = Shell::new();
        load_tree(&shell, filter);
        let before = shell.contents("db");
        let report = shell.json("inspect db");
        assert_eq!(column(&report["tables"], "/file").len(), shell.tables("db").len());
        let read = number(&shell.json("get db --keys others.txt")["data_blocks_read"]) / 100_000.0;
        let ratio = number(&report["wasted_reads_per_absent_key"]) / read;
        assert!((0.88..1.12).contains(&ratio), "{filter}: {ratio}");

        let (stored, absent) =
            (shell.json("probe db --keys many.txt"), shell.json("probe db --keys others.txt"));
        assert_eq!([&stored["probed"], &stored["maybe"]], [60_000; 2]);
        assert!(
            filter == "none" || (0.8..1.0).contains(&(number(&absent["maybe"]) / 100_000.0 / read))
        );
        shell.run("verify db --deep");
        shell.run("advise db");
        assert!(shell.run("inspect db").lines().count() < 20 && shell.contents("db") == before);
    }
}

#[test]
fn advice_predicts_what_a_setting_then_gives() {
    let shell = Shell::new();
    load_tree(&shell, "stock:2");
    let advice = shell.json("advise db --memory 45KiB");
    assert_eq!(
        column(&advice["options"], "/setting")[..4],
        [&json!(null), &json!("stock:6.1"), &json!("bloom:6.1"), &json!("compact:6.1")]
    );
    let predicted = &advice["options"][3];
    assert!((45_000.0..46_080.0).contains(&number(&predicted["filter_bytes"])));
    shell.run("backfill db --filter compact:6.1");
    let measured = shell.json("inspect db")["wasted_reads_per_absent_key"].clone();
    assert!(
        (0.8..1.2)
            .contains(&(number(&predicted["wasted_reads_per_absent_key"]) / number(&measured)))
    );
    assert!(shell.run("advise db --memory 1KiB").contains("+memory:1024"));
}

#[test]
fn findings_name_each_fault_and_one_bad_table_hides_no_other() {
    let shell = Shell::new();
    let prefixes = "stock:10 --rocksdb prefix_extractor=fixed:4;block_based_table_factory={whole_key_filtering=false}";
    for filter in [
        "bloom:10 --rocksdb disable_auto_compactions=true",
        "bloom:10",
        "none",
        "bloom:3",
        prefixes,
    ] {
        shell.run(&format!("load db stored.txt --filter {filter}"));
    }
    let tables = shell.tables("db");
    fs::write(&tables[0], "").unwrap();
    damage_filter(&tables[1]);
    let report = shell.damage_report("inspect db");
    let kinds =
        ["unreadable-table", "damaged-filter", "no-filter", "prefix-only-filter", "weak-filter"];
    assert_eq!(column(&report["findings"], "/kind"), kinds);
    assert_eq!(
        json!(column(&report["tables"], "/filter/whole_keys")),
        json!([null, true, null, true, false])
    );
    assert!(report["tables"][1]["filter"]["fp_rate"].is_null());

    let reply = shell.json("probe db key00002");
    assert_eq!(column(&reply["results"][0]["tables"], "/maybe"), [true; 5]);
    assert_eq!(
        column(&reply["results"][0]["tables"], "/reason").iter().filter(|it| it.is_null()).count(),
        1
    );
    assert_eq!(shell.json("probe db zebra")["maybe"], 0);
}

#[test]
fn a_live_database_with_its_own_comparator_is_read_as_far_as_it_can_be() {
    let (shell, mut options) = (Shell::new(), Options::default());
    options.create_if_missing(true);
    options.create_missing_column_families(true);
    skipstone_adapter::binding::saved_options::change(&mut options, "block_based_table_factory={filter_policy=bloomfilter:20;index_type=kTwoLevelIndexSearch;partition_filters=true;metadata_block_size=256}").unwrap();
    options.set_comparator("backwards", Box::new(|a, b| b.cmp(a)));
    let families = ["odd", "ranges", "dropped"].map(|name| (name, options.clone()));
    let db = &mut DB::open_cf_with_opts(&options, shell.path("db"), families).unwrap();
    for name in ["odd", "dropped", "ranges"] {
        let family = db.cf_handle(name).unwrap();
        for key in fs::read_to_string(shell.path("stored.txt"))
            .unwrap()
            .lines()
            .filter(|_| name != "ranges")
        {
            db.put_cf(&family, key, "").unwrap();
        }
        db.delete_range_cf(&family, "z", "y").unwrap();
        db.flush_cf(&family).unwrap();
    }
    db.drop_cf("dropped").unwrap();
    db.put("unflushed", "").unwrap();

    let report = shell.json("inspect db");
    assert_eq!(column(&report["column_families"], "/name"), ["default", "odd", "ranges"]);
    assert_eq!((column(&report["findings"], "").len(), column(&report["notes"], "").len()), (0, 2));
    assert_eq!(column(&shell.json("inspect db --cf ranges")["tables"], "/entries"), [1]);
    assert_eq!(shell.json("verify db --deep")["keys_probed"], 5000);
    assert_eq!(shell.json("probe db --keys stored.txt")["maybe"], 5000);
    let output = shell.exits(0, "probe db --keys absent.txt --json");
    assert!(
        number(&serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["maybe"])
            < 200.0
    );
    assert!(
        text(&output.stderr).contains("backwards")
            && text(&output.stderr).contains("in no table yet")
    );
}

#[test]
fn what_is_no_table_or_database_gets_one_line() {
    let shell = Shell::new();
    shell.run("load db stored.txt");
    let table = fs::read(&shell.tables("db")[0]).unwrap();
    fs::create_dir(shell.path("folder")).unwrap();
    shell.write("empty.sst", "");
    shell.write("cut.sst", &table[..table.len() - 10]);
    shell.write("tail.sst", &table[table.len() - 60..]);
    shell.write("db/CURRENT", "MANIFEST-999999\n");
    let cases = [
        ("empty.sst", "empty"),
        ("cut.sst", "truncated"),
        ("tail.sst", "truncated"),
        ("stored.txt", "not a block-based table"),
        ("missing", "No such file"),
        ("folder", "not a RocksDB database"),
        ("db", "MANIFEST-999999"),
    ];
    for (path, cause) in cases {
        for command in ["inspect {}", "verify {}", "probe {} key"] {
            shell.refuses(&command.replace("{}", path), &[path, cause]);
        }
    }
}

#[test]
fn damaged_properties_are_refused_before_rocksdb_parses_them() {
    let shell = Shell::new();
    shell.run("load db stored.txt");
    let mut table = fs::read(&shell.tables("db")[0]).unwrap();
    let first_key = b"rocksdb.block.based.table.";
    let entry = table.windows(first_key.len()).position(|bytes| bytes == first_key).unwrap() - 3;
    // The lengths of the key and the value add up to zero, in 32 bits.
    table[entry..][..7].copy_from_slice(&[0, 0xff, 0xff, 0xff, 0xff, 0x0f, 1]);
    shell.write("bad.sst", table);
    shell.refuses("inspect bad.sst", &["bad.sst", "metadata is malformed"]);
}

#[test]
fn every_command_has_completions_and_examples() {
    let shell = Shell::new();
    shell.write("completions.bash", shell.run("completions bash"));
    shell.tool("bash -n completions.bash");
    let help = shell.run("--help");
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next());
    let commands: Vec<_> = listed.filter(|name| *name != "help").collect();
    assert!(commands.len() >= 9);
    for command in commands {
        assert!(shell.run("completions fish").contains(command));
        assert!(shell.run(&format!("{command} --help")).contains("Examples:"), "{command}");
    }
}
