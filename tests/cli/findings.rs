//! Each finding is true: its case is built on RocksDB, its remedy is applied, and the gain is measured.

use std::fs;

use rocksdb::perf::{PerfContext, PerfMetric, PerfStatsLevel, set_perf_stats};
use rocksdb::{
    BlockBasedOptions, BottommostLevelCompaction, CompactOptions, DB, Options, SstFileWriter,
};
use serde_json::Value;
use skipstone::Db;

use crate::{Shell, column, damage_filter, number};

const KEYS: u32 = 20_000;
const BLOOM: &str = "block_based_table_factory={filter_policy=bloomfilter:10}";

fn key(index: u32) -> String {
    format!("key{index:07}")
}

/// A program that keeps a database in `db`: with Skipstone if it has a setting.
#[derive(Clone)]
struct Program<'a> {
    shell: &'a Shell,
    options: Vec<String>,
    setting: Option<&'static str>,
}

impl<'a> Program<'a> {
    fn stock(shell: &'a Shell, options: &[&str]) -> Self {
        Self { shell, options: options.iter().map(|it| it.to_string()).collect(), setting: None }
    }

    fn with_skipstone(self, setting: &'static str) -> Self {
        Self { setting: Some(setting), ..self }
    }

    fn options(&self) -> Options {
        let mut options = Options::default();
        options.create_if_missing(true);
        self.options.iter().for_each(|it| {
            skipstone_adapter::binding::saved_options::change(&mut options, it).unwrap()
        });
        options
    }

    fn run<T>(&self, work: impl FnOnce(&DB) -> T) -> T {
        let path = self.shell.path("db");
        match self.setting {
            Some(it) => work(&Db::open(&self.options(), path, &it.parse().unwrap()).unwrap()),
            None => work(&DB::open(&self.options(), path).unwrap()),
        }
    }

    fn loaded(self) -> Self {
        self.run(|db| {
            (0..KEYS).for_each(|index| db.put(key(2 * index), "value").unwrap());
            compact(db);
        });
        self
    }

    /// The sum of RocksDB's own counts, for each absent key.
    fn cost(&self, metrics: &[PerfMetric]) -> f64 {
        self.run(|db| {
            assert!(db.get(key(2)).unwrap().is_some());
            cost_of(metrics, |index| assert_eq!(db.get(key(2 * index + 1)).unwrap(), None))
        })
    }

    fn wasted_reads(&self) -> f64 {
        self.cost(BLOCKS)
    }

    /// Does what the one finding says, after which there must be none.
    #[track_caller]
    fn mend(&mut self, id: &str) {
        let findings = self.findings();
        assert_eq!(column(&findings, "/id"), [id]);
        let (fix, remedy) = (&findings[0]["fix"], findings[0]["remedy"].as_str().unwrap());
        let step = |name: &str| fix[name].as_str().inspect(|it| assert!(remedy.contains(it)));
        self.options.extend(step("rocksdb_options").map(str::to_owned));
        if let Some(command) = step("command") {
            self.shell.run(&command.replace("skipstone ", "").replace("DB", "db"));
        }
        self.run(|db| {
            if fix["compact"] == true {
                compact(db);
            }
            db.wait_for_compact(&Default::default()).unwrap();
        });
        assert_eq!(self.findings(), Value::Array(Vec::new()));
    }

    fn findings(&self) -> Value {
        let output = self.shell.command("inspect db --json").output().unwrap();
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["findings"].take()
    }

    /// The report must also have foretold the waste.
    #[track_caller]
    fn gains_by_mending(mut self, id: &str) {
        let before = self.wasted_reads();
        let output = self.shell.command("inspect db --json").output().unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        let foretold = number(&report["wasted_reads_per_absent_key"]);
        assert!((0.8..1.25).contains(&(foretold / before)), "{foretold}, {before}");
        self.mend(id);
        let after = self.wasted_reads();
        assert!(after < 0.02 && after * 10.0 < before, "{before}, then {after}");
    }
}

const BLOCKS: &[PerfMetric] = &[PerfMetric::BlockReadCount, PerfMetric::BlockCacheHitCount];

fn cost_of(metrics: &[PerfMetric], read: impl FnMut(u32)) -> f64 {
    set_perf_stats(PerfStatsLevel::EnableCount);
    let mut context = PerfContext::default();
    context.reset();
    (0..KEYS).for_each(read);
    metrics.iter().map(|&it| context.metric(it)).sum::<u64>() as f64 / f64::from(KEYS)
}

fn compact(db: &DB) {
    let mut options = CompactOptions::default();
    options.set_bottommost_level_compaction(BottommostLevelCompaction::Force);
    db.compact_range_opt::<&str, &str>(None, None, &options);
}

#[test]
fn options_that_leave_filters_out_or_weak() {
    let prefixes = "prefix_extractor=fixed:3;block_based_table_factory={whole_key_filtering=false}";
    for (id, options) in [
        ("no-filter-policy", &[][..]),
        ("optimize-filters-for-hits", &[BLOOM, "optimize_filters_for_hits=true"]),
        ("prefix-only-filter", &[BLOOM, prefixes]),
        ("weak-filter", &["block_based_table_factory={filter_policy=bloomfilter:3}"]),
    ] {
        Program::stock(&Shell::new(), options).loaded().gains_by_mending(id);
    }
}

