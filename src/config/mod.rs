//! The user's settings, checked when they are made so that nothing can fail at flush.

mod text;

use std::collections::BTreeMap;

#[cfg(feature = "_adapter")]
use crate::budget::limit::MemoryLimit;
use crate::error::Error;
use crate::filter::layout::Layout;

#[cfg(any(feature = "_adapter", feature = "slatedb"))]
pub(crate) const UNMATCHED: &str = "has a setting, but the database has none of that name";

/// Which filters new tables get.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Policy {
    Uniform(Layout),
    /// RocksDB's own Bloom filters.
    Stock,
    Auto,
    /// From level 0. The last entry serves all deeper levels too.
    ByLevel(Vec<Option<(Layout, f64)>>),
}

/// Which filters to write, and how to use them.
///
/// | Setting | New tables get |
/// |---|---|
/// | `auto:10` | an average of 10 bits a key, spent where it saves the most reads; from 1 to 32 |
/// | `compact:7.5` | a compact filter of 7.5 bits a key; from 1 to 32 |
/// | `bloom:10` | a Bloom filter of 10 bits a key; from 1 to 40, fractions too |
/// | `bloom:0.1%` | the smallest Bloom filter with that false-positive rate; `compact` takes a rate too |
/// | `bloom:16,compact:12,none` | these at levels 0, 1, and 2 or deeper |
/// | `none` | no filter |
/// | `stock:10` | RocksDB's own Bloom filter, for a trial or a rollback |
/// | `auto:10;utxo=compact:16` | the first, except [in the column family](Self::column_family) `utxo` |
/// | `auto:10+ranges:16` | the same, and a range filter of about 16 bits a key beside it; from 4 to 64 |
/// | `auto:10+stock` | RocksDB's own Bloom filter, with ours beside it, so that going back is never slow |
/// | `auto:10+bytewise` | the same as `auto:10`, [whatever the comparator](Self::assume_bytewise_equality) |
/// | `auto:10+audit:1000+memory:64MiB+backfill:8MiB` | the same, with an [audit](Self::audit), a memory limit and backfill |
///
/// ```
/// let config: skipstone::Config = "bloom:0.1%".parse()?;
/// assert_eq!(config.to_string(), "bloom:15.57");
/// # Ok::<(), skipstone::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) policy: Policy,
    bits_per_key: f64,
    pub(crate) range_bits: Option<f64>,
    /// Whether tables keep the engine's own filter, and ours goes beside them.
    pub(crate) keeps_stock: bool,
    pub(crate) bytewise_equality: bool,
    /// None of these has any in turn.
    pub(crate) families: BTreeMap<String, Self>,
    #[cfg_attr(not(feature = "_adapter"), expect(dead_code, reason = "only RocksDB has a gate"))]
    pub(crate) audit_one_in: u32,
    #[cfg(feature = "_adapter")]
    pub(crate) backfill_rate: u64,
    #[cfg(feature = "_adapter")]
    pub(crate) memory_limit: Option<MemoryLimit>,
}

impl Default for Config {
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
            #[cfg(feature = "_adapter")]
            backfill_rate: 0,
            #[cfg(feature = "_adapter")]
            memory_limit: None,
        }
    }
}

impl Config {
    /// Bloom filters of this many bits a key.
    pub fn bloom(bits_per_key: f64) -> Result<Self, Error> {
        format!("bloom:{bits_per_key}").parse()
    }

    /// The smallest Bloom filters that pass this fraction of absent keys, such as `0.001`.
    pub fn bloom_with_fp_rate(rate: f64) -> Result<Self, Error> {
        format!("bloom:{}%", rate * 100.0).parse()
    }

    /// Compact filters of this many bits a key.
    pub fn compact(bits_per_key: f64) -> Result<Self, Error> {
        format!("compact:{bits_per_key}").parse()
    }

    /// Compact filters with an average of this many bits a key in each column family: more in small
    /// sorted runs, and less in the last.
    pub fn auto(bits_per_key: f64) -> Result<Self, Error> {
        format!("auto:{bits_per_key}").parse()
    }

    /// RocksDB's own Bloom filters of this many bits a key, with Skipstone's read path.
    pub fn stock(bits_per_key: f64) -> Result<Self, Error> {
        format!("stock:{bits_per_key}").parse()
    }

