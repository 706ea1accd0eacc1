//! Opening a user's database as it was last opened.

use std::path::Path;

use anyhow::{Result, anyhow};
use rocksdb::Options;
use rocksdb::statistics::Ticker;

use super::output::complain;
use crate::rocks::{manifest, saved_options};
use crate::text::shown;
use crate::{Stats, Unusable};

/// Each column family with its saved options, or the defaults if the database saved none.
pub(super) fn families(path: &Path) -> Result<Vec<(String, Options)>> {
    let cannot = || format!("cannot open the database {}", shown(path));
    let live = manifest::read(path)?;
    let mut saved = match saved_options::load(path) {
        Err(cause) if !cause.starts_with("NotFound") => {
            return Err(anyhow!(cause).context(cannot()));
        }
        saved => saved.unwrap_or_default(),
    };
    let with_options = |name: String| match saved.iter().position(|(other, _)| *other == name) {
        Some(place) => saved.swap_remove(place),
        None => (name, Options::default()),
    };
    Ok(live.into_iter().map(|family| family.name).map(with_options).collect())
}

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
