//! The user's settings. They are validated when they are parsed, so that none can fail during a
//! flush.

pub mod controls;
mod text;

use std::collections::BTreeMap;

use crate::budget::limit::MemoryLimit;
use crate::filter::layout::Layout;
use crate::format::builder::FilterBuilder;

/// The end of the warning about a setting for a column family that does not exist.
pub const UNMATCHED: &str = "has a setting, but the database has none of that name";

/// Which filters new tables get.
#[derive(Clone, Debug, PartialEq)]
pub enum Policy {
    /// The same layout and size at every level.
    Uniform(Layout),
    /// RocksDB's own Bloom filters.
    Stock,
    /// Compact filters, with the bits divided among the levels by `budget::tree`.
    Auto,
    /// A layout and bits a key, or no filter, for each level from 0. The last entry applies to all
    /// deeper levels.
    ByLevel(Vec<Option<(Layout, f64)>>),
    /// The column family runs as stock RocksDB.
    Off,
}

/// A parsed setting, such as `auto:10+ranges:16;utxo=compact:16`. `skipstone::Config` wraps one, and
/// documents the text form.
#[derive(Clone, Debug)]
pub struct Settings {
    pub policy: Policy,
    bits_per_key: f64,
    /// The bits a key of each range filter, if tables are to have one.
    pub range_bits: Option<f64>,
    /// Whether tables keep the filter of the user's own policy, and get Skipstone's in addition
    /// (`+stock`).
    pub keeps_stock: bool,
    /// Whether the user promises that the comparator calls keys equal only if their bytes are
    /// (`+bytewise`).
    pub bytewise_equality: bool,
    /// The settings of individual column families, by name. Their own `families` are empty.
    pub families: BTreeMap<String, Self>,
    /// One lookup in this many that the gate rejects is checked against RocksDB. Zero means none.
    pub audit_one_in: u32,
    /// The bytes a second that backfill may read. Zero turns it off.
    pub backfill_rate: u64,
    pub memory_limit: Option<MemoryLimit>,
}

impl Default for Settings {
    /// `auto:10`.
    fn default() -> Self {
        Self {
            policy: Policy::Auto,
            bits_per_key: 10.0,
            range_bits: None,
            keeps_stock: false,
            bytewise_equality: false,
            families: BTreeMap::new(),
            audit_one_in: 0,
            backfill_rate: 0,
            memory_limit: None,
        }
    }
}

impl Settings {
    /// Gives the column family `name` its own filters and `bytewise_equality`. The audit, the
    /// memory limit and backfill apply to the whole database, so those fields of `own` are ignored.
    pub fn set_column_family(&mut self, name: String, own: Self) {
        let own = Self {
            families: BTreeMap::new(),
            audit_one_in: 0,
            backfill_rate: 0,
            memory_limit: None,
            ..own
        };
        self.families.insert(name, own);
    }

    /// The size that this setting asks for. For a list of levels it is that of the deepest one with
    /// a filter, or 10 if none has.
    pub fn bits_per_key(&self) -> f64 {
        self.bits_per_key
    }

    pub fn is_off(&self) -> bool {
        self.policy == Policy::Off
    }

    /// The settings for a column family: its own if it has any, or else the database's.
    pub fn of(&self, family: &str) -> &Self {
        self.families.get(family).unwrap_or(self)
    }

    /// The settings of each column family that has its own, and then the database's.
    pub fn each(&self) -> impl Iterator<Item = &Self> {
        self.families.values().chain([self])
    }

    /// Whether the user has promised that this column family's comparator calls only equal bytes equal.
    /// With no name, it is whether they have for any column family.
    pub fn promises_bytewise_equality(&self, family: Option<&str>) -> bool {
        family.map_or_else(
            || self.each().any(|it| it.bytewise_equality),
            |name| self.of(name).bytewise_equality,
        )
    }

    /// A warning for each column family that has a setting here, but does not exist.
    pub fn unmatched(&self, exists: impl Fn(&str) -> bool) -> Vec<String> {
        let names = self.families.keys().filter(|name| !exists(name));
        names.map(|name| format!("column family {name:?} {UNMATCHED}")).collect()
    }

    /// The layout of a standalone filter, which belongs to no level.
    pub fn layout(&self) -> Layout {
        match &self.policy {
            Policy::Uniform(layout) => *layout,
            Policy::Stock | Policy::Off => Layout::Bloom,
            Policy::Auto => Layout::Compact,
            Policy::ByLevel(levels) => deepest(levels).0,
        }
    }

    /// The layout and bits a key for a table at `level`, or `None` for no filter. For `auto` this
    /// is the average, before it is adjusted by level. A table of unknown level is treated as the
    /// deepest.
    pub fn sizing_at(&self, level: Option<u32>) -> Option<(Layout, f64)> {
        match &self.policy {
            Policy::ByLevel(levels) => {
                *level.and_then(|level| levels.get(level as usize)).or(levels.last())?
            }
            Policy::Off => None,
            _ => Some((self.layout(), self.bits_per_key)),
        }
    }
}

impl FilterBuilder {
    /// A builder for the layout and size that a `Config` gives. `stock:N` builds as `bloom:N`,
    /// `auto:N` as `compact:N`, and a list of levels as the deepest that has a filter.
    pub fn new(config: &Settings) -> Self {
        Self::sized(config.layout(), config.bits_per_key())
    }
}

fn deepest(levels: &[Option<(Layout, f64)>]) -> (Layout, f64) {
    levels.iter().rev().find_map(|level| *level).unwrap_or((Layout::Bloom, 10.0))
}
