//! Reading one table's keys, and writing its sidecar.

use std::path::Path;

use super::assess::Wanted;
use crate::error::Error;
use crate::format::builder::FilterBuilder;
use crate::format::sidecar::RECORD_LEN;
use crate::rocks::sst::file::{FilterForm, TableFile};
use crate::rocks::sst::prefix::Extractor;
use crate::rocks::sst::sidecar::Sidecar;

pub(crate) const NO_IDENTITY: &str =
    "it has no lasting identity, as RocksDB wrote none before version 6.24; compact it instead";

/// About how much of a table is read between two calls of `pace`.
const STRIDE_BYTES: u64 = 64 << 10;

pub(crate) enum Failure {
    /// Only this table is affected.
    Table(String),
    Write(Error),
}

/// Returns the sidecar's size. `pace` is told how many bytes of the table have been read so far. It
/// may wait, and returns false to give up.
pub(crate) fn build(
    path: &Path,
    file: &TableFile,
    wanted: Wanted,
    mut pace: impl FnMut(u64) -> bool,
) -> Result<u64, Failure> {
    let sidecar = Sidecar::of(path, file).ok_or_else(|| Failure::Table(NO_IDENTITY.to_owned()))?;
    let facts = file.facts();
    // The sidecar takes the place of the table's filter, so it must go on serving prefix seeks.
    let had_prefixes = facts.prefixes && facts.filter_form != FilterForm::None;
    let extractor = Extractor::named(&facts.prefix_extractor.text()).filter(|_| had_prefixes);

    let mut builder = FilterBuilder::sized(wanted.layout, wanted.bits_per_key);
    let bytes_a_key = facts.file_bytes.div_ceil(facts.point_entries().max(1));
    let (mut read, mut paced) = (0, 0);
    let scanned = file.scan(|key| {
        if let Some(prefix) = extractor.and_then(|extractor| extractor.of(key)) {
            builder.add_prefix(prefix);
        }
        builder.add(key);
        read += bytes_a_key;
        read - paced < STRIDE_BYTES || {
            paced = read;
            pace(read)
        }
    });
    scanned.map_err(|failure| {
        Failure::Table(format!("it cannot be read to its end: {}", failure.cause()))
    })?;
    let filter = builder.finish();
    sidecar.write(&filter).map_err(Failure::Write)?;
    Ok((filter.as_bytes().len() + RECORD_LEN) as u64)
}
