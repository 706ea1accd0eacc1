//! The registry of this process's installations, and of the background threads that are running.

use std::sync::{Arc, Mutex, MutexGuard, Weak};

use super::db_state::DbState;
use crate::sync::lock;

static REGISTRY: Mutex<Registry> = Mutex::new(Registry::of_process(0));

pub(super) struct Registry {
    process: u32,
    members: Vec<Weak<DbState>>,
    /// The names of the running threads.
    pub(super) running: Vec<&'static str>,
}

impl Registry {
    const fn of_process(process: u32) -> Self {
        Self { process, members: Vec::new(), running: Vec::new() }
    }

    /// Locks the registry. In a forked child it starts empty, because the child has none of its
    /// parent's threads and must not work on its parent's databases.
    pub(super) fn lock() -> MutexGuard<'static, Self> {
        let (mut registry, process) = (lock(&REGISTRY), std::process::id());
        if registry.process != process {
            *registry = Self::of_process(process);
        }
        registry
    }

    pub(super) fn add(&mut self, db_state: &Arc<DbState>) {
        self.members.push(Arc::downgrade(db_state));
    }

    /// The installations that still exist. The caller must unlock the registry before dropping the
    /// result, which may hold the last reference to an installation.
    pub(super) fn members(&mut self) -> Vec<Arc<DbState>> {
        self.members.retain(|member| member.strong_count() > 0);
        self.members.iter().filter_map(Weak::upgrade).collect()
    }
}
