//! Opening and closing a fake database, and creating and dropping its column families.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use skipstone_core::budget::limit::MemoryLimit;
use skipstone_core::settings::Settings;
use skipstone_core::stats::{GateStats, Stats};
use skipstone_engine::host::{BlockCache, Host, Order, TableOptions};
use skipstone_engine::installation::Installation;

use super::cache::Cache;
use super::family::{Family, fixed_prefix};
use super::table::Disk;
use super::version::{FamilyData, FamilyHost};

pub struct Options {
    /// Skipstone's setting, as text.
    pub setting: &'static str,
    pub memory_limit: Option<MemoryLimit>,
    /// A block cache, with `cache_index_and_filter_blocks`.
    pub cache: Option<Cache>,
    /// Only the engine is told of this. Tests close readers themselves.
    pub max_open_files: i32,
    pub order: Order,
    /// The length of a fixed prefix extractor.
    pub prefix_len: Option<usize>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            setting: "compact:10",
            memory_limit: None,
            cache: None,
            max_open_files: -1,
            order: Order::Bytewise,
            prefix_len: None,
        }
    }
}

/// A database with a gate. It derefs to its default column family, and closes when it is dropped.
pub struct Db(Family);

impl Db {
    pub fn open() -> Self {
        Self::open_with(Options::default())
    }

    pub fn open_with(options: Options) -> Self {
        Self::open_existing(options, |_| ()).0
    }

    /// `fill` makes the files that the database has before it opens. It must send no event.
    pub fn open_existing<T>(options: Options, fill: impl FnOnce(&Family) -> T) -> (Self, T) {
        let mut settings: Settings = options.setting.parse().unwrap();
        settings.memory_limit = options.memory_limit;
        let disk = Disk::new(TableOptions {
            cache_filters: options.cache.is_some(),
            block_cache: options.cache.map(|cache| Arc::new(cache) as Arc<dyn BlockCache>),
            ..Default::default()
        });
        let data = FamilyData::new(
            "default",
            options.order,
            options.prefix_len.map(fixed_prefix),
            disk.clone(),
        );
        let db = Self(Family::new(Installation::new(&settings, true), disk, data));
        db.installation.note_open_files(options.max_open_files);
        let filled = fill(&db);
        db.installation.opening_for_writing(options.max_open_files);
        db.installation.opened(&db.disk.folder, vec![host_of(&db)], None);
        (db, filled)
    }

    pub fn create_family(&self, name: &str) -> Family {
        let data = FamilyData::new(name, Order::Bytewise, None, self.disk.clone());
        let family = Family::new(self.installation.clone(), self.disk.clone(), data);
        self.installation.add_families(vec![host_of(&family)]);
        family
    }

    /// Drops a column family, and destroys its handle.
    pub fn drop_family(&self, family: &Family) {
        family.data.dropped.store(true, SeqCst);
        self.installation.family_dropped(host_of(family).info());
        family.close_readers();
    }

    pub fn stats(&self) -> Stats {
        self.installation.stats()
    }

    pub fn gate_stats(&self) -> GateStats {
        self.stats().gate.unwrap()
    }
}

fn host_of(family: &Family) -> Box<dyn Host> {
    Box::new(FamilyHost(family.data.clone()))
}

impl Deref for Db {
    type Target = Family;

    fn deref(&self) -> &Family {
        &self.0
    }
}

impl Drop for Db {
    fn drop(&mut self) {
        self.installation.close();
        self.close_readers();
        self.disk.close();
    }
}
