//! The threads. Each starts with the first installation that needs it, and ends after the last one.
//!
//! They are apart so that a slow disk cannot keep a gate behind, nor a backfill a filter from loading.

use std::collections::HashMap;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Once, Weak};
use std::thread;
use std::time::{Duration, Instant};

use super::backfill::Backfiller;
use super::filters::FilterKeeper;
use super::roster::Roster;
use super::upkeep::Upkeep;
use crate::rocks::sys::shield;
use crate::rocks::tables::bell::{self, Bell};

/// How often a thread looks for what no bell tells it of.
const ROUND: Duration = Duration::from_secs(1);

/// How soon old views that a reader still held are looked at again.
const SWEEP: Duration = Duration::from_millis(5);

/// How long an exit waits for a step that is under way.
const LAST_STEP: Duration = Duration::from_secs(1);

/// The number of threads that are in a step, with the next bit once the process is exiting.
static BUSY: AtomicU32 = AtomicU32::new(0);
const EXITING: u32 = 1 << 31;

unsafe extern "C" {
    pub(crate) safe fn atexit(call: extern "C" fn()) -> std::ffi::c_int;
}

/// A database may be open at exit, which destroys statics that RocksDB reads tables with. Those were
/// made by the check of its layout, and so go after this has run.
extern "C" fn stop() {
    let start = Instant::now();
    while BUSY.fetch_or(EXITING, SeqCst) & !EXITING != 0 && start.elapsed() < LAST_STEP {
        thread::sleep(SWEEP);
    }
}

/// Enrols an installation, and starts the threads that it needs.
pub(crate) fn enrol(upkeep: &Arc<Upkeep>) -> std::io::Result<()> {
    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| _ = atexit(stop));
    let mut roster = Roster::lock();
    roster.add(upkeep);
    start(&mut roster, "skipstone-load", &bell::FILTERS, FilterKeeper::step)?;
    if upkeep.gate.is_some() {
        start(&mut roster, "skipstone-gate", &bell::GATES, keep_gate)?;
    }
    if upkeep.catalog.config.backfill_rate > 0 {
        start(&mut roster, "skipstone-fill", &bell::BACKFILL, Backfiller::step)?;
    }
    Ok(())
}

/// Every installation of this process.
pub(crate) fn enrolled() -> Vec<Arc<Upkeep>> {
    Roster::lock().members()
}

/// One short step of a thread's work for one installation. It is told whether a round has begun, and
/// returns how soon it has more to do.
type Step<State> = fn(&mut State, &Upkeep, bool) -> Option<Duration>;

fn start<State: Default + 'static>(
    roster: &mut Roster,
    name: &'static str,
    bell: &'static Bell,
    step: Step<State>,
) -> std::io::Result<()> {
    if !roster.running.contains(&name) {
        thread::Builder::new().name(name.to_owned()).spawn(move || work(name, bell, step))?;
        roster.running.push(name);
    }
    Ok(())
}

fn work<State: Default>(name: &'static str, bell: &Bell, step: Step<State>) {
    bell.listen();
    // The weak reference keeps the address from passing to another installation.
    let mut states: HashMap<*const Upkeep, (Weak<Upkeep>, State)> = HashMap::new();
    let mut next_round = Instant::now() + ROUND;
    loop {
        let mut roster = Roster::lock();
        let members = roster.members();
        if members.is_empty() {
            return roster.running.retain(|other| *other != name);
        }
        drop(roster);
        let new_round = Instant::now() >= next_round;
        if new_round {
            next_round = Instant::now() + ROUND;
            states.retain(|_, (upkeep, _)| upkeep.strong_count() > 0);
        }
        let mut pause = ROUND;
        for upkeep in members {
            let fresh = || (Arc::downgrade(&upkeep), State::default());
            let (_, state) = states.entry(Arc::as_ptr(&upkeep)).or_insert_with(fresh);
            if BUSY.fetch_add(1, SeqCst) & EXITING == 0 {
                let next = shield(None, || step(state, &upkeep, new_round));
                pause = pause.min(next.unwrap_or(ROUND));
            }
            BUSY.fetch_sub(1, SeqCst);
        }
        thread::park_timeout(pause.min(next_round.saturating_duration_since(Instant::now())));
    }
}

/// Each round finds the changes that RocksDB sent no event for, and that no reader has met.
fn keep_gate(views_remain: &mut bool, upkeep: &Upkeep, new_round: bool) -> Option<Duration> {
    let publisher = &upkeep.gate.as_ref()?.publisher;
    if new_round || *views_remain || publisher.has_work() {
        *views_remain = publisher.catch_up();
        upkeep.load_queued(0, Duration::ZERO);
    }
    views_remain.then_some(SWEEP)
}
