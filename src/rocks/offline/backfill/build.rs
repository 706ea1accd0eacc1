//! Reading one table's keys, and writing its sidecar.

use std::path::Path;

use super::assess::Wanted;
use crate::error::Error;
use crate::format::builder::FilterBuilder;
use crate::format::ranges::RangeFilterBuilder;
use crate::rocks::sst::file::{FilterForm, TableFile};
use crate::rocks::sst::prefix::Extractor;
use crate::rocks::sst::scan::KeyScan;
use crate::rocks::sst::sidecar::Sidecar;
use crate::rocks::sst::sidecar_builder::{SidecarBlocks, SidecarBuilder};
use crate::stats::Unusable;

pub(crate) const NO_IDENTITY: &str =
    "it has no lasting identity, as RocksDB wrote none before version 6.24; compact it instead";

/// About how much of a table is read in one step.
const STRIDE_BYTES: u64 = 64 << 10;

pub(crate) enum Failure {
    /// Only this table is affected.
    Table(String),
    Write(Error),
}

impl From<Unusable> for Failure {
    fn from(failure: Unusable) -> Self {
        Self::Table(format!("it cannot be read to its end: {}", failure.cause()))
    }
}

/// A sidecar in the making. It goes in steps, so that one thread can keep many to their own rates.
pub(crate) struct SidecarBuild {
    sidecar: Sidecar,
    builder: SidecarBuilder,
    extractor: Option<Extractor>,
    bytes_a_key: u64,
    unread_bytes: u64,
}

impl SidecarBuild {
    /// All of the steps at once. Returns the sidecar's size.
    pub(crate) fn run(path: &Path, file: &TableFile, wanted: Wanted) -> Result<u64, Failure> {
        let (mut build, mut keys) = Self::start(path, file, wanted)?;
        while !build.step(&mut keys)?.1 {}
        let (sidecar, blocks) = build.finish();
        blocks.write(&sidecar, file.files()).map_err(Failure::Write)
    }

    pub(crate) fn start(
        path: &Path,
        file: &TableFile,
        wanted: Wanted,
    ) -> Result<(Self, KeyScan), Failure> {
        let sidecar =
            Sidecar::of(path, file).ok_or_else(|| Failure::Table(NO_IDENTITY.to_owned()))?;
        let facts = file.facts();
        // The sidecar takes the place of the table's filter, so it must go on serving prefix seeks.
        let had_prefixes = facts.prefixes && facts.filter_form != FilterForm::None;
        let build = Self {
            sidecar,
            builder: SidecarBuilder {
                keys: wanted.keys.map(|(layout, bits)| FilterBuilder::sized(layout, bits)),
                ranges: wanted.ranges.map(RangeFilterBuilder::sized),
            },
            extractor: Extractor::named(&facts.prefix_extractor.text()).filter(|_| had_prefixes),
            bytes_a_key: facts.file_bytes.div_ceil(facts.point_entries().max(1)),
            unread_bytes: facts.file_bytes,
        };
        Ok((build, KeyScan::of(file)?))
    }

    /// Returns about how many bytes it read, and whether the table has ended.
    pub(crate) fn step(&mut self, keys: &mut KeyScan) -> Result<(u64, bool), Failure> {
        let mut read = 0;
        let ended = keys.advance(|key| {
            self.builder.add(key, || self.extractor?.of(key));
            read += self.bytes_a_key;
            read < STRIDE_BYTES
        })?;
        let read = if ended { self.unread_bytes } else { read.min(self.unread_bytes) };
        self.unread_bytes -= read;
        Ok((read, ended))
    }

    /// The table must have ended.
    pub(crate) fn finish(self) -> (Sidecar, SidecarBlocks) {
        (self.sidecar, self.builder.finish())
    }
}
