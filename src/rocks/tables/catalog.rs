//! The tables that one installation has open, and the statistics over them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use crate::budget::tree::Tree;
use crate::config::Config;
use crate::rocks::maintenance::backfill;
use crate::rocks::maintenance::sidecars::Watch;
use crate::rocks::maintenance::workers;
use crate::rocks::sst::file::TableFile;
use crate::rocks::sys::lock;
use crate::rocks::tables::table::{Label, Table};
use crate::stats::{BackfillStats, ColumnFamilyStats, Counts, LevelStats, Stats, Unusable};

/// RocksDB takes listeners only from the database's options, so the one installed there must reach
/// the registries of all column families.
static REGISTRIES: Mutex<Vec<Weak<Registry>>> = Mutex::new(Vec::new());

/// A path, and what tells apart the tables that have had it.
type TableKey = (PathBuf, u64);

/// A table that is being opened.
pub(crate) struct Site<'a> {
    pub(crate) path: &'a Path,
    pub(crate) number: u64,
    pub(crate) level: Option<u32>,
    /// The same for every table of one column family, or zero.
    pub(crate) family: usize,
}

struct Slot {
    table: Arc<Table>,
    family: usize,
    /// The name of its column family as its siblings give it, where the table does not record one.
    inferred_name: String,
    users: usize,
}

impl Slot {
    fn label(&self) -> Label {
        let mut label = lock(&self.table.label).clone();
        if label.family.is_empty() {
            label.family.clone_from(&self.inferred_name);
        }
        label
    }
}

#[derive(Default)]
struct Books {
    open: BTreeMap<TableKey, Slot>,
    closed: BTreeMap<Label, Counts>,
    warnings: BTreeSet<String>,
    /// The keys in each column family's last flush.
    flush_keys: HashMap<String, f64>,
}

impl Books {
    /// An ingested table does not record its column family, but its siblings may. The name is kept, so
    /// that the table's counts stay where they were reported once it has closed.
    fn infer_names(&mut self) {
        let known = self.open.values().map(|slot| (slot.family, slot.label().family));
        let names: HashMap<usize, String> =
            known.filter(|(family, name)| *family != 0 && !name.is_empty()).collect();
        for slot in self.open.values_mut() {
            if let Some(name) = names.get(&slot.family) {
                slot.inferred_name.clone_from(name);
            }
        }
    }
}

pub(crate) struct Registry {
    pub(crate) config: Config,
    /// A gate's registry serves one database, where a file number names one table for good, so the
    /// shim and the gate can share it. Options may serve many databases, whose numbers collide.
    gated: bool,
    /// Whether RocksDB closes tables that are still live, under a finite `max_open_files`.
    pub(crate) tables_reopen: AtomicBool,
    /// Whether any database or table writer has taken up the installed table factory.
    pub(crate) in_use: AtomicBool,
    /// Whether a database has opened with these options for writing.
    pub(crate) writable: AtomicBool,
    pub(crate) watch: Watch,
    pub(crate) backfill: Mutex<BackfillStats>,
    refresh_gate: OnceLock<Box<dyn Fn() + Send + Sync>>,
    /// Rises whenever a table that is already open gains, loses or changes its filter.
    generation: AtomicU64,
    next_key: AtomicU64,
    books: Mutex<Books>,
}

