//! The part of an installation that the background threads work on.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use skipstone_core::settings::Settings;
use skipstone_core::settings::controls::Controls;
use skipstone_core::stats::{BackfillStats, Stats};

use super::log_report::LogReport;
use super::setting_file::SettingFile;
use super::shares::warn_of_limit;
use super::sidecars::SidecarWatch;
use crate::catalog::Catalog;
use crate::gate::{Changed, Gate};
use crate::host::{InfoLog, LogLevel};
use crate::sync::lock;
use crate::waker;

/// How long to wait for another thread that is bringing the gate up to date.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

/// After this many opens, what was written to their LOGs is forgotten, and is written again.
const MOST_SESSIONS: usize = 4096;

/// The catalog, gate and backfill statistics of one installation. With a gate that is one database.
/// Without one, it is every database opened with the same options.
pub struct DbState {
    pub catalog: Arc<Catalog>,
    pub gate: Option<Gate>,
    pub backfill: Mutex<BackfillStats>,
    /// Whether the database reports its flushes and compactions. If not, the gate may be a second behind.
    pub gets_events: AtomicBool,
    /// Set while a gated database is open.
    is_open: AtomicBool,
    /// What has been written to the LOG, and the LOG itself while a gated database is open.
    log: Mutex<(LogReport, Option<Box<dyn InfoLog>>)>,
    /// Without a gate: what has been written to the LOG of each open of a database.
    reports_by_session: Mutex<HashMap<String, LogReport>>,
    pub(super) followed_file: Mutex<Option<FollowedFile>>,
}

/// A setting file, and those of its values that the database has been given.
pub(super) struct FollowedFile {
    pub(super) file: Arc<SettingFile>,
    pub(super) applied: Controls,
}

impl DbState {
    pub fn new(settings: &Settings, gated: bool) -> Self {
        let catalog = Catalog::new(settings, gated);
        let gate = gated.then(|| Gate::new(catalog.clone()));
        let (backfill, is_open, log, reports_by_session, followed_file) = Default::default();
        Self {
            catalog,
            gate,
            backfill,
            gets_events: true.into(),
            is_open,
            log,
            reports_by_session,
            followed_file,
        }
    }

    /// For a gated database that has just opened. One that only reads may have no LOG.
    pub fn open(&self, log: Option<Box<dyn InfoLog>>) {
        let mut state = lock(&self.log);
        log.as_deref().inspect(|&log| state.0.begin(log, &self.catalog.settings));
        state.1 = log;
        drop(state);
        self.update_log(false);
        self.is_open.store(true, Ordering::Relaxed);
    }

    pub fn is_open(&self) -> bool {
        self.is_open.load(Ordering::Relaxed)
    }

    /// Writes to the LOG for the last time. RocksDB closes that with the database.
    pub fn close(&self) {
        self.is_open.store(false, Ordering::Relaxed);
        self.update_log(true);
        lock(&self.log).1 = None;
        *lock(&self.followed_file) = None;
    }

    pub(super) fn update_log(&self, closing: bool) {
        if let (report, Some(log)) = &mut *lock(&self.log) {
            report.update(&**log, || self.warnings(), || self.stats(), closing);
        }
    }

    /// Without a gate, nothing says when a database closes its LOG. So that is written to only during the
    /// database's own events. `session` tells each open of a database from all others.
    pub fn update_log_during_event(&self, session: &str, log: &dyn InfoLog) {
        let mut reports = lock(&self.reports_by_session);
        if !reports.contains_key(session) && reports.len() >= MOST_SESSIONS {
            reports.clear();
        }
        let report = reports.entry(session.to_owned()).or_default();
        report.begin(log, &self.catalog.settings);
        report.update(log, || self.warnings(), || self.stats(), false);
    }

    pub(super) fn log_line(&self, line: &str) {
        lock(&self.log).1.as_ref().inspect(|log| log.write(LogLevel::Info, line));
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings = self.catalog.all_warnings();
        warnings.extend(warn_of_limit(&self.catalog));
        warnings
    }

    pub fn stats(&self) -> Stats {
        self.catch_up_if_uninformed(Changed::Any);
        let mut stats = self.catalog.stats();
        stats.warnings = self.warnings();
        stats.backfill = (self.catalog.settings.backfill_rate > 0).then(|| *lock(&self.backfill));
        if let Some((total, by_family)) = self.gate.as_ref().map(Gate::stats) {
            (stats.gate, stats.gate_by_column_family) = (Some(total), by_family);
        }
        stats
    }

    /// Deletes the sidecars of deleted tables now. A database that is closing calls this, because
    /// the background thread will not visit it again.
    pub fn remove_dead_sidecars(&self) {
        SidecarWatch::default().close(&self.catalog);
    }

    /// Brings the gate's snapshots up to date, if there is a gate.
    pub fn catch_up(&self) {
        self.gate.as_ref().inspect(|gate| _ = gate.publisher.catch_up(Changed::Any));
    }

    /// For work that needs the present list of tables, in a database that does not report its jobs.
    pub fn catch_up_if_uninformed(&self, changed: Changed<'_>) {
        let gate = self.gate.as_ref().filter(|_| !self.gets_events.load(Ordering::Relaxed));
        gate.inspect(|gate| gate.publisher.catch_up_within(changed, LONGEST_WAIT));
    }

    /// If at most `few` filters are queued, loads them on this thread, for up to about `time`. Any
    /// that remain are left to the loading thread, which starts from the other end of the queue.
    pub fn load_queued(&self, few: usize, time: Duration) {
        let (queued, start) = (self.catalog.queued(), Instant::now());
        if queued <= few {
            (0..queued)
                .take_while(|_| start.elapsed() < time)
                .for_each(|_| _ = self.catalog.load_next(BTreeSet::last));
        }
        if queued > 0 && self.catalog.queued() > 0 {
            waker::FILTERS.wake();
        }
    }
}
