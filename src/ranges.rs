//! [`RangeFilterBuilder`]: building a range filter outside any database.

use skipstone_core::format::ranges::{self, RangeFilter};

use crate::config::Config;
use crate::error::Error;

/// The size for a setting that has no `+ranges`.
const USUAL_BITS: f64 = 16.0;

/// Takes keys in rising order of their bytes, and builds a [`RangeFilter`]. It holds little more than
/// the filter itself.
///
/// ```
/// use skipstone::{RangeFilter, RangeFilterBuilder};
///
/// let mut builder = RangeFilterBuilder::new(&"auto:10+ranges:16".parse()?);
/// ["fruit/apple", "fruit/pear", "nuts/pecan"].iter().for_each(|key| builder.add(key));
/// let stored: Vec<u8> = builder.finish()?.as_bytes().to_vec();
///
/// let filter = RangeFilter::parse(&stored)?;
/// assert!(filter.may_contain_prefix("fruit/") && filter.may_contain_range("g", "o"));
/// assert!(!filter.may_contain_prefix("herbs/") && !filter.may_contain_range("g", "n"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct RangeFilterBuilder(ranges::RangeFilterBuilder);

impl RangeFilterBuilder {
    /// A builder for the size in `config`'s `+ranges:N`, or for 16 bits a key if it has none.
    pub fn new(config: &Config) -> Self {
        Self(ranges::RangeFilterBuilder::sized(config.range_bits.unwrap_or(USUAL_BITS)))
    }

    /// Adds a key, which may repeat the one before.
    #[inline]
    pub fn add(&mut self, key: impl AsRef<[u8]>) {
        self.0.add(key);
    }

    /// Builds the filter.
    ///
    /// # Errors
    /// If the keys did not come in order, or the filter would take 4 GiB or more.
    pub fn finish(self) -> Result<RangeFilter<'static>, Error> {
        Ok(self.0.finish()?)
    }
}
