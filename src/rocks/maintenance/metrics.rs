//! A file with the statistics of every database, for a program that cannot ask for them.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, io};

use super::upkeep::Upkeep;
use crate::rocks::sys::lock;
use crate::stats::Stats;

const PERIOD: Duration = Duration::from_secs(2);

/// So many of the databases that have closed stay in the file, with their last figures.
const MOST_CLOSED: usize = 100;

/// With the process that it is for. A forked child must not wait for its parent's writer.
static BOARD: Mutex<Option<(u32, Arc<Mutex<Board>>)>> = Mutex::new(None);

struct Board {
    file: PathBuf,
    open: Vec<(String, Arc<Upkeep>)>,
    closed: VecDeque<(String, Stats)>,
    written: Option<Instant>,
}

fn own_board() -> Option<Arc<Mutex<Board>>> {
    let (process, board) = lock(&BOARD).clone()?;
    (process == std::process::id()).then_some(board)
}

/// Puts a database in the file. The first file that a process names is the one for all.
#[cfg(feature = "_c")]
pub(crate) fn add(file: PathBuf, name: &str, upkeep: &Arc<Upkeep>) {
    let (mut slot, process) = (lock(&BOARD), std::process::id());
    // Dropping a parent's databases would wait for threads that the child lacks.
    std::mem::forget(slot.take_if(|(owner, _)| *owner != process));
    let empty = Board { file, open: Vec::new(), closed: VecDeque::new(), written: None };
    let board = slot.get_or_insert_with(|| (process, Arc::new(Mutex::new(empty)))).1.clone();
    drop(slot);

    let mut board = lock(&board);
    // A second reader of one path needs a label of its own.
    let name = (1..)
        .map(|nth| if nth == 1 { name.to_owned() } else { format!("{name} ({nth})") })
        .find(|name| board.open.iter().all(|(taken, _)| taken != name))
        .expect("the names are endless");
    board.closed.retain(|(other, _)| *other != name);
    board.open.push((name, upkeep.clone()));
}

/// Writes the last figures of a database, if it is in the file.
pub(crate) fn close(upkeep: &Arc<Upkeep>) {
    let Some(board) = own_board() else { return };
    let mut board = lock(&board);
    if let Some(place) = board.open.iter().position(|(_, open)| Arc::ptr_eq(open, upkeep)) {
        let (name, _) = board.open.remove(place);
        board.closed.truncate(MOST_CLOSED - 1);
        board.closed.push_front((name, upkeep.stats()));
        board.write();
    }
}

/// Writes the file if a database is open, and either it is due or `now` is set.
pub(crate) fn refresh(now: bool) {
    let Some(board) = own_board() else { return };
    let mut board = lock(&board);
    if !board.open.is_empty() && (now || board.written.is_none_or(|at| at.elapsed() >= PERIOD)) {
        board.write();
    }
}

impl Board {
    fn write(&mut self) {
        let open = Vec::from_iter(self.open.iter().map(|(name, it)| (name.clone(), it.stats())));
        let all = open.iter().chain(&self.closed).map(|(name, stats)| (name.as_str(), stats));
        if let Err(cause) = replace(&self.file, &Stats::to_prometheus(all)) {
            tracing::warn!("cannot write the metrics to {:?}: {cause}", self.file);
        }
        self.written = Some(Instant::now());
    }
}

/// This runs at exit too, without the thread-local state that `write_atomically` names its files by.
fn replace(file: &Path, page: &str) -> io::Result<()> {
    if file.symlink_metadata().is_ok_and(|existing| !existing.is_file()) {
        return Err(io::Error::other("it exists, and is not a regular file"));
    }
    let draft = file.with_extension(format!("{}.tmp", std::process::id()));
    let written = fs::write(&draft, page).and_then(|()| fs::rename(&draft, file));
    written.inspect_err(|_| _ = fs::remove_file(&draft))
}
