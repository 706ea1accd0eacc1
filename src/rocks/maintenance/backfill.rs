//! Backfill inside a running database, on a thread of its own.

use std::collections::{HashMap, HashSet};
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use crate::rocks::offline::backfill::assess::{Assessment, Wanted};
use crate::rocks::offline::backfill::build::{Failure, NO_IDENTITY, build};
use crate::rocks::offline::backfill::remove_dead;
use crate::rocks::offline::live_tables::LiveTableScan;
use crate::rocks::sys::{lock, shield};
use crate::rocks::tables::catalog::Registry;
use crate::rocks::tables::table::Table;

const IDLE: Duration = Duration::from_millis(500);

/// The longest that a closing database waits for a sleeping scan.
const NAP: Duration = Duration::from_millis(5);

/// After this long the tables are ranked again, so that a bad newcomer does not wait behind the rest.
const RANKING_LIFE: Duration = Duration::from_secs(1);

/// A full disk may empty, and a failed read may not fail again.
const RETRY: Duration = Duration::from_secs(60);

enum State {
    Assessed(Assessment),
    Built,
    Failed(Instant),
}

#[derive(Default)]
struct Worker {
    /// By path, so that a table is not assessed again each time that RocksDB reopens it.
    states: HashMap<PathBuf, State>,
    cleaned: HashSet<PathBuf>,
}

/// The thread ends when the registry goes.
pub(crate) fn start(registry: Weak<Registry>) -> std::io::Result<()> {
    let work = move || {
        let mut worker = Worker::default();
        while let Some(registry) = registry.upgrade() {
            let busy = registry.writable.load(Ordering::Relaxed)
                && shield(false, || worker.round(&registry));
            drop(registry);
            if !busy {
                thread::sleep(IDLE);
            }
        }
    };
    thread::Builder::new().name("skipstone-fill".to_owned()).spawn(work).map(drop)
}

impl Worker {
    /// Returns whether any table needed a sidecar.
    fn round(&mut self, registry: &Registry) -> bool {
        self.clean(registry);
        let (ranked, started) = (self.rank(registry), Instant::now());
        lock(&registry.backfill).waiting = ranked.len() as u64;
        for (_, table, wanted) in &ranked {
            self.fill(registry, table, *wanted);
            if started.elapsed() > RANKING_LIFE {
                break;
            }
        }
        !ranked.is_empty()
    }

    /// Clears out, once, what was left from before the database opened.
    fn clean(&mut self, registry: &Registry) {
        for folder in registry.watch.databases() {
            if crate::rocks::offline::manifest::is_database(&folder)
                && self.cleaned.insert(folder.clone())
            {
                let survey = LiveTableScan {
                    folder: &folder,
                    family: None,
                    threads: NonZero::<usize>::MIN,
                    progress: &|_, _| {},
                };
                if let Err(error) = remove_dead(survey) {
                    registry.warn(format!("backfill: {error}"));
                }
            }
        }
    }

    /// The tables that need a sidecar, by the reads that each wastes, worst first.
    fn rank(&mut self, registry: &Registry) -> Vec<(f64, Arc<Table>, Wanted)> {
        let (tables, trees) = (registry.tables(), registry.trees());
        let open: HashSet<_> = tables.iter().map(|table| &table.path).collect();
        self.states.retain(|path, state| {
            !matches!(state, State::Failed(at) if at.elapsed() > RETRY)
                && (open.contains(path) || path.exists())
        });
        let mut ranked = Vec::new();
        for table in &tables {
            // A file on its way to being ingested has no level yet.
            let label = lock(&table.label).clone();
            let Some((level, tree)) = label.level.zip(trees.get(&label.family)) else { continue };
            if !self.states.contains_key(&table.path) {
                let state = match table.with_file(|file| Assessment::of(&table.path, file)) {
                    Some(Ok(assessment)) => State::Assessed(assessment),
                    Some(Err(_)) => State::Failed(Instant::now()),
                    None => continue,
                };
                self.states.insert(table.path.clone(), state);
            }
            let Some(&State::Assessed(assessment)) = self.states.get(&table.path) else { continue };
            match assessment.need(&registry.config, tree, level) {
                Some(_) if !assessment.has_identity => self.fail(registry, table, NO_IDENTITY),
                Some((_, wanted)) => {
                    ranked.push((
                        assessment.rate * tree.share(level, assessment.keys as f64),
                        table.clone(),
                        wanted,
                    ));
                }
                None => {}
            }
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked
    }

    fn fill(&mut self, registry: &Registry, table: &Table, wanted: Wanted) {
        let (started, mut counted) = (Instant::now(), 0);
        let mut pace = |read: u64| {
            lock(&registry.backfill).bytes_read += read.saturating_sub(counted);
            counted = counted.max(read);
            let due = read as f64 / registry.config.backfill_rate as f64;
            while !table.is_closed() && started.elapsed().as_secs_f64() < due {
                thread::sleep(NAP);
            }
            !table.is_closed()
        };
        let outcome = table.with_file(|file| {
            let built = build(&table.path, file, wanted, &mut pace);
            // Small tables, and the ends of large ones, count against the rate too.
            built.inspect(|_| _ = pace(file.facts().file_bytes))
        });
        match outcome {
            Some(Ok(Ok(_))) => {
                table.take_up_sidecar();
                registry.filters_changed();
                registry.refresh_gate();
                self.states.insert(table.path.clone(), State::Built);
                lock(&registry.backfill).built += 1;
            }
            _ if table.is_closed() => {}
            None => {}
            Some(Ok(Err(Failure::Table(reason)))) => self.fail(registry, table, &reason),
            Some(Ok(Err(Failure::Write(error)))) => self.fail(registry, table, &error.to_string()),
            Some(Err(failure)) => self.fail(registry, table, &failure.cause()),
        }
        lock(&registry.backfill).waiting -= 1;
    }

    fn fail(&mut self, registry: &Registry, table: &Table, reason: &str) {
        self.states.insert(table.path.clone(), State::Failed(Instant::now()));
        lock(&registry.backfill).failed += 1;
        table.report_sidecar_failure(reason);
    }
}
