//! Failed and short reads, a full disk and a read-only directory give "maybe" or an error.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use fastrand::Rng;
use rocksdb::{DB, Options};
use skipstone::{Backfill, Db, Stats, Unusable, install};

use crate::fixture::*;
use crate::trial;

const KEYS: u32 = 600;

fn options_for(case: &str) -> Options {
    let mut options = options_with(|table| {
        if case.contains("partitioned") {
            partitioned(table);
            table.set_block_size(4096);
        }
        table.set_cache_index_and_filter_blocks(case.contains("cached"));
    });
    options.set_max_open_files(if case.contains("cached") { 20 } else { -1 });
    options
}

/// Reads every key in both ways, and prints how the fault showed.
fn read_through_faults(case: &str, path: &Path) {
    macro_rules! read {
        ($db:expr, $stats:expr) => {{
            let keys: Vec<_> = (0..KEYS).map(stored).collect();
            let singly = keys.iter().step_by(2).map(|key| $db.get(key)).collect();
            let values = [singly, $db.multi_get(&keys)].concat();
            assert!(!values.contains(&Ok(None)), "a stored key was called absent");
            (0..KEYS).for_each(|index| assert!(!matches!($db.get(absent(index)), Ok(Some(_)))));
            (values.iter().any(Result::is_err), $stats)
        }};
    }
    let mut options = options_for(case);
    let read: Option<(bool, Stats)> = if case.contains("gated") {
        let opened = Db::open_for_read_only(&options, path, false, &bloom());
        opened.ok().map(|db| read!(db, db.stats()))
    } else {
        let filters = install(&mut options, &bloom()).unwrap();
        DB::open_for_read_only(&options, path, false).ok().map(|db| read!(db, filters.stats()))
    };
    let reported = |stats: &Stats| {
        stats.tables().any(|table| {
            matches!(table.unusable, Some(Unusable::Unreadable(_) | Unusable::Damaged(_)))
                || table.sidecar_problem.is_some()
        })
    };
    let saved = |stats: &Stats| stats.total.reads_skipped + stats.gate.unwrap_or_default().rejected;
    let outcome = match read {
        Some((_, stats)) if reported(&stats) => "maybe",
        None | Some((true, _)) => "error",
        Some((false, stats)) if saved(&stats) > u64::from(KEYS) * 9 / 10 => "filtered",
        Some((false, stats)) => panic!("the filter stopped working, and nothing says so: {stats}"),
    };
    println!("outcome {outcome}");
}

#[test]
fn a_failed_or_short_read_never_hides_a_key() {
    if let Some(job) = trial::job() {
        let (case, path) = job.split_once('|').unwrap();
        return read_through_faults(case, path.as_ref());
    }
    let cases = [
        ("auto:10", "gated"),
        ("none", "gated, with a sidecar"),
        ("compact:10", "gated, partitioned"),
        ("stock:10", "cached"),
        ("stock:10", "gated, partitioned"),
        ("bloom:10", "gated, cached"),
        ("bloom:10", "partitioned, cached"),
        ("bloom:10", "partitioned"),
        ("none", "with a sidecar"),
    ];
    let (mut rng, mut all) = (Rng::with_seed(trial::seed()), BTreeMap::new());
    for (setting, case) in cases.into_iter().take(trial::length(4, usize::MAX)) {
        let (folder, scratch) = (folder(), folder());
        flush_keys(&Db::open(&options_for(case), &folder, &config(setting)).unwrap(), 0..KEYS + 1);
        let (file, call) = if case.contains("sidecar") {
            Backfill::new(&bloom()).run(&folder).unwrap();
            (sidecar_files(folder.path()).remove(0), "pread64")
        } else {
            (table_files(folder.path()).remove(0), "pread64")
        };
        let (job, log) =
            (format!("{case}|{}", folder.path().display()), scratch.path().join("log"));
        let run = |fault: &str| {
            let (file, log) = (file.to_str().unwrap(), log.to_str().unwrap());
            let printed =
                trial::output_of_child(&["strace", "-f", "-o", log, "-P", file, "-e", fault], &job);
            printed.lines().find_map(|line| line.strip_prefix("outcome ")).unwrap().to_owned()
        };
        assert_eq!(run(&format!("trace={call}")), "filtered", "{case}");

        // Each read of the file in turn fails, or meets the end of the file: once, or from then on.
        let mut outcomes = Vec::new();
        for nth in 1..=fs::read_to_string(&log).unwrap().matches(&format!("{call}(")).count() {
            let mut faults =
                [("error=EIO", ""), ("retval=0", ""), ("error=EIO", "+"), ("retval=0", "+")];
            rng.shuffle(&mut faults);
            for (fault, onward) in faults.into_iter().take(trial::length(1, 4)) {
                outcomes.push(run(&format!("inject={call}:{fault}:when={nth}{onward}")));
            }
        }
        assert!(outcomes.iter().any(|it| it == "maybe"), "no fault hit the filter of {case}");
        outcomes.into_iter().for_each(|outcome| *all.entry(outcome).or_insert(0) += 1);
    }
    println!("faults by outcome: {all:?}");
}

