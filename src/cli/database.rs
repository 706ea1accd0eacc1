//! What the commands that open a database learn from it.

use std::path::Path;

use rocksdb::Options;
use rocksdb::statistics::Ticker;

use super::output::complain;
use crate::{Config, Error, Stats, Unusable};
use skipstone_adapter::offline::last_run::LastRun;
use skipstone_inspect::text::shown;

/// RocksDB's own count of the data blocks visited, cached or not. Statistics must be enabled.
pub(super) fn data_blocks_read(options: &Options) -> u64 {
    options.get_ticker_count(Ticker::BlockCacheDataHit)
        + options.get_ticker_count(Ticker::BlockCacheDataMiss)
}

pub(super) fn warn_of_unusable_filters(stats: &Stats) {
    let mut missing = 0;
    for table in stats.tables() {
        if let Some(problem) = &table.sidecar_problem {
            complain(
                "warning",
                format_args!("the sidecar of {} is ignored: {problem}", shown(&table.file)),
            );
        }
        match &table.unusable {
            Some(Unusable::Missing) => missing += 1,
            Some(reason) => complain(
                "warning",
                format_args!(
                    "{} is read for every key in its range, as {reason}",
                    shown(&table.file)
                ),
            ),
            None => {}
        }
    }
    if missing > 0 {
        complain(
            "warning",
            format_args!("tables with no filter: {missing} of {}", stats.total.tables),
        );
    }
}

pub(super) fn warn_of_lost_log(folder: &Path) {
    if let Some(log) = LastRun::of(folder).lost_log(folder) {
        let (folder, log) = (shown(folder), shown(log));
        complain(
            "warning",
            format_args!("the log of {folder} is not in {log}, so only flushed keys are read"),
        );
    }
}

/// The setting, with these column families left as stock RocksDB.
pub(super) fn off_for(config: Config, families: &[String]) -> Config {
    let off = || "off".parse().expect("it is a setting");
    families.iter().fold(config, |config, name| config.column_family(name, off()))
}

/// Why an open failed, without the path, which may be that of a private copy.
pub(super) fn cause_of(error: Error) -> String {
    match error {
        Error::Open { cause, .. } => cause.to_string(),
        other => other.to_string(),
    }
}
