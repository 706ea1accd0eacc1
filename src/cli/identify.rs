//! Finding out what a path is: a database, a table, a sidecar or a filter file.

use std::fs::File;
use std::path::Path;

use skipstone_adapter::offline::places::is_database;
use skipstone_core::filter::aligned::Block;
use skipstone_core::format::file::read_tail;
use skipstone_core::format::sidecar as sidecar_record;
use skipstone_core::format::trailer::FormatError;
use skipstone_engine::host::files::LocalFiles;
use skipstone_engine::table::sidecar;
use skipstone_inspect::any_filter::{AnyFilter, OtherFilter};
use skipstone_inspect::model::Source;
use skipstone_inspect::target::InspectTarget;

use crate::error::Error;
#[cfg(feature = "slatedb")]
use crate::slate::database::SlateDatabase;
use crate::standalone::guava::GuavaFilter;
use crate::standalone::saved::{self, Extra, Saved};

/// Guava's format has no signature, so the user must say that a file is in it.
pub(super) fn guava(path: &Path) -> Result<InspectTarget, Error> {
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
    Ok(InspectTarget::Filter(Source::File, Box::new(Ok(AnyFilter::Other(other)))))
}

pub(super) fn identify(path: &Path) -> Result<InspectTarget, Error> {
    if path.starts_with("s3:") || (path.join("manifest").is_dir() && !is_database(path)) {
        #[cfg(feature = "slatedb")]
        return Ok(InspectTarget::Database(Box::new(SlateDatabase::open(path)?)));
        #[cfg(not(feature = "slatedb"))]
        return Err(Error::unreadable(
            path,
            "reading SlateDB needs a skipstone built with --features slatedb",
        ));
    }
    let cannot_read = |cause| Error::io("read", path, cause);
    let metadata = path.metadata().map_err(cannot_read)?;
    if metadata.is_dir() {
        return Ok(InspectTarget::rocksdb());
    }
    if !metadata.is_file() || metadata.len() == 0 {
        let cause = if metadata.is_file() { "it is empty" } else { "it is not a regular file" };
        return Err(Error::unreadable(path, cause));
    }
    let file = File::open(path).map_err(cannot_read)?;
    let (tail, _) = read_tail::<5>(&file).map_err(cannot_read)?.unwrap_or_default();
    if sidecar_record::is_signed(&tail) {
        let filter = sidecar::read(&LocalFiles, path, metadata.len(), None)
            .and_then(|block| Ok(AnyFilter::of_block(block)?));
        return Ok(InspectTarget::Filter(Source::Sidecar, Box::new(filter)));
    }
    if saved::is_signed(&tail) {
        let bytes = std::fs::read(path).map_err(cannot_read)?;
        let filter = Saved::parse(&bytes).map(|Saved { filter, extra, .. }| match extra {
            Extra::AllowList(allowed) => AnyFilter::Blocks(filter.into_owned().into(), allowed),
            Extra::Counters(_) => filter.into_owned().into(),
        });
        let filter = filter.or_else(|problem| match problem {
            FormatError::OtherKind => AnyFilter::of_block(Block::Borrowed(&bytes)),
            problem => Err(problem),
        });
        return Ok(InspectTarget::Filter(Source::File, Box::new(filter.map_err(Into::into))));
    }
    Ok(InspectTarget::table(path)?)
}
