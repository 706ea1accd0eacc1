//! Leave to read a column family's files, which ends before its database's `Env` can.

use std::sync::{Mutex, PoisonError, RwLock};

use crate::rocks::sst::scan::KeyScan;
use crate::rocks::sys::lock;

#[derive(Default)]
pub(crate) struct FileAccess {
    revoked: RwLock<bool>,
    /// A backfill's scan, which has a file open between its steps.
    pub(crate) paused_scan: Mutex<Option<KeyScan>>,
}

impl FileAccess {
    /// `None` once access has been revoked. `read` must be short, and must not log.
    pub(crate) fn run<T>(&self, read: impl FnOnce() -> T) -> Option<T> {
        let revoked = self.revoked.read().unwrap_or_else(PoisonError::into_inner);
        (!*revoked).then(read)
    }

    /// Waits for the reads that are under way.
    pub(super) fn revoke(&self) {
        *self.revoked.write().unwrap_or_else(PoisonError::into_inner) = true;
        *lock(&self.paused_scan) = None;
    }
}
