//! The installations of this process, and which threads are running for them.

use std::sync::{Arc, Mutex, MutexGuard, Weak};

use super::upkeep::Upkeep;
use crate::rocks::sys::lock;

static ROSTER: Mutex<Roster> = Mutex::new(Roster::of_process(0));

pub(super) struct Roster {
    process: u32,
    members: Vec<Weak<Upkeep>>,
    /// The names of the threads.
    pub(super) running: Vec<&'static str>,
}

impl Roster {
    const fn of_process(process: u32) -> Self {
        Self { process, members: Vec::new(), running: Vec::new() }
    }

    /// A forked child has none of its parent's threads, and leaves its parent's databases alone.
    pub(super) fn lock() -> MutexGuard<'static, Self> {
        let (mut roster, process) = (lock(&ROSTER), std::process::id());
        if roster.process != process {
            *roster = Self::of_process(process);
        }
        roster
    }

    pub(super) fn add(&mut self, upkeep: &Arc<Upkeep>) {
        self.members.push(Arc::downgrade(upkeep));
    }

    /// The caller must let go of the roster before it drops these, as it may be the last to hold one.
    pub(super) fn members(&mut self) -> Vec<Arc<Upkeep>> {
        self.members.retain(|member| member.strong_count() > 0);
        self.members.iter().filter_map(Weak::upgrade).collect()
    }
}
