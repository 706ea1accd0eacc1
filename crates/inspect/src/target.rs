//! What a report is about.

use std::path::Path;

use skipstone_adapter::offline::other_formats::OtherFormat;
use skipstone_adapter::table::local_source;
use skipstone_adapter::versions::check_library;
use skipstone_core::Error;
use skipstone_core::stats::Unusable;

use super::any_filter::AnyFilter;
use super::model::Source;
use super::rocks::RocksStore;
use super::store::{Table, TableStore};

pub enum InspectTarget {
    Database(Box<dyn TableStore>),
    Table(Box<dyn Table>),
    Filter(Source, Box<Result<AnyFilter, Unusable>>),
}

impl InspectTarget {
    pub fn rocksdb() -> Self {
        Self::Database(Box::new(RocksStore))
    }

    pub fn table(path: &Path) -> Result<Self, Error> {
        check_library()?;
        let file = local_source().open(path).map_err(|failure| {
            let cause = failure.cause();
            let cause = match OtherFormat::of(path, &cause) {
                Some(format) => format!("it is a table {format}"),
                None => format!(
                    "it is not a block-based table or a filter, or it is truncated ({cause})"
                ),
            };
            Error::unreadable(path, cause)
        })?;
        Ok(Self::Table(Box::new(file)))
    }
}