#[test]
fn the_same_options_with_skipstone() {
    let prefixes = "prefix_extractor=fixed:3;block_based_table_factory={whole_key_filtering=false}";
    for (id, option) in [
        ("optimize-filters-for-hits", "optimize_filters_for_hits=true"),
        ("prefix-only-filter", prefixes),
    ] {
        let shell = Shell::new();
        let program = Program::stock(&shell, &[BLOOM, option]).loaded();
        program.with_skipstone("bloom:10").gains_by_mending(id);
    }
}

#[test]
fn a_reader_that_differs_from_the_writer() {
    let cases = [
        ("no-filter", (&[][..], None), (&[BLOOM][..], None)),
        ("no-filter", (&[], None), (&[], Some("bloom:10"))),
        ("filter-policy-removed", (&[BLOOM], None), (&[], None)),
        ("skipstone-not-running", (&[], Some("bloom:10")), (&[BLOOM], None)),
        ("skipstone-not-running", (&[], Some("bloom:10")), (&[], None)),
        ("weak-filter", (&[], Some("bloom:3")), (&[], Some("bloom:10"))),
    ];
    for (id, writer, reader) in cases {
        let shell = Shell::new();
        let program = |(options, setting)| Program { setting, ..Program::stock(&shell, options) };
        program(writer).loaded();
        program(reader).gains_by_mending(id);
    }
}

#[test]
fn sidecars_count_only_for_a_database_that_runs_skipstone() {
    let shell = Shell::new();
    let stock = Program::stock(&shell, &[BLOOM]);
    Program::stock(&shell, &[]).loaded();
    shell.run("backfill db");
    assert!(stock.wasted_reads() > 0.99);
    let report = shell.json("inspect db");
    assert_eq!(column(&report["findings"], "/id"), ["skipstone-not-running"]);
    assert!(number(&report["wasted_reads_per_absent_key"]) > 0.99);
    assert!(number(&report["wasted_reads_with_skipstone"]) < 0.02);
    assert!(shell.run("inspect db").contains("Run with Skipstone, the same files would waste"));

    assert!(stock.with_skipstone("bloom:10").wasted_reads() < 0.02);
    assert!(number(&shell.json("inspect db --check")["wasted_reads_per_absent_key"]) < 0.02);
}

#[test]
fn a_table_ingested_with_no_filter() {
    for setting in [None, Some("bloom:10")] {
        let (shell, plain) = (Shell::new(), Options::default());
        let mut writer = SstFileWriter::create(&plain);
        writer.open(shell.path("outside.sst")).unwrap();
        (0..KEYS).for_each(|index| writer.put(key(2 * index), "value").unwrap());
        writer.finish().unwrap();
        let program = Program { setting, ..Program::stock(&shell, &[BLOOM]) };
        program.run(|db| db.ingest_external_file(vec![shell.path("outside.sst")]).unwrap());
        program.gains_by_mending("ingested-without-filter");
    }
}

#[test]
fn a_damaged_filter_and_a_damaged_or_stale_sidecar() {
    let shell = Shell::new();
    let mut program = Program::stock(&shell, &[]).with_skipstone("bloom:10").loaded();
    damage_filter(&shell.tables("db")[0]);
    assert!(program.wasted_reads() > 0.99);
    shell.run("backfill db");
    assert!(program.wasted_reads() < 0.02);

    let shell = Shell::new();
    Program::stock(&shell, &[]).loaded();
    program.shell = &shell;
    program.clone().gains_by_mending("no-filter");
    let sidecar = fs::read_dir(shell.path("db/skipstone")).unwrap().next().unwrap().unwrap().path();
    damage_filter(&sidecar);
    assert!(program.wasted_reads() > 0.99);
    assert_eq!(column(&program.findings(), "/id"), ["no-filter", "ignored-sidecar"]);
    assert_eq!(column(&program.findings(), "/fix/command"), ["skipstone backfill DB"; 2]);
    shell.run("backfill db");
    assert!(program.wasted_reads() < 0.02);

    Program::stock(&shell, &[BLOOM]).run(compact);
    assert!(sidecar.exists());
    Program::stock(&shell, &[BLOOM]).mend("stale-sidecar");
    assert!(!sidecar.exists());
}

#[test]
fn filters_that_thrash_the_block_cache() {
    let cached = "block_based_table_factory={cache_index_and_filter_blocks=true;block_cache=16K}";
    let parts =
        "block_based_table_factory={index_type=kTwoLevelIndexSearch;partition_filters=true}";
    for options in [&[BLOOM, cached][..], &[BLOOM, cached, parts]] {
        let shell = Shell::new();
        let mut program = Program::stock(&shell, options).loaded();
        let bytes_read = |program: &Program| {
            let absent = |index: u32| key(2 * (index.wrapping_mul(2_654_435_761) % KEYS) + 1);
            program.run(|db| cost_of(&[PerfMetric::BlockReadByte], |it| drop(db.get(absent(it)))))
        };
        let before = bytes_read(&program);
        program.mend("filters-thrash-block-cache");
        assert!(bytes_read(&program) * 20.0 < before);
    }
}

