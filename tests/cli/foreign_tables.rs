//! Tables with RocksDB's own filters, from the linked library and from Debian's older tools.

use rocksdb::{DB, Options, SstFileWriter};

use crate::{Shell, column, number};

/// Checks all three reporting commands on `db`, which holds `stored.txt` in filters of this kind.
#[track_caller]
fn assert_understood(shell: &Shell, kind: &str, case: &str) {
    let report = shell.json("inspect db");
    assert_eq!(column(&report["tables"], "/filter/kind"), [kind], "{case}");
    let filter = &report["tables"][0]["filter"];
    let ratio = number(&filter["fp_rate"]) / number(&filter["advertised_fp_rate"]);
    assert!((0.6..1.5).contains(&ratio), "{case}: {filter}");
    assert_eq!(shell.json("verify db --deep")["keys_probed"], 5000, "{case}");
    assert_eq!(shell.json("probe db --keys stored.txt")["maybe"], 5000, "{case}");
    assert!(number(&shell.json("probe db --keys absent.txt")["maybe"]) < 150.0, "{case}");
}

fn stored_keys(shell: &Shell) -> Vec<String> {
    std::fs::read_to_string(shell.path("stored.txt")).unwrap().lines().map(String::from).collect()
}

fn options(table: &str, rest: &str) -> Options {
    let text = format!("create_if_missing=true;block_based_table_factory={{{table}}};{rest}");
    let mut options = Options::default();
    skipstone_adapter::binding::saved_options::change(&mut options, &text).unwrap();
    options
}

#[test]
fn every_format_version_checksum_and_compression_is_read() {
    let checksums = ["kNoChecksum", "kCRC32c", "kxxHash", "kxxHash64", "kXXH3"];
    // conda-forge builds RocksDB without bzip2.
    let compressions = [
        "kNoCompression",
        "kSnappyCompression",
        "kZlibCompression",
        "kLZ4Compression",
        "kLZ4HCCompression",
        "kZSTD",
    ];
    let newest = if cfg!(rocksdb_before_10_4) { 6 } else { 7 };
    for case in 0..4 * (newest - 1) {
        let (version, ribbon, partitions) = (2 + case / 4, case & 1 == 1, case & 2 == 2);
        let index = if partitions { "kTwoLevelIndexSearch" } else { "kBinarySearch" };
        let table = format!(
            "format_version={version};checksum={};filter_policy={}:10:{};index_type={index};partition_filters={partitions};metadata_block_size=2048",
            checksums[case % 5],
            if ribbon { "ribbonfilter" } else { "bloomfilter" },
            if ribbon { "-1" } else { "false" },
        );
        let (shell, options) =
            (Shell::new(), options(&table, &format!("compression={}", compressions[case % 6])));
        let db = DB::open(&options, shell.path("db")).unwrap();
        for (index, key) in stored_keys(&shell).iter().enumerate() {
            if index % 10 == 0 { db.delete(key) } else { db.put(key, "value") }.unwrap();
        }
        db.flush().unwrap();
        let kind = match (ribbon, version) {
            (true, _) => "rocksdb-ribbon",
            (false, ..5) => "rocksdb-legacy-bloom",
            (false, _) => "rocksdb-bloom",
        };
        assert_understood(&shell, kind, &table);
    }
}

#[test]
fn ingested_reversed_and_timestamped_tables_are_read() {
    let comparators = [
        "leveldb.BytewiseComparator",
        "rocksdb.ReverseBytewiseComparator",
        "leveldb.BytewiseComparator.u64ts",
    ];
    for comparator in comparators {
        let table =
            "filter_policy=bloomfilter:10;index_type=kTwoLevelIndexSearch;partition_filters=true";
        let (shell, options) = (
            Shell::new(),
            options(table, &format!("comparator={comparator};prefix_extractor=capped:7")),
        );
        let (mut writer, mut keys) = (SstFileWriter::create(&options), stored_keys(&shell));
        if comparator.contains("Reverse") {
            keys.reverse();
        }
        writer.open(shell.path("outside.sst")).unwrap();
        for key in keys {
            if comparator.ends_with("ts") {
                writer.put_with_ts(key, [1; 8], "")
            } else {
                writer.put(key, "")
            }
            .unwrap();
        }
        writer.finish().unwrap();
        DB::open(&options, shell.path("db"))
            .unwrap()
            .ingest_external_file(vec![shell.path("outside.sst")])
            .unwrap();
        assert_understood(&shell, "rocksdb-bloom", comparator);
        assert_eq!(shell.json("backfill db")["built"], 1);
        assert_understood(&shell, "compact", comparator);
    }
}

