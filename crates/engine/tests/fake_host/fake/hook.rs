//! Counts one kind of call into the fake, and makes it fail, panic or block on demand.

use std::io;
use std::sync::{Condvar, Mutex};

use skipstone_core::stats::Unusable;
use skipstone_engine::sync::lock;

use crate::checks::wait_until;

#[derive(Default)]
pub struct Hook {
    state: Mutex<State>,
    released: Condvar,
}

#[derive(Default)]
struct State {
    calls: usize,
    failure: Option<Unusable>,
    panics_left: usize,
    blocks: bool,
    blocked_calls: usize,
}

impl Hook {
    /// The fake calls this before it does the work.
    pub(super) fn enter(&self) -> Result<(), Unusable> {
        let mut state = lock(&self.state);
        state.calls += 1;
        state.blocked_calls += 1;
        state = self.released.wait_while(state, |state| state.blocks).unwrap();
        state.blocked_calls -= 1;
        if state.panics_left > 0 {
            state.panics_left -= 1;
            drop(state);
            // Unlike `panic!`, this prints nothing.
            std::panic::resume_unwind(Box::new("a panic that the test asked for"));
        }
        state.failure.clone().map_or(Ok(()), Err)
    }

    pub(super) fn enter_io(&self) -> io::Result<()> {
        self.enter().map_err(|failure| io::Error::other(failure.cause()))
    }

    pub fn calls(&self) -> usize {
        lock(&self.state).calls
    }

    /// Calls fail with an I/O error until [`repair`](Self::repair).
    pub fn fail(&self, cause: &str) {
        self.fail_with(Unusable::Unreadable(cause.to_owned()));
    }

    pub fn fail_with(&self, failure: Unusable) {
        lock(&self.state).failure = Some(failure);
    }

    pub fn repair(&self) {
        lock(&self.state).failure = None;
    }

    pub fn panic_in_next(&self, calls: usize) {
        lock(&self.state).panics_left = calls;
    }

    pub fn wait_for_panics(&self) {
        wait_until("the call has panicked", || lock(&self.state).panics_left == 0);
    }

    /// Calls block until the result is dropped.
    pub fn block(&self) -> Blocked<'_> {
        lock(&self.state).blocks = true;
        Blocked(self)
    }
}

#[must_use]
pub struct Blocked<'a>(&'a Hook);

impl Blocked<'_> {
    pub fn wait_for_call(&self) {
        wait_until("a call is blocked", || lock(&self.0.state).blocked_calls > 0);
    }
}

impl Drop for Blocked<'_> {
    fn drop(&mut self) {
        lock(&self.0.state).blocks = false;
        self.0.released.notify_all();
    }
}
