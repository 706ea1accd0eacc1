//! A writing process is killed in the middle of a flush, an ingest, a backfill or a compaction.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use rocksdb::{
    BottommostLevelCompaction, CompactOptions, Options, SstFileWriter, WriteBatch, WriteOptions,
};
use skipstone::{Backfill, Db};

use crate::fixture::*;
use crate::trial;

const PHASES: [&str; 4] = ["flush", "ingest", "backfill", "compaction"];
const SETTINGS: [&str; 4] = ["auto:10", "bloom:10", "compact:9", "stock:10"];
const KEYS_A_STEP: u32 = 300;

/// A database is given up once it has had this many steps.
const STEPS: u32 = 60;

/// Each step's keys spread over the whole range, so that all tables overlap.
fn indices(step: u32) -> impl Iterator<Item = u32> {
    (0..KEYS_A_STEP).map(move |n| n * 1000 + step)
}

fn small_tables(step: u32) -> Options {
    let mut options =
        uncompacted(if step.is_multiple_of(3) { options_with(partitioned) } else { options() });
    options.set_target_file_size_base(64 << 10);
    options
}

/// Says when each phase starts and ends, and how many steps are safely on disk.
fn write_until_killed(path: &Path, first: u32) {
    let config = config(SETTINGS[first as usize / 2 % SETTINGS.len()]);
    let db = Db::open(&small_tables(first), path.join("db"), &config).unwrap();
    let phase = |name: &str, work: &dyn Fn()| {
        println!("{name}");
        work();
        println!("idle");
    };
    let (mut synced, mut everything) = (WriteOptions::default(), CompactOptions::default());
    synced.set_sync(true);
    everything.set_bottommost_level_compaction(BottommostLevelCompaction::Force);
    for step in (first..1000).step_by(2) {
        let mut batch = WriteBatch::default();
        indices(step).for_each(|index| batch.put(stored(index), "value"));
        #[cfg(rocksdb_borrows_batches)]
        let batch = &batch;
        db.write_opt(batch, &synced).unwrap();
        println!("{}", step + 1);
        phase("flush", &|| db.flush().unwrap());

        let (file, filterless) = (path.join("outside"), options());
        let mut writer = SstFileWriter::create(&filterless);
        writer.open(&file).unwrap();
        indices(step + 1).for_each(|index| writer.put(stored(index), "value").unwrap());
        writer.finish().unwrap();
        phase("ingest", &|| db.ingest_external_file(vec![&file]).unwrap());
        println!("{}", step + 2);
        phase("backfill", &|| _ = Backfill::new(&bloom()).run(path.join("db")).unwrap());
        phase("compaction", &|| db.compact_range_opt::<&str, &str>(None, None, &everything));
    }
}

/// Kills a writer `delay` after `phase` starts. Says whether it was still in that phase.
fn kill(path: &Path, steps: &mut u32, phase: &str, delay: Duration) -> bool {
    let mut command = trial::child(&[], &format!("{steps} {}", path.display()));
    let mut writer = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(writer.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut said: Vec<_> = lines.by_ref().take_while(|line| line != phase).collect();
    thread::sleep(delay);
    writer.kill().unwrap();
    assert_eq!(writer.wait().unwrap().signal(), Some(9), "the writer failed by itself");
    let before = said.len();
    said.extend(lines);
    *steps = said.iter().rev().find_map(|line| line.parse().ok()).unwrap();
    said.len() == before
}

fn assert_whole(path: &Path, steps: u32) {
    let mut verify = Command::new(env!("CARGO_BIN_EXE_skipstone"));
    let verdict = verify.args(["verify", "--deep"]).arg(path).output().unwrap();
    assert!(verdict.status.success(), "{verdict:?}");

    let db = Db::open_for_read_only(&options(), path, false, &bloom()).unwrap();
    for index in (0..steps).flat_map(indices) {
        assert!(gated(&db)(&stored(index)), "lost {} of {steps} steps", stored(index));
    }
    indices(0).for_each(|index| assert!(!gated(&db)(&absent(index))));
    let (stats, gate) = (db.stats(), gate_stats(&db));
    // A table that was ingested and not yet backfilled takes the gate out of play, but no other filter.
    let saved = gate.rejected + stats.total.reads_skipped;
    assert!(saved > u64::from(KEYS_A_STEP) / 2, "{stats}");
}

#[test]
fn every_synced_write_survives_a_kill_and_every_filter_is_whole() {
    if let Some(job) = trial::job() {
        let (first, path) = job.split_once(' ').unwrap();
        return write_until_killed(path.as_ref(), first.parse().unwrap());
    }
    let (mut rng, wanted) = (Rng::with_seed(trial::seed()), trial::length(5, 250));
    let (mut place, mut steps, mut kills) = (folder(), 0, 0);
    let (mut hits, mut spans) = ([0; PHASES.len()], [Duration::from_millis(4); PHASES.len()]);
    while let Some(phase) = rng.choice(Vec::from_iter((0..4).filter(|&n| hits[n] < wanted))) {
        let hit = kill(place.path(), &mut steps, PHASES[phase], spans[phase].mul_f64(rng.f64()));
        // The span settles a little over the phase's length, so that kills reach all of it.
        spans[phase] = spans[phase].mul_f64(if hit { 1.1 } else { 0.7 });
        (hits[phase], kills) = (hits[phase] + u32::from(hit), kills + 1);
        assert_whole(&place.path().join("db"), steps);
        if steps > STEPS {
            (place, steps) = (folder(), 0);
        }
    }
    println!("{kills} kills, of which {hits:?} fell inside {PHASES:?}");
}
