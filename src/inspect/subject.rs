//! What a path turns out to be, and the filter that a table's lookups would use.

use std::fs::File;
use std::path::Path;

use crate::error::Error;
use crate::filter::aligned::Block;
use crate::format::file::{read_block, read_tail};
use crate::format::filter::Filter;
use crate::format::{self, trailer};
use crate::rocks::install::check_version;
use crate::rocks::sidecar::{self, Sidecar};
use crate::rocks::table_file::{OpenTableFile, TableFile};
use crate::rocks::table_filter::TableFilter;
use crate::stats::Unusable;

#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Source {
    Table,
    Sidecar,
    File,
}

pub(super) enum Subject {
    Database,
    Table(OpenTableFile),
    Filter(Source, Result<Filter<'static>, Unusable>),
}

impl Subject {
    pub(super) fn at(path: &Path) -> Result<Self, Error> {
        let cannot_read = |cause| Error::io("read", path, cause);
        let metadata = path.metadata().map_err(cannot_read)?;
        if metadata.is_dir() {
            return Ok(Self::Database);
        }
        if !metadata.is_file() || metadata.len() == 0 {
            let cause = if metadata.is_file() { "it is empty" } else { "it is not a regular file" };
            return Err(Error::unreadable(path, cause));
        }
        let file = File::open(path).map_err(cannot_read)?;
        let (tail, _) = read_tail::<5>(&file).map_err(cannot_read)?.unwrap_or_default();
        if format::sidecar::is_signed(&tail) {
            return Ok(Self::Filter(Source::Sidecar, sidecar::read(&file, None)));
        }
        if trailer::is_signed(&tail) {
            let block = Block::Owned(read_block(&file, metadata.len()).map_err(cannot_read)?);
            return Ok(Self::Filter(Source::File, Filter::parse_block(block).map_err(Into::into)));
        }
        check_version()?;
        OpenTableFile::at(path).map(Self::Table).map_err(|failure| {
            let cause = failure.cause();
            let cause =
                format!("it is not a block-based table or a filter, or it is truncated ({cause})");
            Error::unreadable(path, cause)
        })
    }
}

/// The filter that the table shim would choose.
pub(super) struct Chosen {
    pub(super) filter: Result<TableFilter, Unusable>,
    pub(super) source: Source,
    pub(super) sidecar: Option<Sidecar>,
    pub(super) sidecar_flaw: Option<Unusable>,
}

impl Chosen {
    pub(super) fn for_table(path: &Path, file: &TableFile) -> Self {
        let sidecar = Sidecar::of(path, file);
        match sidecar.as_ref().and_then(Sidecar::read).transpose() {
            Ok(Some(filter)) => Self {
                filter: Ok(filter.into()),
                source: Source::Sidecar,
                sidecar,
                sidecar_flaw: None,
            },
            other => {
                let (filter, sidecar_flaw) = (TableFilter::read(file), other.err());
                Self { filter, source: Source::Table, sidecar, sidecar_flaw }
            }
        }
    }
}