#[test]
fn debians_ldb_writes_tables_that_are_read() {
    let shell = Shell::new();
    let pairs: Vec<_> = stored_keys(&shell).iter().map(|key| format!("{key} value")).collect();
    shell.tool(&format!(
        "ldb --db=db --create_if_missing --bloom_bits=10 batchput {}",
        pairs.join(" ")
    ));
    shell.tool("ldb --db=db --bloom_bits=10 compact");
    assert_understood(&shell, "rocksdb-bloom", "ldb");
}

#[test]
fn a_table_whose_properties_an_ingest_rewrote_is_read() {
    let shell = Shell::new();
    let options = options("format_version=5;filter_policy=bloomfilter:10", "");
    let (mut writer, keys) = (SstFileWriter::create(&options), stored_keys(&shell));
    writer.open(shell.path("outside.sst")).unwrap();
    keys.iter().for_each(|key| writer.put(key, "value").unwrap());
    writer.finish().unwrap();
    // An overlap makes the ingest give the table a sequence number.
    shell.tool(&format!("ldb --db=db --create_if_missing put {} old", keys[0]));
    shell.tool("ldb --db=db ingest_extern_sst outside.sst --write_global_seqno=true");
    let ingested = shell.tables("db").pop().unwrap();
    let rewritten = std::fs::read(ingested).unwrap();
    let original = std::fs::read(shell.path("outside.sst")).unwrap();
    assert!(rewritten.len() == original.len() && rewritten != original);
    shell.write("rewritten.sst", rewritten);
    assert_eq!(shell.json("verify rewritten.sst --deep")["keys_probed"], 5000);
}

#[test]
fn debians_db_bench_writes_tables_that_are_read() {
    let cases = [
        ("rocksdb-bloom", "--partition_index_and_filters --compression_type=zstd"),
        (
            "rocksdb-ribbon",
            "--use_ribbon_filter --compression_type=lz4 --benchmarks=fillseq,deleterandom,compact",
        ),
        ("rocksdb-legacy-bloom", "--format_version=2 --prefix_size=7 --compression_type=zlib"),
    ];
    for (kind, flags) in cases {
        let shell = Shell::new();
        shell.tool(&format!(
            "db_bench --db=db --benchmarks=fillseq,deleterandom,flush --num=20000 --deletes=500 --bloom_bits=10 --write_buffer_size=1000000 {flags}"
        ));
        let report = shell.json("inspect db");
        assert!(
            column(&report["tables"], "/filter/kind").iter().all(|found| *found == kind),
            "{report}"
        );
        assert!(
            (0.005..0.05).contains(&number(&report["wasted_reads_per_absent_key"])),
            "{report}"
        );
        assert!(number(&shell.json("verify db --deep")["keys_probed"]) > 19_000.0);
    }
}

/// No release at hand still writes these, so a table is edited to look as the old ones did.
#[test]
fn block_based_filters_and_tables_with_no_identity_are_recognised() {
    let shell = Shell::new();
    let db = DB::open(
        &options("format_version=2;checksum=kNoChecksum;filter_policy=bloomfilter:10", ""),
        shell.path("db"),
    )
    .unwrap();
    stored_keys(&shell).iter().for_each(|key| db.put(key, "").unwrap());
    db.flush().unwrap();
    drop(db);
    let path = &shell.tables("db")[0];
    let mut table = std::fs::read(path).unwrap();
    let edits: [(&[u8], &[u8]); 2] = [
        (b"fullfilter.rocksdb.", b"filter.rocksdb.Old."),
        (b"session.identity", b"session.identitz"),
    ];
    for (old, new) in edits {
        let at = table.windows(old.len()).position(|window| window == old).unwrap();
        table[at..at + old.len()].copy_from_slice(new);
    }
    std::fs::write(path, table).unwrap();
    // The MANIFEST still names the table by the identity that it had.
    shell.damage_report("inspect db");
    DB::repair(&Options::default(), shell.path("db")).unwrap();

    let report = shell.json("inspect db");
    assert_eq!(report["tables"][0]["filter"]["kind"], "rocksdb-block-based");
    assert_eq!(column(&report["findings"], "/kind"), ["ignored-filter"]);
    assert_eq!(shell.json("probe db key00001")["maybe"], 1);
    let backfill = shell.json("backfill db");
    assert!(
        backfill["built"] == 0
            && backfill["failures"][0]["reason"].as_str().unwrap().contains("no lasting identity")
    );
}