/// Sends the next tables, after `spared` file numbers, to a device that is always full.
fn fill_disk(path: &Path, spared: u32) {
    let names = fs::read_dir(path).unwrap().map(|entry| entry.unwrap().file_name());
    let numbers = names.filter_map(|name| {
        name.to_str()?.trim_matches(|c: char| !c.is_ascii_digit()).parse::<u32>().ok()
    });
    let first = numbers.max().unwrap() + 1 + spared;
    for number in first..first + 30 {
        symlink("/dev/full", path.join(format!("{number:06}.sst"))).unwrap();
    }
}

#[test]
fn a_full_disk_fails_a_flush_or_a_compaction_and_hides_no_key() {
    for spared in 0..trial::length(4, 16) {
        let (folder, options) = (folder(), uncompacted(options()));
        let db = Db::open(&options, &folder, &config("auto:10")).unwrap();
        flush_keys(&db, 0..KEYS);
        fill_disk(folder.path(), spared);
        let mut written = KEYS;
        let error = loop {
            // Rewriting the first key makes the tables overlap, so that compaction has work.
            let round = ([0].into_iter().chain(written..written + KEYS)).try_for_each(|index| {
                db.put(stored(index), "value").map(|()| written = written.max(index + 1))
            });
            if let Err(error) = round.and_then(|()| db.flush()) {
                break error;
            }
            db.compact_range::<&str, &str>(None, None);
        };
        assert!(error.to_string().contains("No space"), "{error}");
        assert_gated(&db, written, gated(&db));
        drop(db);

        let links = table_files(folder.path()).into_iter().filter(|path| path.is_symlink());
        links.for_each(|link| fs::remove_file(link).unwrap());
        let db = Db::open(&options, &folder, &bloom()).unwrap();
        assert_gated(&db, written, gated(&db));
    }
}

#[test]
fn a_read_only_directory_can_be_read_and_says_why_it_cannot_be_backfilled() {
    let folder = folder();
    if trial::job().is_none() && folder.path().metadata().unwrap().uid() == 0 {
        // Root may write anywhere, until it gives that up.
        let wrapper = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"];
        return drop(trial::output_of_child(&wrapper, "with no privilege"));
    }
    let set_mode =
        |path: &Path, mode| fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    flush_keys(&Db::open(&options(), &folder, &bloom()).unwrap(), 0..KEYS);
    flush_keys(&DB::open(&options(), &folder).unwrap(), KEYS..KEYS + 10);

    set_mode(folder.path(), 0o555);
    let errors = [
        Db::open(&options(), &folder, &bloom()).unwrap_err(),
        Backfill::new(&bloom()).run(&folder).unwrap_err(),
    ];
    for error in errors.map(|error| error.to_string()) {
        assert!(
            error.contains("Permission denied") && error.contains(folder.path().to_str().unwrap())
        );
    }
    let db =
        Db::open_for_read_only(&options(), &folder, false, &bloom().backfill(1 << 30)).unwrap();
    assert_gated(&db, KEYS + 10, gated(&db));
    set_mode(folder.path(), 0o755);

    let sidecars = folder.path().join("skipstone");
    fs::create_dir(&sidecars).unwrap();
    set_mode(&sidecars, 0o555);
    let db = Db::open(&options(), &folder, &bloom().backfill(1 << 30)).unwrap();
    eventually(|| db.stats().to_string().contains("Permission denied"));
    assert_gated(&db, KEYS + 10, gated(&db));
}
