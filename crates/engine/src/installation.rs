//! An installation is Skipstone's state for one set of options. With a gate it serves exactly one
//! database. Without one, as after `install`, it serves every database that is opened with those options.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use skipstone_core::settings::Settings;
use skipstone_core::stats::Stats;

use crate::catalog::Catalog;
use crate::catalog::warnings::Topic;
use crate::gate::{Changed, Gate};
use crate::host::{FamilyInfo, FamilyOptions, Host, InfoLog, Service, TableProperties};
use crate::sync::lock;
use crate::waker;
use crate::workers::db_state::DbState;
use crate::workers::{balance, metrics_file, threads};

/// An open reads the filters that RocksDB left closed if there are this few, for at most this long.
const FEW_AT_OPEN: (usize, Duration) = (256, Duration::from_secs(2));

/// So does a flush, a compaction or an ingest, with those of its own tables that RocksDB has closed.
const FEW_AFTER_A_JOB: (usize, Duration) = (16, Duration::from_millis(100));

/// How long such a job waits for another thread that is bringing the gate up to date.
const JOB_PATIENCE: Duration = Duration::from_millis(100);

pub struct Installation {
    pub db_state: Arc<DbState>,
    /// The last process in which a database or table writer used the table factory, or else 0.
    used_in: AtomicU32,
    /// With no gate: the column families that have a setting, and that no database has shown yet.
    unseen: Mutex<BTreeSet<String>>,
}

/// Setting up and closing.
impl Installation {
    pub fn new(settings: &Settings, gated: bool) -> Arc<Self> {
        settings.memory_limit.as_ref().inspect(|limit| limit.set_balancer(balance::balance));
        let named = settings.families.keys().filter(|_| !gated);
        let installation = Self {
            db_state: Arc::new(DbState::new(settings, gated)),
            used_in: AtomicU32::new(0),
            unseen: Mutex::new(named.cloned().collect()),
        };
        // A gated database has its own copy of the options, so nobody can replace their table factory.
        if gated {
            installation.take_into_use();
        }
        Arc::new(installation)
    }

    /// Every way of opening or creating a column family asks this, so they all decide alike. `name` is
    /// `None` for options that may serve any column family.
    pub fn service_for(&self, name: Option<&str>, options: &FamilyOptions) -> Service {
        let settings = &self.catalog().settings;
        match self.check(name, options) {
            _ if name.is_some_and(|name| settings.of(name).is_off()) => Service::None,
            Err(_) => Service::None,
            Ok(()) if self.gate().is_some() && options.why_ungated().is_none() => {
                Service::TablesAndMemtables
            }
            Ok(()) => Service::Tables,
        }
    }

    /// Says why a column family's tables cannot have filters, if they cannot.
    pub fn check(
        &self,
        name: Option<&str>,
        options: &FamilyOptions,
    ) -> Result<(), skipstone_core::Error> {
        options.check(self.catalog().settings.promises_bytewise_equality(name))
    }

    /// Starts the gate of a database that has just opened, before anybody else can use it.
    pub fn opened(&self, path: &Path, families: Vec<Box<dyn Host>>, log: Option<Box<dyn InfoLog>>) {
        let catalog = self.catalog();
        catalog.database.get_or_init(|| path.to_owned());
        let names = BTreeSet::from_iter(families.iter().map(|family| family.info().name));
        catalog
            .settings
            .families
            .keys()
            .for_each(|name| catalog.note_name(name, names.contains(name)));
        self.add_families(families);
        self.db_state.load_queued(FEW_AT_OPEN.0, FEW_AT_OPEN.1);
        self.db_state.catch_up();
        let limit = catalog.limit();
        limit
            .filter(|limit| limit.needs_balancing() && catalog.queued() == 0)
            .inspect(|limit| balance::balance(limit));
        self.db_state.open(log);
        waker::BACKFILL.wake();
    }

    /// Starts to follow column families of the gated database, or warns that they cannot be served.
    pub fn add_families(&self, mut families: Vec<Box<dyn Host>>) {
        let catalog = self.catalog();
        families.retain(|family| {
            let FamilyInfo { name, options, order, .. } = family.info();
            catalog.note_name(&name, true);
            if catalog.settings.of(&name).is_off() {
                return false;
            }
            let refusal = self.check(Some(&name), &options).err();
            let warning = match &refusal {
                Some(error) => Some(format!("is not gated, and runs as stock RocksDB: {error}")),
                None => {
                    catalog.note_replaced(Some(&name), options.replaced_bits_per_key);
                    catalog.note_order(&name, order.is_bytewise());
                    options.why_ungated().map(|reason| format!("is not gated: {reason}"))
                }
            };
            catalog.warnings.set_for(&name, Topic::Unserved, warning);
            refusal.is_none()
        });
        self.gate().inspect(|gate| gate.publisher.attach(families));
    }

    /// Lets go of all that belongs to the database, which is about to close.
    pub fn close(&self) {
        // A thread that a forked child lacks may hold any of the locks.
        if self.catalog().is_inherited() {
            return std::mem::forget(self.db_state.clone());
        }
        self.db_state.catch_up();
        self.db_state.close();
        metrics_file::close(&self.db_state);
        self.db_state.remove_dead_sidecars();
        self.gate().inspect(|gate| gate.publisher.detach(|_| true));
    }
}

