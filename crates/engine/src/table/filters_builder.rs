//! Building a table's filter of keys and its range filter in one pass over its keys.

use skipstone_core::Error;
use skipstone_core::format::builder::FilterBuilder;
use skipstone_core::format::filter::Filter;
use skipstone_core::format::ranges::{RangeFilter, RangeFilterBuilder};

use super::sidecar::Sidecar;
use crate::host::files::FileSystem;

pub struct FiltersBuilder {
    pub keys: Option<FilterBuilder>,
    /// Only for a table in bytewise order.
    pub ranges: Option<RangeFilterBuilder>,
}

pub struct BuiltFilters {
    pub keys: Option<Filter<'static>>,
    pub ranges: Option<Result<RangeFilter<'static>, Error>>,
}

impl FiltersBuilder {
    #[inline]
    pub fn add<'k>(&mut self, key: &'k [u8], prefix: impl FnOnce() -> Option<&'k [u8]>) {
        if let Some(keys) = &mut self.keys {
            prefix().into_iter().for_each(|prefix| keys.add_prefix(prefix));
            keys.add(key);
        }
        if let Some(ranges) = &mut self.ranges {
            ranges.add(key);
        }
    }

    pub fn finish(self) -> BuiltFilters {
        BuiltFilters {
            keys: self.keys.map(|mut keys| keys.finish()),
            ranges: self.ranges.map(RangeFilterBuilder::finish),
        }
    }
}

impl BuiltFilters {
    /// Writes the filters as sidecars, and returns the size of the files.
    pub fn write(self, sidecar: &Sidecar, files: &dyn FileSystem) -> Result<u64, Error> {
        let keys =
            self.keys.map_or(Ok(0), |keys| sidecar.write(files, &sidecar.path, keys.as_bytes()))?;
        let Some(ranges) = self.ranges else { return Ok(keys) };
        Ok(keys + sidecar.write(files, &sidecar.ranges_path(), ranges?.as_bytes())?)
    }
}
