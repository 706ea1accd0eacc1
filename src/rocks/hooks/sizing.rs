//! How large a new table's filter is to be.

use std::ffi::c_int;
use std::sync::Arc;

use crate::budget::tree::{Grant, Job};
use crate::config::Policy;
use crate::filter::layout::Layout;
use crate::format::builder::FilterBuilder;
use crate::rocks::sys::Bytes;
use crate::rocks::tables::catalog::Catalog;

#[repr(C)]
pub(super) struct BuildContext<'a> {
    pub(super) family: Bytes<'a>,
    /// The size of the user's own filters, or zero.
    pub(super) replaced_bits_per_key: f64,
    /// Negative outside a database.
    pub(super) level: c_int,
    pub(super) flush: bool,
    pub(super) bottommost: bool,
    pub(super) whole_keys: bool,
    /// RocksDB's `detect_filter_construct_corruption`.
    pub(super) verify: bool,
}

pub(super) struct Sizing {
    pub(super) layout: Layout,
    pub(super) bits_per_key: f64,
    auto: Option<Auto>,
}

/// Sizes a table's blocks by its place in the tree.
struct Auto {
    catalog: Arc<Catalog>,
    family: String,
    job: Job,
    /// Made at the first block, when the table's size is known or can best be guessed.
    grant: Option<Grant>,
    keys: usize,
}

impl Sizing {
    /// `None` if the table is to have no filter of ours.
    pub(super) fn of(catalog: &Arc<Catalog>, context: &BuildContext<'_>) -> Option<Self> {
        let (family, level) = (context.family.text(), u32::try_from(context.level).ok());
        let config = catalog.config.of(&family);
        let (layout, bits_per_key) = config.sizing_at(level)?;
        let job = match level {
            _ if context.flush => Job::Flush,
            Some(level) if !context.bottommost => Job::CompactionTo(level),
            _ => Job::Last,
        };
        let auto = (config.policy == Policy::Auto).then(|| Auto {
            catalog: catalog.clone(),
            family,
            job,
            grant: None,
            keys: 0,
        });
        Some(Self { layout, bits_per_key, auto })
    }

    pub(super) fn builder(&self) -> FilterBuilder {
        FilterBuilder::sized(self.layout, self.bits_per_key)
    }

    /// Sizes the block that `builder` is about to finish.
    pub(super) fn fit(&mut self, builder: &mut FilterBuilder) {
        let (Some(auto), keys) = (&mut self.auto, builder.entries()) else { return };
        let grant = auto.grant.get_or_insert_with(|| {
            auto.catalog.tree(&auto.family).grant(self.bits_per_key, auto.job, keys as f64)
        });
        auto.keys += keys;
        if matches!(auto.job, Job::Flush) {
            auto.catalog.note_flush(auto.family.clone(), auto.keys as f64);
        }
        builder.resize(grant.spend(keys));
    }
}
