//! Standalone filters, for use without a database. No database code uses them.

pub(crate) mod bloom;
pub(crate) mod counting;
pub(crate) mod guava;
pub(crate) mod saved;

use skipstone_core::filter::bloom::{BloomShape, MAX_LINES};
use skipstone_core::filter::layout::Layout;

use crate::error::Error;

/// Every new standalone filter has the same salt, so that filters made separately can be merged.
pub(crate) const SALT: u64 = 0;

fn shape_for(expected_keys: u64, fp_rate: f64) -> Result<BloomShape, Error> {
    let refuse = |reason: String| Error::Size { keys: expected_keys, fp_rate, reason };
    let bits_per_key = Layout::Bloom.bits_for_rate(fp_rate).map_err(refuse)?;
    if expected_keys as f64 * bits_per_key > f64::from(MAX_LINES) * 512.0 {
        return Err(refuse("a filter must be under 4 GiB".to_owned()));
    }
    Ok(BloomShape::for_keys(expected_keys, bits_per_key))
}
