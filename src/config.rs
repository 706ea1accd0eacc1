//! [`Config`]: the user's settings.

use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use skipstone_core::budget::limit::MemoryLimit;
use skipstone_core::settings::Settings;

use crate::error::Error;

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
/// | `auto:10;events=off` | the first, except that `events` runs as stock RocksDB |
/// | `auto:10+ranges:16` | the same, and a range filter of about 16 bits a key beside it; from 4 to 64 |
/// | `auto:10+stock` | the filter that your own options ask for, with ours beside it, so that going back is never slow |
/// | `auto:10+bytewise` | the same as `auto:10`, [whatever the comparator](Self::assume_bytewise_equality) |
/// | `auto:10+audit:1000+memory:64MiB+backfill:8MiB` | the same, with an [audit](Self::audit), a memory limit and backfill |
///
/// ```
/// let config: skipstone::Config = "bloom:0.1%".parse()?;
/// assert_eq!(config.to_string(), "bloom:15.57");
/// # Ok::<(), skipstone::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Config(pub(crate) Settings);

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
        self.0.set_column_family(name.into(), config.0);
        self
    }

    /// Vouches that the comparator calls two keys equal only when their bytes are, timestamps
    /// aside. RocksDB cannot tell this of a comparator written in Rust, so Skipstone refuses one
    /// until you say so. If it is untrue, as of a case-blind comparator, lookups will miss keys.
    #[must_use]
    pub fn assume_bytewise_equality(mut self, bytewise_equality: bool) -> Self {
        self.0.bytewise_equality = bytewise_equality;
        self
    }

    /// Has the gate recheck one of every `one_in` keys that it rejects against RocksDB. If RocksDB
    /// has the key, the caller gets it, the gate switches itself off, and the statistics say so.
    /// Zero, the default, rechecks none. Seeks and `key_may_exist` are never rechecked.
    #[must_use]
    pub fn audit(mut self, one_in: u32) -> Self {
        self.0.audit_one_in = one_in;
        self
    }

    /// Keeps the table filters in memory within `limit`.
    #[must_use]
    pub fn memory_limit(mut self, limit: &MemoryLimit) -> Self {
        self.0.memory_limit = Some(limit.clone());
        self
    }

    /// Has a writable database do what `Backfill` does, in the background, reading
    /// at most this many bytes a second. Zero, the default, turns it off.
    #[must_use]
    pub fn backfill(mut self, bytes_per_second: u64) -> Self {
        self.0.backfill_rate = bytes_per_second;
        self
    }

    /// The size that this setting asks for. For a list of levels it is that of the deepest one with
    /// a filter, or 10 if none has.
    pub fn bits_per_key(&self) -> f64 {
        self.0.bits_per_key()
    }
}

impl FromStr for Config {
    type Err = Error;

    fn from_str(setting: &str) -> Result<Self, Error> {
        Ok(Self(setting.parse()?))
    }
}

impl fmt::Display for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Lets [`FilterBuilder::new`](crate::FilterBuilder::new) take a `&Config`. `Settings` is not a stable type.
impl Deref for Config {
    type Target = Settings;

    fn deref(&self) -> &Settings {
        &self.0
    }
}