    /// Gives the column family `name` the filters and the comparator promise of `config`, in
    /// place of these. It may be created later. The audit, the memory limit and backfill stay the
    /// database's.
    ///
    /// ```
    /// let config = skipstone::Config::default().column_family("utxo", "compact:16".parse()?);
    /// assert_eq!(config.to_string(), "auto:10;utxo=compact:16");
    /// # Ok::<(), skipstone::Error>(())
    /// ```
    #[must_use]
    pub fn column_family(mut self, name: impl Into<String>, config: Self) -> Self {
        let Self { policy, bits_per_key, range_bits, keeps_stock, bytewise_equality, .. } = config;
        let own = Self {
            policy,
            bits_per_key,
            range_bits,
            keeps_stock,
            bytewise_equality,
            ..Self::default()
        };
        self.families.insert(name.into(), own);
        self
    }

    /// Vouches that the comparator calls two keys equal only when their bytes are, timestamps
    /// aside. RocksDB cannot tell this of a comparator written in Rust, so Skipstone refuses one
    /// until you say so. If it is untrue, as of a case-blind comparator, lookups will miss keys.
    #[must_use]
    pub fn assume_bytewise_equality(self, bytewise_equality: bool) -> Self {
        Self { bytewise_equality, ..self }
    }

    /// Has the gate recheck one of every `one_in` keys that it rejects against RocksDB. If RocksDB
    /// has the key, the caller gets it, the gate switches itself off, and the statistics say so.
    /// Zero, the default, rechecks none. Seeks and `key_may_exist` are never rechecked.
    #[must_use]
    pub fn audit(self, one_in: u32) -> Self {
        Self { audit_one_in: one_in, ..self }
    }

    /// Keeps the table filters in memory within `limit`.
    #[cfg(feature = "_adapter")]
    #[must_use]
    pub fn memory_limit(self, limit: &MemoryLimit) -> Self {
        Self { memory_limit: Some(limit.clone()), ..self }
    }

    /// Has a writable database do what [`Backfill`](crate::Backfill) does, in the background, reading
    /// at most this many bytes a second. Zero, the default, turns it off.
    #[cfg(feature = "_adapter")]
    #[must_use]
    pub fn backfill(self, bytes_per_second: u64) -> Self {
        Self { backfill_rate: bytes_per_second, ..self }
    }

    /// The size that this setting asks for. For a list of levels it is that of the deepest one with
    /// a filter, or 10 if none has.
    pub fn bits_per_key(&self) -> f64 {
        self.bits_per_key
    }

    /// What holds the filters and the comparator promise for a column family.
    #[cfg(feature = "_adapter")]
    pub(crate) fn of(&self, family: &str) -> &Self {
        self.families.get(family).unwrap_or(self)
    }

    /// The setting of each column family that has one, and of the rest.
    #[cfg(feature = "_adapter")]
    pub(crate) fn each(&self) -> impl Iterator<Item = &Self> {
        self.families.values().chain([self])
    }

    /// A warning for each column family that has a setting here, but does not exist.
    #[cfg(any(feature = "_adapter", feature = "slatedb"))]
    pub(crate) fn unmatched(&self, exists: impl Fn(&str) -> bool) -> Vec<String> {
        let names = self.families.keys().filter(|name| !exists(name));
        names.map(|name| format!("column family {name:?} {UNMATCHED}")).collect()
    }

    /// The layout of a filter that stands alone, outside any tree of levels.
    pub(crate) fn layout(&self) -> Layout {
        match &self.policy {
            Policy::Uniform(layout) => *layout,
            Policy::Stock => Layout::Bloom,
            Policy::Auto => Layout::Compact,
            Policy::ByLevel(levels) => deepest(levels).0,
        }
    }

    /// The filter for a table at `level`, before `auto` has its say. One of no known level counts as
    /// deepest.
    #[cfg(any(feature = "_adapter", feature = "slatedb"))]
    pub(crate) fn sizing_at(&self, level: Option<u32>) -> Option<(Layout, f64)> {
        match &self.policy {
            Policy::ByLevel(levels) => {
                *level.and_then(|level| levels.get(level as usize)).or(levels.last())?
            }
            _ => Some((self.layout(), self.bits_per_key)),
        }
    }
}

fn deepest(levels: &[Option<(Layout, f64)>]) -> (Layout, f64) {
    levels.iter().rev().find_map(|level| *level).unwrap_or((Layout::Bloom, 10.0))
}
