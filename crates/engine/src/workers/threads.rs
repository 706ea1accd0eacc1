//! The background threads. Each starts with the first installation that needs it, and ends when no
//! installation is left.
//!
//! They are separate threads so that a slow disk cannot delay the refresh of a gate, and a backfill
//! cannot delay the loading of a filter.

use std::collections::HashMap;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Once, Weak};
use std::thread;
use std::time::{Duration, Instant};

use super::backfill::Backfiller;
use super::db_state::DbState;
use super::loader::Loader;
use super::registry::Registry;
use crate::gate::Changed;
use crate::sync::catch_panic;
use crate::waker::{self, Waker};

/// How often a thread polls for work that it is not woken for. Each such period is called a round.
const ROUND: Duration = Duration::from_secs(1);

/// How soon to try again to free old views that a reader was still using.
const RETRY_INTERVAL: Duration = Duration::from_millis(5);

/// How long the process's exit waits for a thread to finish its current step.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

/// The number of threads that are running a step. The `EXITING` bit is set once the process is
/// exiting.
static BUSY: AtomicU32 = AtomicU32::new(0);
const EXITING: u32 = 1 << 31;

unsafe extern "C" {
    pub safe fn atexit(call: extern "C" fn()) -> std::ffi::c_int;
}

/// Stops background work when the process exits. A database may still be open then, and exit
/// destroys statics that RocksDB needs to read tables. The adapter's layout check constructed those
/// statics before this handler was registered, so they are destroyed after it has run.
extern "C" fn stop() {
    let start = Instant::now();
    while BUSY.fetch_or(EXITING, SeqCst) & !EXITING != 0 && start.elapsed() < EXIT_TIMEOUT {
        thread::sleep(RETRY_INTERVAL);
    }
}

/// Adds an installation to the registry, and starts the threads that it needs.
pub fn register(db_state: &Arc<DbState>) -> std::io::Result<()> {
    static EXIT_HANDLER: Once = Once::new();
    EXIT_HANDLER.call_once(|| _ = atexit(stop));
    let mut registry = Registry::lock();
    registry.add(db_state);
    start(&mut registry, "skipstone-load", &waker::FILTERS, Loader::step)?;
    if db_state.gate.is_some() {
        start(&mut registry, "skipstone-gate", &waker::GATES, refresh_gate)?;
    }
    if db_state.catalog.settings.backfill_rate > 0 {
        start(&mut registry, "skipstone-fill", &waker::BACKFILL, Backfiller::step)?;
    }
    Ok(())
}

/// Every installation of this process.
pub fn registered() -> Vec<Arc<DbState>> {
    Registry::lock().members()
}

/// One short step of a thread's work for one installation. The `bool` says whether a new round has
/// begun. The result says how soon to call it again, if work remains.
type Step<State> = fn(&mut State, &DbState, bool) -> Option<Duration>;

fn start<State: Default + 'static>(
    registry: &mut Registry,
    name: &'static str,
    waker: &'static Waker,
    step: Step<State>,
) -> std::io::Result<()> {
    if !registry.running.contains(&name) {
        thread::Builder::new().name(name.to_owned()).spawn(move || work(name, waker, step))?;
        registry.running.push(name);
    }
    Ok(())
}

/// The main loop of a background thread. It keeps a `State` for each installation.
fn work<State: Default>(name: &'static str, waker: &Waker, step: Step<State>) {
    waker.register_current_thread();
    // The weak reference keeps the allocation, so that no other installation gets the same address.
    let mut states: HashMap<*const DbState, (Weak<DbState>, State)> = HashMap::new();
    let mut next_round = Instant::now() + ROUND;
    loop {
        let mut registry = Registry::lock();
        let members = registry.members();
        if members.is_empty() {
            return registry.running.retain(|other| *other != name);
        }
        drop(registry);
        let new_round = Instant::now() >= next_round;
        if new_round {
            next_round = Instant::now() + ROUND;
            states.retain(|_, (db_state, _)| db_state.strong_count() > 0);
        }
        let mut pause = ROUND;
        for db_state in members {
            let fresh = || (Arc::downgrade(&db_state), State::default());
            let (_, state) = states.entry(Arc::as_ptr(&db_state)).or_insert_with(fresh);
            if BUSY.fetch_add(1, SeqCst) & EXITING == 0 {
                let next = catch_panic(None, || step(state, &db_state, new_round));
                pause = pause.min(next.unwrap_or(ROUND));
            }
            BUSY.fetch_sub(1, SeqCst);
        }
        thread::park_timeout(pause.min(next_round.saturating_duration_since(Instant::now())));
    }
}

/// The step of the gate's thread. Refreshing in every round finds new SuperVersions that RocksDB
/// sent no event for, and that no reader has noticed.
fn refresh_gate(views_remain: &mut bool, db_state: &DbState, new_round: bool) -> Option<Duration> {
    let publisher = &db_state.gate.as_ref()?.publisher;
    if new_round || *views_remain || publisher.has_work() {
        *views_remain = publisher.catch_up(if new_round { Changed::Any } else { Changed::None });
        db_state.load_queued(0, Duration::ZERO);
    }
    views_remain.then_some(RETRY_INTERVAL)
}