#[test]
fn a_legacy_filter() {
    let shell = Shell::new();
    let old = "block_based_table_factory={filter_policy=bloomfilter:30;format_version=4}";
    let mut program = Program::stock(&shell, &[old]).loaded();
    let rate = || number(&shell.json("inspect db")["wasted_reads_per_absent_key"]);
    let before = rate();
    program.mend("legacy-filter");
    assert!(rate() * 2.0 < before, "{before}, then {}", rate());
}

#[test]
fn a_crowded_level_0() {
    let shell = Shell::new();
    let mut program = Program::stock(&shell, &[BLOOM, "disable_auto_compactions=true"]);
    program.run(|db| {
        for first in 0..12 {
            (first..KEYS).step_by(12).for_each(|index| db.put(key(2 * index), "value").unwrap());
            db.flush().unwrap();
        }
    });
    let before = program.wasted_reads();
    program.mend("many-level-0-tables");
    assert!(program.wasted_reads() * 6.0 < before);
}

#[test]
fn a_table_that_lacks_its_range_filter() {
    let shell = Shell::new();
    let mut program = Program::stock(&shell, &[]).with_skipstone("bloom:10").loaded();
    program.setting = Some("bloom:10+ranges:16");
    program.run(|db| db.put("other", "").and_then(|()| db.flush()).unwrap());
    let scans = |program: &Program| {
        program.run(|db| {
            cost_of(BLOCKS, |index| {
                let mut options = rocksdb::ReadOptions::default();
                options.set_iterate_range(rocksdb::PrefixRange(key(2 * index + 1)));
                assert_eq!(db.iterator_opt(rocksdb::IteratorMode::Start, options).count(), 0);
            })
        })
    };
    let before = scans(&program);
    program.mend("no-range-filter");
    assert!(scans(&program) * 10.0 < before);
}

#[test]
fn healthy_databases_get_no_finding() {
    let crates: [fn(&mut BlockBasedOptions); 3] = [
        |table| table.set_bloom_filter(10.0, false),
        |table| table.set_ribbon_filter(10.0),
        |table| table.set_hybrid_ribbon_filter(10.0, 1),
    ];
    for filter in crates {
        let (shell, mut table) = (Shell::new(), BlockBasedOptions::default());
        let mut options = Program::stock(&shell, &[]).options();
        filter(&mut table);
        options.set_block_based_table_factory(&table);
        let db = DB::open(&options, shell.path("db")).unwrap();
        (0..KEYS).for_each(|index| db.put(key(index), "").unwrap());
        db.flush().unwrap();
        shell.run("inspect db --check");
    }
    for setting in ["bloom:10", "auto:10", "compact:8+stock", "stock:10", "bloom:10+ranges:16"] {
        let shell = Shell::new();
        Program::stock(&shell, &[]).with_skipstone(setting).loaded();
        shell.run("inspect db --check");
    }
    let shell = Shell::new();
    shell.tool("db_bench --db=bench --benchmarks=fillrandom,flush --num=20000 --bloom_bits=10");
    shell.tool("ldb --db=ldb --create_if_missing --bloom_bits=10 put key value");
    shell.tool("ldb --db=ldb --bloom_bits=10 compact");
    assert_eq!(
        column(&shell.json("inspect . --check")["databases"], "/tables/0/filter/whole_keys"),
        [true; 2]
    );
}

#[test]
fn the_advice_for_stock_gives_what_it_foretells_in_the_same_memory() {
    let shell = Shell::new();
    let mut program =
        Program::stock(&shell, &["block_based_table_factory={filter_policy=bloomfilter:6}"])
            .loaded();
    let (before, advice) = (program.wasted_reads(), shell.json("advise db"));
    let stock = &advice["column_families"][0]["stock"];
    program.options.push(stock["setting"].as_str().unwrap().to_owned());
    program.run(compact);
    let (after, bytes) =
        (program.wasted_reads(), number(&shell.json("inspect db")["filter_bytes"]));
    let foretold = number(&stock["wasted_reads_per_absent_key"]);
    assert!(
        after * 2.0 < before && (0.75..1.3).contains(&(after / foretold)),
        "{after}, {foretold}"
    );
    assert!((0.9..1.1).contains(&(bytes / number(&stock["filter_bytes"]))));

    shell.write("beyond.txt", "key0000001\nzebra\nzoo\nzulu\n");
    let wasted = |advice: &Value| number(&advice["options"][0]["wasted_reads_per_absent_key"]);
    let share =
        wasted(&shell.json("advise db --absent beyond.txt")) / wasted(&shell.json("advise db"));
    assert!((0.24..0.26).contains(&share), "{share}");
}
