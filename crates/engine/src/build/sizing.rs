//! How large a new table's filter is to be.

use std::sync::Arc;

use crate::catalog::Catalog;
use skipstone_core::budget::tree::{Grant, Job};
use skipstone_core::filter::layout::Layout;
use skipstone_core::format::builder::FilterBuilder;
use skipstone_core::settings::Policy;

/// A table that is about to be written.
pub struct NewTable {
    pub family: String,
    /// `None` outside a database.
    pub level: Option<u32>,
    pub flush: bool,
    pub bottommost: bool,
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
    pub(super) fn of(catalog: &Arc<Catalog>, table: &NewTable) -> Option<Self> {
        let (family, level) = (table.family.clone(), table.level);
        let settings = catalog.settings.of(&family);
        let (layout, bits_per_key) = settings.sizing_at(level)?;
        let job = match level {
            _ if table.flush => Job::Flush,
            Some(level) if !table.bottommost => Job::CompactionTo(level),
            _ => Job::Last,
        };
        let auto = (settings.policy == Policy::Auto).then(|| Auto {
            catalog: catalog.clone(),
            family,
            job,
            grant: None,
            keys: 0,
        });
        Some(Self { layout, bits_per_key, auto })
    }

    /// `auto` gives a small table more than the setting's average.
    pub(super) fn most_bits_per_key(&self) -> f64 {
        if self.auto.is_some() { self.layout.max_bits_per_key() } else { self.bits_per_key }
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
