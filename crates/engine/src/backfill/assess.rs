//! Whether a table needs a sidecar, and of what size.

use std::path::Path;

use crate::host::{FilterForm, TableFile};
use crate::table::extra_blocks;
use crate::table::filter::TableFilter;
use crate::table::sidecar::Sidecar;
use crate::table::strength::{CLEARLY_WEAKER, is_clearly_weaker};
use skipstone_core::budget::tree::Tree;
use skipstone_core::filter::layout::Layout;
use skipstone_core::settings::{Policy, Settings};
use skipstone_core::stats::Unusable;

/// The sidecars to build, with their bits a key.
#[derive(Clone, Copy)]
pub struct Wanted {
    pub(super) keys: Option<(Layout, f64)>,
    pub(super) ranges: Option<f64>,
}

impl Wanted {
    pub fn rate(self) -> Option<f64> {
        self.keys.map(|(layout, bits)| layout.rate_for_bits(bits))
    }

    pub fn bits_per_key(self) -> f64 {
        self.keys.map_or(0.0, |(_, bits)| bits) + self.ranges.unwrap_or(0.0)
    }
}

/// The state of the filter that a table's lookups would use now.
#[derive(Clone, Copy)]
pub struct Assessment {
    pub keys: u64,
    pub file_bytes: u64,
    /// The share of absent keys that it passes.
    pub rate: f64,
    pub has_identity: bool,
    is_ours: bool,
    /// What calls for a sidecar at any setting.
    fault: Option<&'static str>,
    /// Whether it could have a range filter, and has none that can be used.
    lacks_ranges: bool,
}

impl Assessment {
    pub fn of(path: &Path, file: &dyn TableFile) -> Self {
        let (properties, sidecar) = (file.properties(), Sidecar::of(path, file.properties()));
        let files = file.source().files();
        let (rate, fault, is_ours) = match sidecar.as_ref().and_then(|sidecar| sidecar.read(files))
        {
            _ if !properties.has_keys() => (0.0, None, true),
            Some(Ok(filter)) => (filter.expected_fp_rate(), None, true),
            Some(Err(_)) => (filter_in_table(file).0, Some("its sidecar cannot be used"), false),
            None => filter_in_table(file),
        };
        let keys = if properties.whole_keys {
            properties.filter_entries()
        } else {
            properties.point_entries()
        };
        let file_bytes = properties.identity.file_bytes;
        let ranges = || {
            sidecar
                .as_ref()
                .and_then(|sidecar| sidecar.read_ranges(files))
                .or_else(|| extra_blocks::read_ranges(file))
        };
        let lacks_ranges = properties.has_keys()
            && properties.is_in_byte_order()
            && !matches!(ranges(), Some(Ok(_)));
        Self {
            keys,
            file_bytes,
            rate,
            has_identity: sidecar.is_some(),
            is_ours,
            fault,
            lacks_ranges,
        }
    }

    /// Why the table needs a sidecar, and the one to build.
    pub fn wanted(
        &self,
        settings: &Settings,
        tree: &Tree,
        level: u32,
    ) -> Option<(&'static str, Wanted)> {
        let (reason, keys) = self.wanted_for_keys(settings, tree, level).unzip();
        let ranges = settings.range_bits.filter(|_| self.lacks_ranges);
        Some((reason.or(ranges.map(|_| "it has no range filter"))?, Wanted { keys, ranges }))
    }

    fn wanted_for_keys(
        &self,
        settings: &Settings,
        tree: &Tree,
        level: u32,
    ) -> Option<(&'static str, (Layout, f64))> {
        let (layout, bits_per_key) = settings.sizing_at(Some(level))?;
        let bits = match settings.policy {
            Policy::Auto => tree.steady_state_bits(bits_per_key, level, self.keys as f64),
            _ => bits_per_key,
        };
        let bits = bits.min(layout.max_bits_per_key());
        // `auto` gives a small run far more than the average, and RocksDB's own filters never have that.
        let weak = is_clearly_weaker(settings, Some(level), self.rate, self.is_ours)
            || (!self.is_ours && self.rate > CLEARLY_WEAKER * layout.rate_for_bits(bits));
        let reason = self.fault.or(weak.then_some("its filter is weaker than the setting"))?;
        Some((reason, (layout, bits)))
    }

    /// The same table, to be given the setting's filter however good its present one is.
    #[must_use]
    pub fn replacing_any(self) -> Self {
        let fault = self.fault.or((self.keys > 0).then_some("every filter is being replaced"));
        Self { fault, ..self }
    }

    /// Why the table needs no sidecar, where [`wanted`](Self::wanted) gives none.
    pub fn why_unneeded(&self, settings: &Settings, level: u32) -> &'static str {
        match settings.sizing_at(Some(level)) {
            _ if settings.is_off() => "its column family's setting is off",
            _ if self.keys == 0 => "it has only range deletions",
            None => "the setting gives its level no filter",
            Some(_) if self.is_ours => {
                "it has a filter of Skipstone's that is about as good as the setting"
            }
            Some(_) => {
                "RocksDB's own filter in it passes less than twice as many absent keys as the setting would"
            }
        }
    }
}

/// Its rate, what calls for a sidecar at any setting, and whether it is ours.
fn filter_in_table(file: &dyn TableFile) -> (f64, Option<&'static str>, bool) {
    let extra = extra_blocks::read_keys(file);
    if let Some(Ok(filter)) = &extra {
        return (filter.expected_fp_rate(), None, true);
    }
    let (rate, fault, is_ours) = match TableFilter::read(file) {
        Err(Unusable::Missing) => (1.0, Some("it has no filter"), false),
        Err(_) => (1.0, Some("its filter cannot be used"), false),
        Ok(filter) if !filter.has_whole_keys() => {
            (1.0, Some("its filter holds only prefixes"), false)
        }
        Ok(filter) => {
            let partitioned = file.properties().filter_form == FilterForm::Partitioned;
            (
                filter.expected_fp_rate(),
                partitioned.then_some("its filter is partitioned"),
                filter.is_ours(),
            )
        }
    };
    (rate, extra.map(|_| "its extra block cannot be used").or(fault), is_ours)
}
