//! Tables that old releases of RocksDB wrote. `tests/old-releases/generate.cc` has the cases.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use rocksdb::statistics::Ticker;
use rocksdb::{
    ColumnFamilyDescriptor, DB, Direction, IteratorMode, Options, ReadOptions, SliceTransform,
};
use serde_json::Value;
use skipstone::{Backfill, Db, install};
use tempfile::TempDir;

use crate::fixture::*;

const RELEASES: [&str; 8] =
    ["5.11.3", "5.17.2", "5.18.3", "6.8.1", "6.13.3", "6.29.5", "7.8.3", "8.5.3"];
const ROWS: u32 = 80;
const PREFIX_LEN: usize = 8;
/// No limit, and the least that RocksDB allows.
const OPEN_FILES: [i32; 2] = [-1, 20];

/// What each question was answered, by column family and question.
type Answers = BTreeMap<(String, String), Vec<String>>;

fn row(index: u32) -> String {
    format!("user{}", 1000 + index)
}

/// Keys that no table holds, though most tables' ranges cover them.
fn absent_keys() -> impl Iterator<Item = String> {
    (1..ROWS).step_by(2).flat_map(|index| ["/a", "/b", "/c"].map(|column| row(index) + column))
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.to_vec()).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// Whether every table of the family that has keys has a usable filter of them.
fn filters_whole_keys(family: &str) -> bool {
    (family.ends_with("bloom") || family.contains("partitioned") || family == "prefixes")
        && !family.ends_with("alone")
}

/// A copy of one release's database.
struct Old {
    release: &'static str,
    folder: TempDir,
    families: Vec<String>,
}

impl Old {
    fn copy(release: &'static str) -> Self {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/old-releases").join(release);
        let folder = folder();
        for entry in fs::read_dir(source).unwrap().map(Result::unwrap) {
            fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
        }
        let families = DB::list_cf(&options(), &folder).unwrap();
        Self { release, folder, families }
    }

    fn is_before(&self, major: u32, minor: u32) -> bool {
        let mut numbers = self.release.split('.').map(|number| number.parse::<u32>().unwrap());
        (numbers.next().unwrap(), numbers.next().unwrap()) < (major, minor)
    }

    fn descriptors<D>(&self, base: &Options, new: fn(String, Options) -> D) -> Vec<D> {
        let describe = |family: &String| {
            let mut options = base.clone();
            if family.contains("prefixes") {
                options.set_prefix_extractor(SliceTransform::create_fixed_prefix(PREFIX_LEN));
            }
            new(family.clone(), options)
        };
        self.families.iter().map(describe).collect()
    }

    fn open_plain(&self, options: &Options) -> DB {
        let families = self.descriptors(options, ColumnFamilyDescriptor::new);
        DB::open_cf_descriptors(options, &self.folder, families).unwrap()
    }

    /// With no filter policy, so that it reads no filter.
    fn open_stock(&self) -> DB {
        self.open_plain(&uncompacted(options()))
    }

