//! Filters with no database behind them. The storage path uses none of this.

pub(crate) mod bloom;
pub(crate) mod counting;
pub(crate) mod guava;
pub(crate) mod saved;

use crate::error::Error;
use crate::filter::bloom::{BloomShape, MAX_LINES};
use crate::filter::layout::Layout;

/// The same for all, so that filters made apart can be merged.
pub(crate) const SALT: u64 = 0;

fn shape_for(expected_keys: u64, fp_rate: f64) -> Result<BloomShape, Error> {
    let refuse = |reason: String| Error::Size { keys: expected_keys, fp_rate, reason };
    let bits_per_key = Layout::Bloom.bits_for_rate(fp_rate).map_err(refuse)?;
    if expected_keys as f64 * bits_per_key > f64::from(MAX_LINES) * 512.0 {
        return Err(refuse("a filter must be under 4 GiB".to_owned()));
    }
    Ok(BloomShape::for_keys(expected_keys, bits_per_key))
}
