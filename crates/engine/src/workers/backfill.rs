//! Backfill inside a running database. It goes in short steps, so that one thread serves them all.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::db_state::DbState;
use crate::backfill::assess::{Assessment, Wanted};
use crate::backfill::build::{Failure, NO_IDENTITY, SidecarBuild};
use crate::catalog::table::Table;
use crate::catalog::{Catalog, Placed};
use crate::gate::Changed;
use crate::host::TableFile;
use crate::sync::lock;

/// How long one installation may keep the others waiting.
const TURN: Duration = Duration::from_millis(50);

/// After this long the tables are ranked again, so that a bad newcomer does not wait behind the rest.
const RANKING_LIFE: Duration = Duration::from_millis(500);

/// Ranking takes in every table, so a ranking also lasts this many times as long as it took.
const REST: u32 = 200;

/// A full disk may empty, and a failed read may not fail again.
const RETRY: Duration = Duration::from_secs(60);

enum State {
    Assessed(Assessment),
    Built,
    Failed,
}

#[derive(Default)]
pub(super) struct Backfiller {
    /// By path, so that a table is not assessed again each time that RocksDB reopens it.
    states: HashMap<PathBuf, State>,
    /// How long the last ranking stands, and of which generation of tables.
    ranked: Option<(Instant, u64)>,
    first_failure: Option<Instant>,
    unassessed: Vec<Arc<Table>>,
    /// The tables that need a sidecar. The one that wastes the most reads comes last.
    needy: Vec<(Arc<Table>, Wanted)>,
    building: Option<(Arc<Table>, SidecarBuild)>,
    /// When the rate allows the next read.
    resume: Option<Instant>,
}

impl Backfiller {
    pub(super) fn step(&mut self, db_state: &DbState, _: bool) -> Option<Duration> {
        let (catalog, start) = (&db_state.catalog, Instant::now());
        if catalog.settings.backfill_rate == 0 || !catalog.writable.load(Ordering::Relaxed) {
            return None;
        }
        if let Some((table, _)) = self.building.take_if(|(table, _)| table.is_closed()) {
            table.access().run(|| *lock(&table.access().paused_scan) = None);
        }
        while start.elapsed() < TURN {
            if let Some(pause) =
                self.resume.and_then(|at| at.checked_duration_since(Instant::now()))
            {
                return Some(pause);
            }
            if let Some((table, build)) = self.building.take() {
                self.build(db_state, table, build);
            } else if let Some(table) = self.unassessed.pop() {
                self.assess(&table);
            } else if self.is_due_to_rank(catalog) {
                self.rank(db_state);
            } else if let Some((table, wanted)) = self.needy.pop() {
                self.begin(db_state, table, wanted);
            } else {
                return Some(RANKING_LIFE);
            }
        }
        Some(Duration::ZERO)
    }

    fn is_due_to_rank(&mut self, catalog: &Catalog) -> bool {
        if self.first_failure.take_if(|at| at.elapsed() > RETRY).is_some() {
            self.states.retain(|_, state| !matches!(state, State::Failed));
            return true;
        }
        self.ranked.is_none_or(|(at, of)| Instant::now() > at && of != catalog.generation())
    }

    fn assess(&mut self, table: &Table) {
        match table.with_file(|file| Assessment::of(&table.path(), file)) {
            Some(Ok(assessment)) => {
                _ = self.states.insert(table.path(), State::Assessed(assessment))
            }
            Some(Err(_)) => self.put_off(table),
            None => return,
        }
        self.ranked = None;
    }

