//! Whether a table needs a sidecar, and of what size.

use std::path::Path;

use crate::budget::tree::Tree;
use crate::config::{Config, Policy};
use crate::filter::layout::Layout;
use crate::rocks::sst::file::{FilterForm, TableFile};
use crate::rocks::sst::filter::TableFilter;
use crate::rocks::sst::sidecar::Sidecar;
use crate::stats::Unusable;

/// A filter is clearly weaker than the setting if it passes this many times as many keys.
const CLEARLY_WEAKER: f64 = 2.0;

/// The sidecars to build, with their bits a key.
#[derive(Clone, Copy)]
pub(crate) struct Wanted {
    pub(super) keys: Option<(Layout, f64)>,
    pub(super) ranges: Option<f64>,
}

impl Wanted {
    pub(super) fn rate(self) -> Option<f64> {
        self.keys.map(|(layout, bits)| layout.rate_for_bits(bits))
    }

    pub(super) fn bits_per_key(self) -> f64 {
        self.keys.map_or(0.0, |(_, bits)| bits) + self.ranges.unwrap_or(0.0)
    }
}

/// The state of the filter that a table's lookups would use now.
#[derive(Clone, Copy)]
pub(crate) struct Assessment {
    pub(crate) keys: u64,
    pub(crate) file_bytes: u64,
    /// The share of absent keys that it passes.
    pub(crate) rate: f64,
    pub(crate) has_identity: bool,
    /// What calls for a sidecar at any setting.
    fault: Option<&'static str>,
    /// Whether it could have a range filter, and has none that can be used.
    lacks_ranges: bool,
}

impl Assessment {
    pub(crate) fn of(path: &Path, file: &TableFile) -> Self {
        let (facts, sidecar) = (file.facts(), Sidecar::of(path, file));
        let (rate, fault) = match sidecar.as_ref().and_then(|sidecar| sidecar.read(file.files())) {
            _ if !facts.has_keys() => (0.0, None),
            Some(Ok(filter)) => (filter.expected_fp_rate(), None),
            Some(Err(_)) => (own_filter(file).0, Some("its sidecar cannot be used")),
            None => own_filter(file),
        };
        let keys = if facts.whole_keys { facts.filter_entries() } else { facts.point_entries() };
        let file_bytes = facts.file_bytes;
        let has_ranges =
            |sidecar: &Sidecar| matches!(sidecar.read_ranges(file.files()), Some(Ok(_)));
        let lacks_ranges = facts.has_keys()
            && facts.is_in_byte_order()
            && !sidecar.as_ref().is_some_and(has_ranges);
        Self { keys, file_bytes, rate, has_identity: sidecar.is_some(), fault, lacks_ranges }
    }

    /// Why the table needs a sidecar, and the one to build.
    pub(crate) fn wanted(
        &self,
        config: &Config,
        tree: &Tree,
        level: u32,
    ) -> Option<(&'static str, Wanted)> {
        let (reason, keys) = self.wanted_for_keys(config, tree, level).unzip();
        let ranges = config.range_bits.filter(|_| self.lacks_ranges);
        Some((reason.or(ranges.map(|_| "it has no range filter"))?, Wanted { keys, ranges }))
    }

    fn wanted_for_keys(
        &self,
        config: &Config,
        tree: &Tree,
        level: u32,
    ) -> Option<(&'static str, (Layout, f64))> {
        let (layout, bits_per_key) = config.sizing_at(Some(level))?;
        // What `auto` gave a table depends on when it was written, so hold it only to the average.
        // At level 0 it will soon be rewritten, and a Bloom filter's rate will do.
        let auto = config.policy == Policy::Auto;
        let least = if auto && level == 0 { Layout::Bloom } else { layout };
        let weak = self.rate > CLEARLY_WEAKER * least.rate_for_bits(bits_per_key);
        let reason = self.fault.or(weak.then_some("its filter is weaker than the setting"))?;
        let bits =
            if auto { tree.settled(bits_per_key, level, self.keys as f64) } else { bits_per_key };
        Some((reason, (layout, bits.min(layout.max_bits_per_key()))))
    }
}

fn own_filter(file: &TableFile) -> (f64, Option<&'static str>) {
    let filter = match TableFilter::read(file) {
        Ok(filter) => filter,
        Err(Unusable::Missing) => return (1.0, Some("it has no filter")),
        Err(_) => return (1.0, Some("its filter cannot be used")),
    };
    if !filter.has_whole_keys() {
        return (1.0, Some("its filter holds only prefixes"));
    }
    let partitioned = file.facts().filter_form == FilterForm::Partitioned;
    (filter.expected_fp_rate(), partitioned.then_some("its filter is partitioned"))
}
