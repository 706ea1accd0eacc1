//! Whether a table's filter is as good as a setting asks for. Backfill builds a sidecar where it is not, and
//! the statistics warn until then.

use skipstone_core::filter::layout::Layout;
use skipstone_core::settings::{Policy, Settings};

/// A filter is clearly weaker than the setting if it passes this many times as many keys.
pub const CLEARLY_WEAKER: f64 = 2.0;

/// `rate` is the share of absent keys that the filter passes, and `ours` says whether Skipstone built it.
pub fn is_clearly_weaker(settings: &Settings, level: Option<u32>, rate: f64, ours: bool) -> bool {
    let Some((layout, bits_per_key)) = settings.sizing_at(level) else { return false };
    // What `auto` gave a table depends on when it was written, so it is held only to the average. A table at
    // level 0 will soon be rewritten, so there one of ours need only be as good as a Bloom filter.
    let lenient = settings.policy == Policy::Auto && level == Some(0) && ours;
    rate > CLEARLY_WEAKER * if lenient { Layout::Bloom } else { layout }.rate_for_bits(bits_per_key)
}