    fn rank(&mut self, db_state: &DbState) {
        let catalog = &db_state.catalog;
        let (start, generation) = (Instant::now(), catalog.generation());
        let (tables, trees) = (catalog.tables(), catalog.trees());
        let open: HashSet<_> = tables.iter().map(|placed| placed.table.path()).collect();
        self.states.retain(|path, _| open.contains(path) || path.exists());
        let mut needy = Vec::new();
        for Placed { table, label, .. } in &tables {
            // A file on its way to being ingested has no level yet.
            let Some((level, tree)) = label.level.zip(trees.get(&label.family)) else { continue };
            let assessment = match self.states.get(&table.path()) {
                Some(State::Assessed(assessment)) => *assessment,
                Some(_) => continue,
                None => {
                    self.unassessed.push(table.clone());
                    continue;
                }
            };
            match assessment.wanted(catalog.settings.of(&label.family), tree, level) {
                Some(_) if !assessment.has_identity => self.fail(db_state, table, NO_IDENTITY),
                Some((_, wanted)) => {
                    let waste = assessment.rate * tree.share(level, assessment.keys as f64);
                    needy.push((waste, table.clone(), wanted));
                }
                None => {}
            }
        }
        needy.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.needy = needy.into_iter().map(|(_, table, wanted)| (table, wanted)).collect();
        self.ranked = Some((start + RANKING_LIFE.max(REST * start.elapsed()), generation));
        lock(&db_state.backfill).waiting = self.needy.len() as u64;
    }

    fn begin(&mut self, db_state: &DbState, table: Arc<Table>, wanted: Wanted) {
        let start = |file: &dyn TableFile| {
            let (build, keys) = SidecarBuild::start(&table.path(), file, wanted)?;
            *lock(&table.access().paused_scan) = Some(keys);
            Ok(build)
        };
        match table.with_file(start).map(|opened| opened.map_err(Failure::from).flatten()) {
            Some(Ok(build)) => self.building = Some((table, build)),
            other => self.conclude(db_state, &table, other.map(|failed| failed.map(drop))),
        }
    }

    fn build(&mut self, db_state: &DbState, table: Arc<Table>, mut build: SidecarBuild) {
        let step = || {
            let mut paused = lock(&table.access().paused_scan);
            let mut keys = paused.take()?;
            let outcome = build.step(&mut keys);
            *paused = matches!(outcome, Ok((_, false))).then_some(keys);
            Some(outcome)
        };
        match table.access().run(step).flatten() {
            Some(Ok((read, ended))) => {
                self.pay_for(db_state, read);
                if !ended {
                    self.building = Some((table, build));
                } else {
                    let (sidecar, blocks) = build.finish();
                    let written = table.with_source(|source| {
                        blocks.write(&sidecar, source.files()).map(drop).map_err(Failure::Write)
                    });
                    self.conclude(db_state, &table, written);
                }
            }
            other => self.conclude(db_state, &table, other.map(|failed| failed.map(drop))),
        }
    }

    fn pay_for(&mut self, db_state: &DbState, bytes: u64) {
        lock(&db_state.backfill).bytes_read += bytes;
        let cost =
            Duration::from_secs_f64(bytes as f64 / db_state.catalog.settings.backfill_rate as f64);
        // Time that was overslept counts towards this read, but an idle spell does not.
        let now = Instant::now();
        self.resume = Some(self.resume.filter(|&at| now < at + TURN).unwrap_or(now) + cost);
    }

    /// `outcome` is `None` for a table that has closed.
    fn conclude(
        &mut self,
        db_state: &DbState,
        table: &Table,
        outcome: Option<Result<(), Failure>>,
    ) {
        // The table may have been deleted.
        db_state.catch_up_if_uninformed(Changed::Any);
        match outcome {
            Some(Ok(())) => {
                db_state.catalog.load(table);
                db_state.catch_up();
                self.states.insert(table.path(), State::Built);
                lock(&db_state.backfill).built += 1;
            }
            Some(Err(Failure::Table(reason))) if !table.is_closed() => {
                self.fail(db_state, table, &reason)
            }
            Some(Err(Failure::Write(error))) if !table.is_closed() => {
                self.fail(db_state, table, &error.to_string());
            }
            _ => {}
        }
        lock(&db_state.backfill).waiting = self.needy.len() as u64;
    }

    fn fail(&mut self, db_state: &DbState, table: &Table, reason: &str) {
        self.put_off(table);
        table.report_sidecar_failure(reason);
        lock(&db_state.backfill).failed += 1;
    }

    fn put_off(&mut self, table: &Table) {
        self.states.insert(table.path(), State::Failed);
        self.first_failure.get_or_insert_with(Instant::now);
    }
}