    /// Calls `visit` for each way to adopt Skipstone, with its name, its way to get a key, and its
    /// count of the data blocks visited so far.
    fn each_adoption(&self, mut visit: impl FnMut(&str, &DB, Get<'_>, &dyn Fn() -> u64)) {
        for (open_files, in_cache) in OPEN_FILES.into_iter().flat_map(|n| [(n, false), (n, true)]) {
            let mut options = uncompacted(options_with(|table| {
                table.set_cache_index_and_filter_blocks(in_cache);
                let_prefix_seeks_skip(table);
            }));
            options.set_max_open_files(open_files);
            options.enable_statistics();
            let counted = options.clone();
            let blocks = || {
                counted.get_ticker_count(Ticker::BlockCacheDataHit)
                    + counted.get_ticker_count(Ticker::BlockCacheDataMiss)
            };
            let how = format!("max_open_files {open_files}, filters in cache {in_cache}");

            let families = self.descriptors(&options, skipstone::ColumnFamilyDescriptor::new);
            let db = Db::open_cf_descriptors(&options, &self.folder, families, &bloom()).unwrap();
            gate_stats(&db);
            visit(
                &format!("Db, {how}"),
                &db,
                &|family, key| db.get_cf(&db.cf_handle(family).unwrap(), key).unwrap(),
                &blocks,
            );
            drop(db);

            let _filters = install(&mut options, &bloom()).unwrap();
            let db = self.open_plain(&options);
            visit(&format!("install, {how}"), &db, &plain_get(&db), &blocks);
        }
    }

    /// The live keys of each family, by stock RocksDB.
    fn stored_keys(&self) -> Vec<(&str, Vec<String>)> {
        // Opening a database records the options, which the commands would then report.
        let copy = Self::copy(self.release);
        let db = copy.open_stock();
        let keys = |family: &str| -> Vec<String> {
            let handle = db.cf_handle(family).unwrap();
            let entries = db.full_iterator_cf(&handle, IteratorMode::Start);
            entries.map(|entry| text(&entry.unwrap().0)).collect()
        };
        let stored: Vec<_> = self.families.iter().map(|name| (&**name, keys(name))).collect();
        assert!(stored.iter().any(|(_, keys)| !keys.is_empty()), "{} is empty", self.release);
        stored
    }

    /// The command's report, and whether it exited with success.
    fn command(&self, name: &str, arguments: &[&str]) -> (Value, bool) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_skipstone"));
        command.arg(name).arg(self.folder.path()).arg("--json");
        let output = command.args(arguments).output().unwrap();
        let report = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("{}: {}", self.release, text(&output.stderr)));
        (report, output.status.success())
    }

    /// Where the answers to `ask` differ from stock RocksDB's.
    fn differences(&self, ask: impl Fn(&DB, Get<'_>) -> Answers) -> Vec<String> {
        let stock = self.open_stock();
        let expected = ask(&stock, &plain_get(&stock));
        drop(stock);
        // One difference a family is enough to show.
        let mut found = BTreeMap::new();
        self.each_adoption(|how, db, get, _| {
            for (asked @ (family, question), answer) in &ask(db, get) {
                let stock = &expected[asked];
                if answer != stock {
                    let fault =
                        format!("{family}: {question} is {answer:?}, not {stock:?} ({how})");
                    found.entry(family.clone()).or_insert(fault);
                }
            }
        });
        found.into_values().collect()
    }

    /// Asks each family for the keys of all, which include its deleted ones, and for absent ones.
    fn wrong_gets(&self) -> Vec<String> {
        let mut keys: Vec<_> = self.stored_keys().into_iter().flat_map(|(_, keys)| keys).collect();
        keys.extend(absent_keys());
        keys.sort();
        keys.dedup();
        self.differences(|db, get| {
            let mut answers = Answers::new();
            for family in &self.families {
                let batch = db.batched_multi_get_cf(&db.cf_handle(family).unwrap(), &keys, true);
                for (key, batched) in keys.iter().zip(batch) {
                    let single = Vec::from_iter(get(family, key).as_deref().map(text));
                    let batched = Vec::from_iter(batched.unwrap().as_deref().map(text));
                    answers.insert((family.clone(), format!("get {key}")), single);
                    answers.insert((family.clone(), format!("multi-get {key}")), batched);
                }
            }
            answers
        })
    }

    /// Scans every row both ways from before, at, between and after its keys.
    fn wrong_scans(&self, chosen: impl Fn(&str) -> bool) -> Vec<String> {
        self.differences(|db, _| {
            let mut answers = Answers::new();
            for family in self.families.iter().filter(|family| chosen(family)) {
                for (index, start) in (0..ROWS)
                    .flat_map(|index| ["", "/a", "/aa", "/b", "/c", "/z"].map(|at| (index, at)))
                {
                    let start = row(index) + start;
                    for (name, way) in [("from", Direction::Forward), ("to", Direction::Reverse)] {
                        let entries = scan_row(db, family, &start, way);
                        answers
                            .insert((family.clone(), format!("the row {name} {start}")), entries);
                    }
                }
            }
            answers
        })
    }

    /// The families among `chosen` in which absent keys cost reads.
    fn unfiltered(&self, chosen: impl Fn(&str) -> bool) -> Vec<String> {
        let mut found = BTreeMap::new();
        self.each_adoption(|how, _, get, visited| {
            for family in self.families.iter().filter(|family| chosen(family)) {
                let before = visited();
                absent_keys().for_each(|key| assert!(get(family, &key).is_none()));
                let blocks = visited() - before;
                if blocks > 15 {
                    let fault = format!("{family}: absent keys visited {blocks} blocks ({how})");
                    found.entry(family).or_insert(fault);
                }
            }
        });
        found.into_values().collect()
    }

    fn verify_problems(&self, chosen: impl Fn(&str) -> bool) -> Vec<String> {
        let mut faults = Vec::new();
        for (family, keys) in self.stored_keys().into_iter().filter(|(family, _)| chosen(family)) {
            let (report, succeeded) = self.command("verify", &["--deep", "--cf", family]);
            let problems = list(&report["problems"]);
            assert_eq!(succeeded, problems.is_empty());
            faults
                .extend(problems.iter().map(|problem| format!("{family}: {}", problem["message"])));
            let probed = report["keys_probed"].as_u64().unwrap();
            if filters_whole_keys(family) && probed < keys.len() as u64 {
                faults.push(format!("{family}: it probed {probed} of {} keys", keys.len()));
            }
        }
        faults
    }
}