/// What RocksDB reports.
impl Installation {
    /// RocksDB validates options only when it opens a database for writing.
    pub fn opening_for_writing(&self, max_open_files: i32) {
        self.take_into_use().writable.store(true, Ordering::Relaxed);
        self.note_open_files(max_open_files);
    }

    /// Whether the user has vouched for the comparator that a table is read with.
    pub fn has_bytewise_promise(&self, table: &TableProperties) -> bool {
        let settings = &self.catalog().settings;
        match table.column_family.as_str() {
            // A gated column family has the table factory only if so.
            _ if self.gate().is_some() => true,
            "" => settings.each().all(|it| it.bytewise_equality),
            name => settings.of(name).bytewise_equality,
        }
    }

    /// Without a gate, a database shows its column families only when it flushes.
    pub fn match_names(&self, exists: impl Fn(&str) -> bool) {
        let unseen = lock(&self.unseen).clone();
        for name in unseen {
            let exists = exists(&name);
            self.catalog().note_name(&name, exists);
            if exists {
                lock(&self.unseen).remove(&name);
            }
        }
    }

    pub fn note_open_files(&self, most: i32) {
        self.catalog().tables_reopen.fetch_or(most != -1, Ordering::Relaxed);
    }

    /// A forked child may open databases with its parent's options, and needs threads for those.
    pub fn take_into_use(&self) -> &Arc<Catalog> {
        let process = std::process::id();
        let last = self.used_in.swap(process, Ordering::Relaxed);
        if last == 0 || (last != process && self.gate().is_none()) {
            let failure = threads::register(&self.db_state).err();
            let warning = failure
                .map(|it| format!("cannot start a thread, so no background work is done: {it}"));
            self.catalog().warnings.set(Topic::Threads, warning);
        }
        self.catalog()
    }

    pub fn factory_dropped(&self) {
        if self.used_in.load(Ordering::Relaxed) == 0 {
            let warning = "the table factory that install set was replaced or dropped before any database used it. \
                           Call install after set_block_based_table_factory and optimize_for_point_lookup";
            self.catalog().warnings.set(Topic::FactoryDropped, Some(warning));
        }
    }

    /// This is on a writer's thread, which waits for nobody.
    pub fn memtable_sealed(&self, family: &str) {
        if let Some(gate) = self.gate() {
            gate.publisher.catch_up_within(Changed::Named(family), Duration::ZERO);
            self.db_state.load_queued(0, Duration::ZERO);
        }
    }

    pub fn version_changed(&self, changed: Changed<'_>) {
        let Some(gate) = self.gate() else { return };
        gate.publisher.catch_up_within(changed, JOB_PATIENCE);
        self.db_state.load_queued(FEW_AFTER_A_JOB.0, FEW_AFTER_A_JOB.1);
        if gate.publisher.has_work() {
            gate.publisher.catch_up_within(Changed::None, JOB_PATIENCE);
        }
    }

    /// RocksDB takes listeners only from the database's options, and each column family may have an
    /// `install` of its own. A gate has all of its database's, and follows their tables itself.
    fn siblings(&self) -> impl Iterator<Item = Arc<Catalog>> {
        let all = if self.gate().is_some() { Vec::new() } else { threads::registered() };
        all.into_iter().filter(|other| other.gate.is_none()).map(|other| other.catalog.clone())
    }

    pub fn table_placed(&self, path: &Path, number: u64, family: &str, level: Option<u32>) {
        self.siblings().for_each(|catalog| catalog.place(path, number, family, level));
    }

    /// A secondary has caught up with its primary, which may have dropped a column family whose handle
    /// has already been destroyed.
    pub fn primary_followed(&self) {
        self.gate().inspect(|gate| gate.publisher.detach(|family| family.is_dropped()));
    }

    /// The handle of a dropped column family is being destroyed. In a database with no listener, this comes
    /// at the drop.
    pub fn family_dropped(&self, FamilyInfo { name, address, id, .. }: FamilyInfo) {
        self.gate()
            .inspect(|gate| gate.publisher.detach(|family| family.family().address() == address));
        self.catalog().forget_family(id, &name);
        self.catalog().note_name(&name, false);
        self.siblings().filter(|it| it.has_family(id)).for_each(|it| it.forget_family(id, &name));
    }
}

impl Installation {
    pub fn catalog(&self) -> &Arc<Catalog> {
        &self.db_state.catalog
    }

    #[inline]
    pub fn gate(&self) -> Option<&Gate> {
        self.db_state.gate.as_ref()
    }

    /// Reads every filter that would otherwise be left to load behind the open, or until lookups need it.
    pub fn load_all_filters(&self) {
        self.catalog().load_all();
        self.db_state.catch_up();
    }

    pub fn stats(&self) -> Stats {
        self.db_state.stats()
    }
}

/// One Prometheus page for all of this process's open databases that have a gate.
pub fn metrics_of_all() -> String {
    let open = threads::registered().into_iter().filter(|db_state| db_state.is_open());
    let named =
        |it: Arc<DbState>| Some((it.catalog.database.get()?.display().to_string(), it.stats()));
    let all = Vec::from_iter(open.filter_map(named));
    Stats::to_prometheus(all.iter().map(|(name, stats)| (name.as_str(), stats)))
}
