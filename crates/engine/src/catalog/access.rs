//! Blocks reads of a column family's files once it starts closing.
//!
//! Background threads read tables through the database's `Env`, which the user may destroy as soon
//! as the database has closed. Every such read goes through [`FileAccess::run`], and closing waits
//! for it.

use std::sync::{Mutex, PoisonError, RwLock};

use crate::sync::lock;
use crate::table::scan::KeyScan;

/// Permission to read one column family's files, shared by all of its tables.
#[derive(Default)]
pub struct FileAccess {
    /// Held for reading during each file read, so that setting it waits for them all.
    revoked: RwLock<bool>,
    /// The scan of a backfill in progress. It keeps a table open between steps, so it is stored
    /// here, where revoking access can close it.
    pub paused_scan: Mutex<Option<KeyScan>>,
}

impl FileAccess {
    /// Calls `read`, or returns `None` if access has been revoked. Closing the database waits for
    /// `read`, so it must be short. It must not log, because a `tracing` subscriber is the user's
    /// code.
    pub fn run<T>(&self, read: impl FnOnce() -> T) -> Option<T> {
        let revoked = self.revoked.read().unwrap_or_else(PoisonError::into_inner);
        (!*revoked).then(read)
    }

    /// Waits for the reads that are under way, and refuses all later ones.
    pub(super) fn revoke(&self) {
        *self.revoked.write().unwrap_or_else(PoisonError::into_inner) = true;
        *lock(&self.paused_scan) = None;
    }
}