type Get<'a> = &'a dyn Fn(&str, &str) -> Option<Vec<u8>>;

fn plain_get(db: &DB) -> impl Fn(&str, &str) -> Option<Vec<u8>> {
    |family, key| db.get_cf(&db.cf_handle(family).unwrap(), key).unwrap()
}

/// The entries from `start` to the edge of its row.
fn scan_row(db: &DB, family: &str, start: &str, way: Direction) -> Vec<String> {
    let mut within = ReadOptions::default();
    within.set_prefix_same_as_start(true);
    let (handle, start) = (db.cf_handle(family).unwrap(), start.as_bytes());
    db.iterator_cf_opt(&handle, within, IteratorMode::From(start, way))
        .map(Result::unwrap)
        .take_while(|(key, _)| key.starts_with(&start[..PREFIX_LEN]))
        .map(|(key, value)| format!("{}={}", text(&key), text(&value)))
        .collect()
}

fn partitions_prefixes(family: &str) -> bool {
    family.starts_with("partitioned-prefixes")
}

/// Fails with all that `faults` finds, in every release.
#[track_caller]
fn assert_no_faults(faults: impl Fn(&Old) -> Vec<String>) {
    let in_release = |release| {
        faults(&Old::copy(release)).into_iter().map(move |fault| format!("{release} {fault}"))
    };
    let all: Vec<_> = RELEASES.into_iter().flat_map(in_release).collect();
    assert!(all.is_empty(), "\n{}", all.join("\n"));
}

#[test]
fn gets_answer_as_stock_does() {
    assert_no_faults(Old::wrong_gets);
}

#[test]
fn scans_answer_as_stock_does() {
    assert_no_faults(|old| old.wrong_scans(|family| !partitions_prefixes(family)));
}

/// Old releases left a prefix out of the partitions next to the ones that hold its keys.
#[test]
fn scans_through_partitioned_prefix_filters_answer_as_stock_does() {
    assert_no_faults(|old| old.wrong_scans(partitions_prefixes));
}

#[test]
fn usable_filters_save_reads() {
    let old = Old::copy(RELEASES[0]);
    assert!(!old.unfiltered(|family| family == "block-based").is_empty(), "no block was counted");
    assert_no_faults(|old| old.unfiltered(filters_whole_keys));
}

#[test]
fn whole_prefix_filters_save_seeks() {
    assert_no_faults(|old| {
        let mut faults = Vec::new();
        old.each_adoption(|how, db, _, visited| {
            for family in old.families.iter().filter(|family| family.starts_with("prefixes")) {
                let seek = |index| scan_row(db, family, &row(index), Direction::Forward).len();
                let before = visited();
                assert_eq!((1..ROWS).step_by(2).map(seek).sum::<usize>(), 0);
                let blocks = visited() - before;
                if blocks > 5 {
                    faults.push(format!("{family}: absent rows visited {blocks} blocks ({how})"));
                }
            }
        });
        faults
    });
}

#[test]
fn verify_finds_no_problem() {
    assert_no_faults(|old| old.verify_problems(|family| !partitions_prefixes(family)));
}

#[test]
fn verify_finds_no_problem_in_partitioned_prefix_filters() {
    assert_no_faults(|old| old.verify_problems(partitions_prefixes));
}