impl Registry {
    pub(crate) fn new(config: &Config, gated: bool) -> Arc<Self> {
        let registry = Arc::new(Self {
            config: config.clone(),
            gated,
            tables_reopen: AtomicBool::new(false),
            in_use: AtomicBool::new(false),
            writable: AtomicBool::new(false),
            watch: Watch::default(),
            backfill: Mutex::default(),
            refresh_gate: OnceLock::new(),
            generation: AtomicU64::new(0),
            next_key: AtomicU64::new(0),
            books: Mutex::default(),
        });
        let mut all = lock(&REGISTRIES);
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&registry));
        drop(all);
        let mut started = workers::start();
        if config.backfill_rate > 0 {
            started = started.and(backfill::start(Arc::downgrade(&registry)));
        }
        if let Err(cause) = started {
            registry.warn(format!(
                "cannot start a thread, so sidecars and memory limits are not tended: {cause}"
            ));
        }
        registry
    }

    pub(crate) fn all() -> Vec<Arc<Self>> {
        lock(&REGISTRIES).iter().filter_map(Weak::upgrade).collect()
    }

    /// Finds the table among those that are open, or else loads it with the file that `open` gives.
    pub(crate) fn table<F: Deref<Target = TableFile>>(
        self: &Arc<Self>,
        site: &Site<'_>,
        open: impl FnOnce() -> Result<F, Unusable>,
    ) -> TableRef {
        self.in_use.store(true, Ordering::Relaxed);
        let distinct =
            if self.gated { site.number } else { self.next_key.fetch_add(1, Ordering::Relaxed) };
        let key = (site.path.to_owned(), distinct);
        let share = |slot: &mut Slot| {
            slot.users += 1;
            TableRef { table: slot.table.clone(), registry: self.clone(), key: key.clone() }
        };
        if let Some(slot) = lock(&self.books).open.get_mut(&key) {
            return share(slot);
        }
        let file = open();
        let family = file.as_ref().map(|file| file.facts().family.text()).unwrap_or_default();
        let (label, limit) = (Label { family, level: site.level }, &self.config.memory_limit);
        let reopens = !self.gated && self.tables_reopen.load(Ordering::Relaxed);
        if reopens && limit.is_some() {
            self.warn("with install and a finite max_open_files, a lookup that reopens a table reads its whole filter; Db does not".to_owned());
        }
        let table = Arc::new(Table::new(key.0.clone(), label, limit.clone(), reopens));
        table.load(file.as_deref().map_err(Clone::clone));
        let shared = share(lock(&self.books).open.entry(key.clone()).or_insert_with(|| {
            self.watch.table_opened(site.path);
            Slot { table, family: site.family, inferred_name: String::new(), users: 0 }
        }));
        limit.as_ref().inspect(|limit| limit.disturb());
        shared
    }

    pub(crate) fn tables(&self) -> Vec<Arc<Table>> {
        lock(&self.books).open.values().map(|slot| slot.table.clone()).collect()
    }

    /// The shape of each column family, as far as its open tables show it.
    pub(crate) fn trees(&self) -> HashMap<String, Tree> {
        let mut trees: HashMap<String, Tree> = HashMap::new();
        for table in self.tables() {
            if let Label { family, level: Some(level) } = lock(&table.label).clone() {
                trees.entry(family).or_default().add(level, table.held());
            }
        }
        for (family, &keys) in &lock(&self.books).flush_keys {
            trees.entry(family.clone()).or_default().flush_keys = keys;
        }
        trees
    }

    pub(crate) fn note_flush(&self, family: String, keys: f64) {
        lock(&self.books).flush_keys.insert(family, keys);
    }

    /// Each table, with the share of its column family's absent keys that ask it.
    pub(crate) fn tables_with_shares(&self) -> Vec<(Arc<Table>, f64)> {
        let trees = self.trees();
        let with_share = |table: Arc<Table>| {
            let label = lock(&table.label).clone();
            let place = label.level.zip(trees.get(&label.family));
            let share = place.map_or(1.0, |(level, tree)| tree.share(level, table.held().keys));
            (table, share)
        };
        self.tables().into_iter().map(with_share).collect()
    }

    pub(crate) fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    pub(crate) fn filters_changed(&self) {
        self.generation.fetch_add(1, Ordering::Release);
    }

    pub(crate) fn set_gate(&self, refresh: impl Fn() + Send + Sync + 'static) {
        self.refresh_gate.get_or_init(|| Box::new(refresh));
    }

    /// Has the gate, if there is one, let go of filters that have been replaced. The caller must
    /// hold no lock of a table's, nor RocksDB's mutex.
    pub(crate) fn refresh_gate(&self) {
        self.refresh_gate.get().inspect(|refresh| refresh());
    }

    pub(crate) fn warn(&self, warning: String) {
        if lock(&self.books).warnings.insert(warning.clone()) {
            tracing::warn!("{warning}");
        }
    }

    /// Records a table's column family, and its level if that is known, in whichever registry has it.
    pub(crate) fn relabel_everywhere(path: &Path, family: &str, level: Option<u32>) {
        for registry in Self::all() {
            let books = lock(&registry.books);
            for (_, slot) in books.open.range((path.to_owned(), 0)..=(path.to_owned(), u64::MAX)) {
                let mut label = lock(&slot.table.label);
                *label = Label { family: family.to_owned(), level: level.or(label.level) };
            }
        }
    }

    pub(crate) fn stats(&self) -> Stats {
        let mut books = lock(&self.books);
        books.infer_names();
        let mut levels: BTreeMap<Label, LevelStats> = BTreeMap::new();
        for (label, counts) in &books.closed {
            levels.entry(label.clone()).or_default().counts = *counts;
        }
        for slot in books.open.values() {
            let (level, table) = (levels.entry(slot.label()).or_default(), slot.table.stats());
            level.counts.add(&table.counts);
            level.tables.push(table);
        }

        let mut stats = Stats {
            warnings: books.warnings.iter().cloned().collect(),
            backfill: (self.config.backfill_rate > 0).then(|| *lock(&self.backfill)),
            ..Stats::default()
        };
        let mut families: BTreeMap<String, ColumnFamilyStats> = BTreeMap::new();
        for (label, level) in levels {
            let family = families.entry(label.family).or_default();
            stats.total.add(&level.counts);
            family.counts.add(&level.counts);
            family.levels.push(LevelStats { level: label.level, ..level });
        }
        stats.column_families = families
            .into_iter()
            .map(|(name, family)| ColumnFamilyStats { name, ..family })
            .collect();
        stats
    }
}

/// One user's hold on a table. When the last goes, so does the filter.
pub(crate) struct TableRef {
    table: Arc<Table>,
    pub(crate) registry: Arc<Registry>,
    key: TableKey,
}

impl Deref for TableRef {
    type Target = Arc<Table>;

    #[inline]
    fn deref(&self) -> &Arc<Table> {
        &self.table
    }
}

impl Drop for TableRef {
    fn drop(&mut self) {
        let mut books = lock(&self.registry.books);
        let Some(slot) = books.open.get_mut(&self.key) else { return };
        slot.users -= 1;
        if slot.users == 0 {
            let label = slot.label();
            books.open.remove(&self.key);
            let lookups = self.table.lookups();
            if lookups != Counts::default() {
                books.closed.entry(label).or_default().add(&lookups);
            }
            drop(books);
            self.registry.watch.table_closed(&self.table.path, self.table.sidecar_file());
            self.table.close();
        }
    }
}
