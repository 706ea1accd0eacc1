//! Planning a new table's filters, and building those that do not go in its filter block.
//!
//! They are built in the same pass as the table, and stored inside it as extra blocks. Under a FIFO size
//! limit they are stored as sidecars, because a larger table would make FIFO compaction delete rows sooner.

use std::path::Path;
use std::sync::Arc;

use skipstone_core::format::extra_blocks::{ExtraBlock, ExtraBlocks};
use skipstone_core::format::ranges::RangeFilterBuilder;

use super::sizing::{NewTable, Sizing};
use crate::catalog::Catalog;
use crate::catalog::warnings::Topic;
use crate::gate::Changed;
use crate::host::files::FileSystem;
use crate::host::{BuildPlan, PrefixExtractor, TableProperties};
use crate::installation::Installation;
use crate::table::filters_builder::{BuiltFilters, FiltersBuilder};
use crate::table::sidecar::Sidecar;

/// The options that a table is written with.
pub struct WriterSetup {
    /// The prefix extractor, if there is one that may be used.
    pub extractor: Option<PrefixExtractor>,
    /// Whether the index is a hash index, for which RocksDB gives every key to the extractor.
    pub hash_index: bool,
    pub in_byte_order: bool,
    /// Whether the column family has FIFO compaction with a size limit.
    pub size_limited: bool,
    /// The size of the filters that the options asked for before they got ours, or zero.
    pub replaced_bits_per_key: f64,
}

/// Collects a new table's keys for the filters that do not go in its filter block.
pub struct ExtraFiltersBuilder {
    catalog: Arc<Catalog>,
    sizing: Option<Sizing>,
    extractor: Option<PrefixExtractor>,
    builder: FiltersBuilder,
    has_keys: bool,
}

/// Decides which policy builds the table's filter block, and which other filters the table gets.
pub fn plan(
    installation: &Installation,
    table: &NewTable,
    setup: WriterSetup,
) -> (BuildPlan, Option<ExtraFiltersBuilder>) {
    let catalog = installation.take_into_use();
    let settings = catalog.settings.of(&table.family);
    let in_database = table.level.is_some();
    if in_database && !table.flush {
        // `auto` sizes the filter by the tree, which the last compaction may just have changed.
        installation.db_state.catch_up_if_uninformed(Changed::Named(&table.family));
    }
    if in_database && settings.range_bits.is_some() {
        catalog.note_order(&table.family, setup.in_byte_order);
    }
    if !catalog.gated && !catalog.settings.families.is_empty() {
        catalog.note_replaced(Some(&table.family), setup.replaced_bits_per_key);
    }
    let our_policy = !settings.keeps_stock && !settings.is_off() && !setup.size_limited;
    let sizing = (!our_policy).then(|| Sizing::of(catalog, table)).flatten();
    let range_bits = settings.range_bits.filter(|_| setup.in_byte_order);
    let entries_per_key = if setup.extractor.is_some() { 2.0 } else { 1.0 };
    let key_bits =
        sizing.as_ref().map_or(0.0, |sizing| entries_per_key * sizing.most_bits_per_key());
    let plan = BuildPlan {
        our_policy,
        without_extractor: setup.extractor.is_none() && !setup.hash_index,
        sidecars: setup.size_limited,
        extra_bytes_per_entry: if setup.size_limited {
            0.0
        } else {
            (key_bits + range_bits.unwrap_or(0.0)) / 8.0
        },
    };
    // A file for ingestion would leave its sidecars behind.
    let wanted = (sizing.is_some() || range_bits.is_some()) && (in_database || !plan.sidecars);
    let extra = wanted.then(|| ExtraFiltersBuilder {
        builder: FiltersBuilder {
            keys: sizing.as_ref().map(Sizing::builder),
            ranges: range_bits.map(RangeFilterBuilder::sized),
        },
        catalog: catalog.clone(),
        sizing,
        extractor: setup.extractor,
        has_keys: false,
    });
    (plan, extra)
}

impl ExtraFiltersBuilder {
    #[inline]
    pub fn add(&mut self, key: &[u8]) {
        self.has_keys = true;
        self.builder.add(key, || self.extractor.as_ref()?.rule.prefix_of(key));
    }

    /// `None` for a table of range deletions alone, which needs no filter.
    fn finish(mut self) -> Option<BuiltFilters> {
        if let Some((sizing, keys)) = self.sizing.as_mut().zip(self.builder.keys.as_mut()) {
            sizing.fit(keys);
        }
        self.has_keys.then(|| self.builder.finish())
    }

    /// Has `append` write each filter into a table of this many entries. That gives the block's offset, or
    /// `None` once the table has failed. A range filter that cannot be built is left out, and the table is
    /// then reported as lacking one.
    pub fn write_blocks(
        self,
        entries: u64,
        mut append: impl FnMut(&[u8]) -> Option<u64>,
    ) -> Option<ExtraBlocks> {
        let BuiltFilters { keys, ranges } = self.finish()?;
        let mut append = |block: &[u8]| Some(ExtraBlock::of(block, append(block)?));
        let keys = keys.and_then(|filter| append(filter.as_bytes()));
        Some(ExtraBlocks {
            keys,
            ranges: ranges.and_then(|filter| append(filter.ok()?.as_bytes())),
            entries,
        })
    }

    /// For the finished table at `path`. The table is good without its sidecars, so a failure is only a warning.
    pub fn write_sidecars(self, path: &Path, properties: &TableProperties, files: &dyn FileSystem) {
        let catalog = self.catalog.clone();
        let Some((filters, sidecar)) = self.finish().zip(Sidecar::of(path, properties)) else {
            return;
        };
        let failure = filters.write(&sidecar, files).err();
        catalog.note_new_sidecar();
        catalog.warnings.set(
            Topic::UnwrittenSidecar,
            failure.map(|error| format!("a new table gets no sidecar: {error}")),
        );
    }
}
