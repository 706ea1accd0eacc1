//! A table's keys in, its sidecars out.

use super::files::Files;
use super::sidecar::Sidecar;
use crate::error::Error;
use crate::format::builder::FilterBuilder;
use crate::format::filter::Filter;
use crate::format::ranges::{RangeFilter, RangeFilterBuilder};

pub(crate) struct SidecarBuilder {
    pub(crate) keys: Option<FilterBuilder>,
    /// Only for a table in bytewise order.
    pub(crate) ranges: Option<RangeFilterBuilder>,
}

pub(crate) struct SidecarBlocks(
    Option<Filter<'static>>,
    Option<Result<RangeFilter<'static>, Error>>,
);

impl SidecarBuilder {
    #[inline]
    pub(crate) fn add<'k>(&mut self, key: &'k [u8], prefix: impl FnOnce() -> Option<&'k [u8]>) {
        if let Some(keys) = &mut self.keys {
            prefix().into_iter().for_each(|prefix| keys.add_prefix(prefix));
            keys.add(key);
        }
        if let Some(ranges) = &mut self.ranges {
            ranges.add(key);
        }
    }

    pub(crate) fn finish(self) -> SidecarBlocks {
        SidecarBlocks(
            self.keys.map(|mut keys| keys.finish()),
            self.ranges.map(RangeFilterBuilder::finish),
        )
    }
}

impl SidecarBlocks {
    /// Returns the size of the files.
    pub(crate) fn write(self, sidecar: &Sidecar, files: Files<'_>) -> Result<u64, Error> {
        let keys =
            self.0.map_or(Ok(0), |keys| sidecar.write(files, &sidecar.path, keys.as_bytes()))?;
        let Some(ranges) = self.1 else { return Ok(keys) };
        Ok(keys + sidecar.write(files, &sidecar.ranges_path(), ranges?.as_bytes())?)
    }
}
