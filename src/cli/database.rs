//! Opening a user's database as it was last opened.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use rocksdb::statistics::Ticker;
use rocksdb::{DB, Options};

use super::output::{complain, shown};
use crate::rocks::saved_options;
use crate::{Stats, Unusable};

pub(super) fn is_database(path: &Path) -> bool {
    path.join("CURRENT").is_file()
}

/// Each column family with its saved options, or the defaults if the database saved none.
pub(super) fn families(path: &Path) -> Result<Vec<(String, Options)>> {
    let cannot = || format!("cannot open the database {}", shown(path));
    path.read_dir().with_context(cannot)?;
    if !is_database(path) {
        bail!("{} is not a RocksDB database: it has no CURRENT file", shown(path));
    }
    let mut saved = match saved_options::load(path) {
        Err(cause) if !cause.starts_with("NotFound") => {
            return Err(anyhow!(cause).context(cannot()));
        }
        saved => saved.unwrap_or_default(),
    };
    let names = DB::list_cf(&Options::default(), path).with_context(cannot)?;
    let with_options = |name: String| match saved.iter().position(|(other, _)| *other == name) {
        Some(place) => saved.swap_remove(place),
        None => (name, Options::default()),
    };
    Ok(names.into_iter().map(with_options).collect())
}

/// RocksDB's own count of the data blocks visited, cached or not. Statistics must be enabled.
pub(super) fn data_blocks_read(options: &Options) -> u64 {
    options.get_ticker_count(Ticker::BlockCacheDataHit)
        + options.get_ticker_count(Ticker::BlockCacheDataMiss)
}

pub(super) fn warn_of_unusable_filters(stats: &Stats) {
    let mut missing = 0;
    for table in stats.tables() {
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
