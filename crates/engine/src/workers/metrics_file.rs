//! Writes the statistics of every database to a file in Prometheus's format. This serves a program
//! into which Skipstone is preloaded, and which therefore cannot ask for them.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, io};

use skipstone_core::stats::Stats;

use super::db_state::DbState;
use crate::sync::lock;

const PERIOD: Duration = Duration::from_secs(2);

/// How many closed databases stay in the file, with their final statistics.
const MOST_CLOSED: usize = 100;

/// The metrics file, with the id of the process that it belongs to. A forked child must not use its
/// parent's, whose lock may be held by a thread that the child does not have.
static METRICS_FILE: Mutex<Option<(u32, Arc<Mutex<MetricsFile>>)>> = Mutex::new(None);

struct MetricsFile {
    file: PathBuf,
    open: Vec<(String, Arc<DbState>)>,
    closed: VecDeque<(String, Stats)>,
    written: Option<Instant>,
}

fn of_this_process() -> Option<Arc<Mutex<MetricsFile>>> {
    let (process, metrics) = lock(&METRICS_FILE).clone()?;
    (process == std::process::id()).then_some(metrics)
}

/// Adds a database to the metrics file. A process has one such file, whose path the first call
/// sets.
pub fn add(file: PathBuf, name: &str, db_state: &Arc<DbState>) {
    let (mut slot, process) = (lock(&METRICS_FILE), std::process::id());
    // A forked child leaks its parent's databases. Dropping them would wait for threads that the
    // child does not have.
    std::mem::forget(slot.take_if(|(owner, _)| *owner != process));
    let empty = MetricsFile { file, open: Vec::new(), closed: VecDeque::new(), written: None };
    let metrics = slot.get_or_insert_with(|| (process, Arc::new(Mutex::new(empty)))).1.clone();
    drop(slot);

    let mut metrics = lock(&metrics);
    // A database may be opened more than once, for reading, and each open needs a distinct label.
    let name = (1..)
        .map(|nth| if nth == 1 { name.to_owned() } else { format!("{name} ({nth})") })
        .find(|name| metrics.open.iter().all(|(taken, _)| taken != name))
        .expect("the names are endless");
    metrics.closed.retain(|(other, _)| *other != name);
    metrics.open.push((name, db_state.clone()));
}

/// Writes the final statistics of a database that is closing, if it is in the file.
pub fn close(db_state: &Arc<DbState>) {
    let Some(metrics) = of_this_process() else { return };
    let mut metrics = lock(&metrics);
    if let Some(place) = metrics.open.iter().position(|(_, open)| Arc::ptr_eq(open, db_state)) {
        let (name, _) = metrics.open.remove(place);
        metrics.closed.truncate(MOST_CLOSED - 1);
        metrics.closed.push_front((name, db_state.stats()));
        metrics.write();
    }
}

/// Rewrites the file if any database is open, and either `PERIOD` has passed or `now` is set.
pub fn refresh(now: bool) {
    let Some(metrics) = of_this_process() else { return };
    let mut metrics = lock(&metrics);
    if !metrics.open.is_empty() && (now || metrics.written.is_none_or(|at| at.elapsed() >= PERIOD))
    {
        metrics.write();
    }
}

impl MetricsFile {
    fn write(&mut self) {
        let open = Vec::from_iter(self.open.iter().map(|(name, it)| (name.clone(), it.stats())));
        let all = open.iter().chain(&self.closed).map(|(name, stats)| (name.as_str(), stats));
        if let Err(cause) = replace(&self.file, &Stats::to_prometheus(all)) {
            tracing::warn!("cannot write the metrics to {:?}: {cause}", self.file);
        }
        self.written = Some(Instant::now());
    }
}

/// Replaces the file atomically. It cannot use `write_atomically`, which needs thread-local state,
/// because it also runs at exit, when that state is gone.
fn replace(file: &Path, page: &str) -> io::Result<()> {
    if file.symlink_metadata().is_ok_and(|existing| !existing.is_file()) {
        return Err(io::Error::other("it exists, and is not a regular file"));
    }
    let draft = file.with_extension(format!("{}.tmp", std::process::id()));
    let written = fs::write(&draft, page).and_then(|()| fs::rename(&draft, file));
    written.inspect_err(|_| _ = fs::remove_file(&draft))
}
