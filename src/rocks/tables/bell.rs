//! Waking the threads of `maintenance` from beneath it.

use std::sync::Arc;
use std::thread::{self, Thread};

use arc_swap::ArcSwapOption;

/// Some gate is behind, or has old views to free.
pub(crate) static GATES: Bell = Bell::new();
/// Some filter is waiting to be read, or some memory limit to be balanced.
pub(crate) static FILTERS: Bell = Bell::new();
/// Some table may need a sidecar.
pub(crate) static BACKFILL: Bell = Bell::new();

pub(crate) struct Bell(ArcSwapOption<Thread>);

impl Bell {
    const fn new() -> Self {
        Self(ArcSwapOption::const_empty())
    }

    /// From now on, ringing unparks this thread.
    pub(crate) fn listen(&self) {
        self.0.store(Some(Arc::new(thread::current())));
    }

    /// Takes no lock, so that readers may call it.
    pub(crate) fn ring(&self) {
        self.0.load().as_ref().inspect(|thread| thread.unpark());
    }
}
