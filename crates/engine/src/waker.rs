//! Wakes the background threads of `workers`. The modules that `workers` depends on do so through
//! these statics, so that they need not depend on it in turn.

use std::sync::Arc;
use std::thread::{self, Thread};

use arc_swap::ArcSwapOption;

/// Woken when some gate's snapshots are out of date, or it has old views to free.
pub static GATES: Waker = Waker::new();
/// Woken when some filter is waiting to be loaded, or some memory limit needs balancing.
pub static FILTERS: Waker = Waker::new();
/// Woken when some table may need backfill to build it a filter.
pub static BACKFILL: Waker = Waker::new();

/// A handle on one background thread, which may not have started yet.
pub struct Waker(ArcSwapOption<Thread>);

impl Waker {
    const fn new() -> Self {
        Self(ArcSwapOption::const_empty())
    }

    /// Makes [`wake`](Self::wake) unpark the calling thread from now on.
    pub fn register_current_thread(&self) {
        self.0.store(Some(Arc::new(thread::current())));
    }

    /// Unparks the thread, if there is one. It takes no lock, so the gate's readers may call it.
    pub fn wake(&self) {
        self.0.load().as_ref().inspect(|thread| thread.unpark());
    }
}
