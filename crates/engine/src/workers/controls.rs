//! Changes the gate, the memory limit and the audit of a running database.

use std::sync::Arc;

use skipstone_core::budget::limit::MemoryLimit;
use skipstone_core::settings::controls::Controls;

use super::balance;
use super::db_state::{DbState, FollowedFile};
use super::setting_file::SettingFile;
use crate::catalog::warnings::Topic;
use crate::sync::lock;

impl DbState {
    /// Returns once the filters have shrunk or grown to suit a new memory limit.
    pub fn control(&self, changes: Controls) {
        self.control_with(changes, || MemoryLimit::new(usize::MAX), MemoryLimit::set);
    }

    /// `new_limit` is called if the database needs a limit and has none.
    fn control_with(
        &self,
        changes: Controls,
        new_limit: impl FnOnce() -> MemoryLimit,
        set_limit: fn(&MemoryLimit, usize),
    ) {
        if let Some(gate) = &self.gate {
            changes.audit.inspect(|&one_in| gate.set_audit(one_in));
            changes.gate.inspect(|&enabled| gate.set_enabled(enabled));
        }
        let is_needed = |&bytes: &usize| bytes < usize::MAX || self.catalog.limit().is_some();
        if let Some(bytes) = changes.memory.filter(is_needed) {
            let limit = self.catalog.limit_or(new_limit);
            limit.set_balancer(balance::balance);
            set_limit(limit, bytes);
        }
        if changes != Controls::default() {
            self.log_line(&format!("Skipstone: set {changes}"));
        }
    }

    /// Has a database that was opened with the file's setting follow its changes from now on.
    pub fn follow(&self, file: Arc<SettingFile>) {
        let applied = Controls::at_open(&self.catalog.settings);
        *lock(&self.followed_file) = Some(FollowedFile { file, applied });
        self.poll_setting_file();
    }

    /// Applies only the values that have changed. So an edit of one does not undo what an audit or the
    /// program has done to another.
    pub(super) fn poll_setting_file(&self) {
        let Some(FollowedFile { file, applied }) = &mut *lock(&self.followed_file) else { return };
        let (controls, warning) = file.poll();
        self.catalog.warnings.set(Topic::SettingFile, warning);
        self.control_with(
            controls.changed_since(*applied),
            || file.limit.clone(),
            MemoryLimit::set_without_waiting,
        );
        *applied = controls;
    }
}
