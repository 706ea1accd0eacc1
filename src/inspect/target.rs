//! What a path turns out to be.

use std::fs::File;
use std::path::Path;

use super::any_filter::{AnyFilter, OtherFilter};
use super::model::Source;
use super::rocks::RocksStore;
use super::store::{Table, TableStore};
use crate::error::Error;
use crate::filter::aligned::Block;
use crate::format;
use crate::format::file::read_tail;
use crate::format::trailer::FormatError;
use crate::rocks::offline::places::is_database;
use crate::rocks::sst::file::OpenTableFile;
use crate::rocks::sst::files::Reader;
use crate::rocks::sst::sidecar;
use crate::rocks::sys::check_library;
#[cfg(feature = "slatedb")]
use crate::slate::database::SlateDatabase;
use crate::standalone::guava::GuavaFilter;
use crate::standalone::saved::{self, Extra, Saved};
use crate::stats::Unusable;

pub(crate) enum InspectTarget {
    Database(Box<dyn TableStore>),
    Table(Box<dyn Table>),
    Filter(Source, Box<Result<AnyFilter, Unusable>>),
}

impl InspectTarget {
    pub(crate) fn rocksdb() -> Self {
        Self::Database(Box::new(RocksStore))
    }

    /// Guava's format has no signature, so the user must say that a file is in it.
    pub(crate) fn guava(path: &Path) -> Result<Self, Error> {
        let filter = GuavaFilter::load(path)?;
        let other = OtherFilter {
            kind: "guava",
            bytes: path.metadata().map_or(0, |file| file.len()),
            keys: Some(filter.estimated_count()),
            probes: filter.probes,
            share_of_bits_set: filter.share_of_bits_set(),
            checksummed: false,
            passes: Box::new(move |key| filter.may_contain(key)),
        };
        Ok(Self::Filter(Source::File, Box::new(Ok(AnyFilter::Other(other)))))
    }

    pub(crate) fn at(path: &Path) -> Result<Self, Error> {
        if path.starts_with("s3:") || (path.join("manifest").is_dir() && !is_database(path)) {
            #[cfg(feature = "slatedb")]
            return Ok(Self::Database(Box::new(SlateDatabase::open(path)?)));
            #[cfg(not(feature = "slatedb"))]
            return Err(Error::unreadable(
                path,
                "reading SlateDB needs a skipstone built with --features slatedb",
            ));
        }
        let cannot_read = |cause| Error::io("read", path, cause);
        let metadata = path.metadata().map_err(cannot_read)?;
        if metadata.is_dir() {
            return Ok(Self::rocksdb());
        }
        if !metadata.is_file() || metadata.len() == 0 {
            let cause = if metadata.is_file() { "it is empty" } else { "it is not a regular file" };
            return Err(Error::unreadable(path, cause));
        }
        let file = File::open(path).map_err(cannot_read)?;
        let (tail, _) = read_tail::<5>(&file).map_err(cannot_read)?.unwrap_or_default();
        if format::sidecar::is_signed(&tail) {
            let file = Reader::local(file).map_err(cannot_read)?;
            let filter =
                sidecar::read(&file, None).and_then(|block| Ok(AnyFilter::of_block(block)?));
            return Ok(Self::Filter(Source::Sidecar, Box::new(filter)));
        }
        if saved::is_signed(&tail) {
            let bytes = std::fs::read(path).map_err(cannot_read)?;
            let filter = Saved::parse(&bytes).map(|Saved { filter, extra, .. }| match extra {
                Extra::AllowList(allowed) => AnyFilter::Blocks(filter.into_owned().into(), allowed),
                Extra::Counters(_) => filter.into_owned().into(),
            });
            let filter = filter.or_else(|flaw| match flaw {
                FormatError::OtherKind => AnyFilter::of_block(Block::Borrowed(&bytes)),
                flaw => Err(flaw),
            });
            return Ok(Self::Filter(Source::File, Box::new(filter.map_err(Into::into))));
        }
        check_library()?;
        let file = OpenTableFile::at(path).map_err(|failure| {
            let cause = failure.cause();
            let cause =
                format!("it is not a block-based table or a filter, or it is truncated ({cause})");
            Error::unreadable(path, cause)
        })?;
        Ok(Self::Table(Box::new(file)))
    }
}
