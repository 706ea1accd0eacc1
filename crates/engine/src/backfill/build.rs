//! Reading one table's keys, and writing its sidecar.

use std::path::Path;

use super::assess::Wanted;
use crate::host::Extractor;
use crate::host::{FilterForm, TableFile};
use crate::table::filters_builder::{BuiltFilters, FiltersBuilder};
use crate::table::scan::KeyScan;
use crate::table::sidecar::Sidecar;
use skipstone_core::Error;
use skipstone_core::format::builder::FilterBuilder;
use skipstone_core::format::ranges::RangeFilterBuilder;
use skipstone_core::stats::Unusable;

pub const NO_IDENTITY: &str =
    "it has no lasting identity, as RocksDB wrote none before version 6.24; compact it instead";

/// About how much of a table is read in one step.
const STRIDE_BYTES: u64 = 64 << 10;

pub enum Failure {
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
pub struct SidecarBuild {
    sidecar: Sidecar,
    builder: FiltersBuilder,
    extractor: Option<Extractor>,
    bytes_a_key: u64,
    unread_bytes: u64,
}

impl SidecarBuild {
    /// All of the steps at once. Returns the sidecar's size.
    pub fn run(path: &Path, file: &dyn TableFile, wanted: Wanted) -> Result<u64, Failure> {
        let (mut build, mut keys) = Self::start(path, file, wanted)?;
        while !build.step(&mut keys)?.1 {}
        let ((sidecar, blocks), files) = (build.finish(), file.source().files());
        // Whoever removes the sidecars of a deleted table removes their temporary files too, which fails this write.
        blocks.write(&sidecar, files).map_err(|error| match files.stamp(path) {
            Ok(None) => Failure::Table("it has been deleted".to_owned()),
            _ => Failure::Write(error),
        })
    }

    pub fn start(
        path: &Path,
        file: &dyn TableFile,
        wanted: Wanted,
    ) -> Result<(Self, KeyScan), Failure> {
        let sidecar = Sidecar::of(path, file.properties())
            .ok_or_else(|| Failure::Table(NO_IDENTITY.to_owned()))?;
        let properties = file.properties();
        // The sidecar takes the place of the table's filter, so it must go on serving prefix seeks.
        let had_filter =
            properties.filter_form != FilterForm::None || properties.extra_blocks.is_some();
        let of_database = file
            .source()
            .options()
            .extractor
            .as_ref()
            .filter(|it| *it.name == properties.prefix_extractor);
        let extractor = of_database
            .map(|it| it.rule.clone())
            .or_else(|| Extractor::named(&properties.prefix_extractor));
        let build = Self {
            sidecar,
            builder: FiltersBuilder {
                keys: wanted.keys.map(|(layout, bits)| FilterBuilder::sized(layout, bits)),
                ranges: wanted.ranges.map(RangeFilterBuilder::sized),
            },
            extractor: extractor.filter(|_| properties.prefixes && had_filter),
            bytes_a_key: properties.identity.file_bytes.div_ceil(properties.point_entries().max(1)),
            unread_bytes: properties.identity.file_bytes,
        };
        Ok((build, KeyScan::of(file)?))
    }

    /// Returns about how many bytes it read, and whether the table has ended.
    pub fn step(&mut self, keys: &mut KeyScan) -> Result<(u64, bool), Failure> {
        let mut read = 0;
        let ended = keys.advance(|key| {
            self.builder.add(key, || self.extractor.as_ref()?.prefix_of(key));
            read += self.bytes_a_key;
            read < STRIDE_BYTES
        })?;
        let read = if ended { self.unread_bytes } else { read.min(self.unread_bytes) };
        self.unread_bytes -= read;
        Ok((read, ended))
    }

    /// The table must have ended.
    pub fn finish(self) -> (Sidecar, BuiltFilters) {
        (self.sidecar, self.builder.finish())
    }
}
