//! A database's LOG, as the engine's `InfoLog`.

use std::time::Duration;

use skipstone_engine::host::{InfoLog, LogLevel};

use super::family::DBImpl;
use crate::ffi::{Bytes, Owned, opaque};

opaque!(DatabaseLog);

unsafe extern "C" {
    /// Takes RocksDB's mutex. `None` if the database has no LOG. Nothing may be written to the result once
    /// the database has closed.
    pub(super) fn sk_log_of(db: &DBImpl) -> Option<Owned<DatabaseLog>>;
    safe fn sk_log_stats_period(log: &DatabaseLog) -> u32;
    safe fn sk_log_write(log: &DatabaseLog, level: LogLevel, line: Bytes<'_>);
}

impl InfoLog for Owned<DatabaseLog> {
    fn write(&self, level: LogLevel, line: &str) {
        sk_log_write(self, level, Bytes::of(line.as_bytes()));
    }

    fn stats_period(&self) -> Option<Duration> {
        let seconds = sk_log_stats_period(self);
        (seconds > 0).then(|| Duration::from_secs(seconds.into()))
    }
}
