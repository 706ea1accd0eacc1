//! Writes the setting, the warnings and the statistics to RocksDB's LOG, where its operators look.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use skipstone_core::settings::Settings;
use skipstone_core::stats::Stats;

use crate::host::{InfoLog, LogLevel};

/// The start of the line that gives the setting. The tool reads it back.
pub const SETTING_LINE: &str = "Skipstone: setting: ";

/// Finding the warnings visits every table, so the pause before the next search is this many times as long
/// as the last one took.
const PAUSE_FACTOR: u32 = 1000;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// What has been written to a LOG so far.
#[derive(Default)]
pub struct LogReport {
    warnings: BTreeSet<String>,
    next_search: Option<Instant>,
    /// When the statistics were last written, or else the setting.
    written: Option<Instant>,
}

impl LogReport {
    /// Writes the setting, unless it has been written.
    pub fn begin(&mut self, log: &dyn InfoLog, settings: &Settings) {
        if self.written.is_none() {
            let setting = format!("{settings:#}").replace(char::is_control, "?");
            log.write(LogLevel::Header, &format!("{SETTING_LINE}{setting}"));
            self.written = Some(Instant::now());
        }
    }

    /// Writes the warnings that have come or gone, and the statistics if their period has passed. With
    /// `closing` it waits for no pause or period.
    pub fn update(
        &mut self,
        log: &dyn InfoLog,
        warnings: impl FnOnce() -> Vec<String>,
        stats: impl FnOnce() -> Stats,
        closing: bool,
    ) {
        let start = Instant::now();
        if closing || self.next_search.is_none_or(|at| start >= at) {
            let present = BTreeSet::from_iter(warnings());
            self.next_search = Some(start + LONGEST_PAUSE.min(PAUSE_FACTOR * start.elapsed()));
            for warning in self.warnings.difference(&present) {
                log.write(LogLevel::Info, &format!("Skipstone: warning cleared: {warning}"));
            }
            for warning in present.difference(&self.warnings) {
                log.write(LogLevel::Warning, &format!("Skipstone: warning: {warning}"));
            }
            self.warnings = present;
        }
        let is_due = |period| closing || self.written.is_some_and(|at| start >= at + period);
        if log.stats_period().is_some_and(is_due) {
            self.written = Some(start);
            for line in stats().to_string().lines() {
                log.write(LogLevel::Info, &format!("Skipstone: statistics: {line}"));
            }
        }
    }
}