#[test]
fn probe_passes_every_stored_key_and_few_others() {
    assert_no_faults(|old| {
        let (mut faults, absent) = (Vec::new(), Vec::from_iter(absent_keys()));
        for (family, stored) in old.stored_keys() {
            let mut passed = |keys: &[String]| {
                let keys = keys.iter().map(String::as_str);
                let arguments: Vec<_> = ["--cf", family].into_iter().chain(keys).collect();
                let (report, succeeded) = old.command("probe", &arguments);
                assert!(succeeded);
                // These copies have no log, and the command says so.
                let warnings = list(&report["warnings"]).iter().map(Value::to_string);
                let warnings = warnings.filter(|warning| !warning.contains("the log may hold"));
                faults.extend(warnings.map(|warning| format!("{family}: {warning}")));
                report["maybe"].as_u64().unwrap() as usize
            };
            let found = if stored.is_empty() { 0 } else { passed(&stored) };
            let false_positives = passed(&absent);
            if found != stored.len() {
                faults.push(format!("{family}: it passes {found} of {} keys", stored.len()));
            }
            if (filters_whole_keys(family) || stored.is_empty()) && false_positives > 15 {
                faults.push(format!("{family}: it passes {false_positives} absent keys"));
            }
        }
        faults
    });
}

#[test]
fn inspect_tells_what_each_table_has() {
    assert_no_faults(|old| {
        let mut faults = Vec::new();
        for (family, stored) in old.stored_keys() {
            let (report, succeeded) = old.command("inspect", &["--cf", family]);
            let finds = |kind: &str| list(&report["findings"]).iter().any(|f| f["kind"] == kind);
            let bare = matches!(family, "default" | "equal-ranges" | "more-ranges");
            let mut expect = |holds: bool, claim: &str| {
                faults.extend((!holds).then(|| format!("{family}: expected {claim}")));
            };
            expect(succeeded && !finds("damaged-filter"), "no damage");
            expect(finds("no-filter") == (bare && !stored.is_empty()), "no-filter only if so");
            expect(
                finds("ignored-filter") == (family == "block-based"),
                "ignored-filter only if so",
            );
            expect(finds("prefix-only-filter") == family.ends_with("alone"), "prefix-only if so");
            expect(!finds("weak-filter"), "no weak filter");

            let kind = match family {
                "block-based" => "rocksdb-block-based",
                _ if old.is_before(6, 19) => "rocksdb-legacy-bloom",
                _ => "rocksdb-bloom",
            };
            if bare || family.starts_with("only-ranges") {
                continue;
            }
            for filter in list(&report["tables"]).iter().map(|table| &table["filter"]) {
                expect(filter["kind"] == kind, kind);
                expect(filter["prefixes"] == family.contains("prefixes"), "prefixes only if so");
                let parts = filter["partitions"].as_u64().unwrap();
                expect((parts > 1) == family.contains("partitioned"), "partitions only if so");
                if matches!(family, "more-ranges-bloom" | "block-based" | "partitioned") {
                    let keys = filter["keys"].as_u64().unwrap() as usize;
                    // Nothing in these tables says whether range deletions count as entries.
                    let vague = family == "more-ranges-bloom" && old.is_before(6, 12);
                    let fits = keys == stored.len() || (vague && keys > stored.len());
                    expect(fits, &format!("{} keys, not {keys}", stored.len()));
                }
            }
        }
        faults
    });
}

#[test]
fn backfill_covers_each_poor_table_or_says_why_not() {
    assert_no_faults(|old| {
        let (mut faults, identified) = (Vec::new(), !old.is_before(6, 24));
        for (family, stored) in old.stored_keys() {
            let report = Backfill::new(&bloom()).column_family(family).run(&old.folder).unwrap();
            let poor = !filters_whole_keys(family) || family.contains("partitioned");
            let needed = usize::from(poor && !stored.is_empty());
            let expected = if identified { (needed, 0) } else { (0, needed) };
            if (report.built.len(), report.failed.len()) != expected
                || report.failed.iter().any(|table| !table.reason.contains("no lasting identity"))
            {
                faults.push(format!("{family}: {:?}, {:?}", report.built, report.failed));
            }
        }
        if identified {
            faults.extend(old.wrong_gets());
            faults.extend(old.wrong_scans(|_| true));
            // Where partitions are left to the block cache, they are used and the sidecar is not.
            faults.extend(old.unfiltered(|family| family != "partitioned-prefixes-alone"));
            faults.extend(old.verify_problems(|_| true));
        }
        faults
    });
}
