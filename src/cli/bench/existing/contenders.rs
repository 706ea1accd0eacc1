//! Three read-only opens of one copy of a database: as it is, as stock RocksDB at its best, and with Skipstone.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use rocksdb::{DB, DEFAULT_COLUMN_FAMILY_NAME, Options};

use crate::cli::bench::ribbon::ribbon_setting;
use crate::cli::{database, progress};
use crate::{ColumnFamilyDescriptor, Config, Db};
use skipstone_adapter::binding::foreign::FamilyToOpen;
use skipstone_adapter::binding::private_copy::PrivateCopy;
use skipstone_adapter::binding::reading::families_of_copy;
use skipstone_adapter::binding::saved_options::{change, is_block_based, share_block_cache};
use skipstone_adapter::binding::tuned_stock::TunedStock;
use skipstone_adapter::offline::last_run::LastRun;

/// Each thread that opens a table holds about 30 bytes for each of its keys, while it builds a Ribbon filter.
const OPENING_THREADS: i32 = 4;

pub(super) enum Contender {
    Stock(DB),
    Gated(Db),
}

impl Contender {
    /// Skipstone too is read through this, as C and C++ read it.
    pub(super) fn db(&self) -> &DB {
        match self {
            Self::Stock(db) => db,
            Self::Gated(db) => db,
        }
    }

    /// The bytes that Skipstone holds in table filters, and those that it holds beside them.
    pub(super) fn memory(&self) -> Option<(u64, u64)> {
        let Self::Gated(db) = self else { return None };
        let stats = db.stats();
        Some((stats.total.memory_bytes, stats.gate?.memory_bytes))
    }
}

/// What the three opens have in common.
pub(super) struct Setup<'a> {
    pub(super) copy: &'a PrivateCopy,
    /// How the original last ran.
    pub(super) run: &'a LastRun,
    /// The names of the column families that are raced.
    pub(super) raced: &'a [String],
    /// Each open gets a block cache of its own.
    pub(super) cache_bytes: u64,
}

impl Setup<'_> {
    /// The raced column families, and the default one, without which RocksDB opens no other.
    fn families(&self, folder: &Path) -> Result<Vec<FamilyToOpen>> {
        let mut families = families_of_copy(folder, None, 3)?;
        families.retain(|it| {
            self.raced.contains(&it.live.name) || it.live.name == DEFAULT_COLUMN_FAMILY_NAME
        });
        let mut with_cache = Options::default();
        let cache = format!("block_based_table_factory={{block_cache={}}}", self.cache_bytes);
        change(&mut with_cache, &cache).map_err(anyhow::Error::msg)?;
        for FamilyToOpen { live, options } in
            families.iter_mut().filter(|it| is_block_based(&it.options))
        {
            // RocksDB cannot load a policy that was set through its C API. Any of its own reads them all.
            if !self.run.family(&live.name).no_filter_policy {
                change(options, "block_based_table_factory={filter_policy=bloomfilter:10}")
                    .map_err(anyhow::Error::msg)?;
            }
            share_block_cache(options, &with_cache);
        }
        families[0].options.set_max_file_opening_threads(OPENING_THREADS);
        Ok(families)
    }

    fn open(
        &self,
        folder: &Path,
        families: Vec<FamilyToOpen>,
        config: Option<&Config>,
    ) -> Result<Contender> {
        let options = families[0].options.clone();
        let named = families.into_iter().map(|it| (it.live.name, it.options));
        let Some(config) = config else {
            return Ok(Contender::Stock(DB::open_cf_with_opts_for_read_only(
                &options, folder, named, false,
            )?));
        };
        let default = [DEFAULT_COLUMN_FAMILY_NAME.to_owned()];
        let unraced = if self.raced.contains(&default[0]) { &[][..] } else { &default };
        let config = database::off_for(config.clone(), unraced);
        let families = named.map(|(name, options)| ColumnFamilyDescriptor::new(name, options));
        let db = Db::open_cf_descriptors_read_only(&options, folder, families, false, &config);
        Ok(Contender::Gated(
            db.map_err(|error| anyhow!(database::cause_of(error)))?.with_all_filters(),
        ))
    }

    pub(super) fn open_current(&self) -> Result<Contender> {
        let (_bar, folder) = (progress::bar("opening the database", None), self.copy.path());
        let ran_skipstone =
            self.raced.iter().any(|name| self.run.family(name).skipstone == Some(true));
        let logged = self.run.setting.as_ref().and_then(|setting| setting.parse().ok());
        self.open(
            &folder,
            self.families(&folder)?,
            ran_skipstone.then(|| logged.unwrap_or_default()).as_ref(),
        )
    }

    /// Its filters take `bits_per_key` in tables of about `table_keys` keys.
    pub(super) fn open_tuned(
        &self,
        bits_per_key: f64,
        table_keys: usize,
    ) -> Result<(Contender, TunedStock)> {
        let (_bar, folder) =
            (progress::bar("building RocksDB's Ribbon filters", None), self.copy.path());
        let tuned = TunedStock::new(ribbon_setting(bits_per_key, table_keys, self.copy.scratch())?);
        let mut families = self.families(&folder)?;
        families
            .iter_mut()
            .filter(|it| self.raced.contains(&it.live.name))
            .for_each(|it| tuned.apply_to(&mut it.options));
        Ok((
            self.open(&folder, families, None).context("cannot open it with Ribbon filters")?,
            tuned,
        ))
    }

    /// `folder` is a duplicate of the copy, which has been backfilled.
    pub(super) fn open_skipstone(&self, folder: &Path, config: &Config) -> Result<Contender> {
        let _bar = progress::bar("opening the database with Skipstone", None);
        let mut families = self.families(folder)?;
        families.iter_mut().for_each(|family| family.options.set_optimize_filters_for_hits(false));
        self.open(folder, families, Some(config))
    }
}
