//! Puts the parts together for one database, or for all that use one set of options. It works on
//! RocksDB's own objects, so that every binding can share it.

use std::any::Any;
use std::collections::BTreeSet;
use std::ffi::c_int;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::gate::state::Gate;
use super::maintenance::upkeep::Upkeep;
use super::maintenance::{metrics, workers};
use super::sys::{
    self, ColumnFamilyData, ColumnFamilyHandle, ColumnFamilyOptions, Layer, OptionFacts, Options,
    TableFile, lock,
};
use super::tables::bell;
use super::tables::catalog::Catalog;
use super::tables::warnings::Topic;
use crate::config::Config;
use crate::error::Error;
use crate::stats::Stats;

/// An open reads the filters that RocksDB left closed if there are this few, for at most this long.
const FEW_AT_OPEN: (usize, Duration) = (256, Duration::from_secs(2));

/// So does a flush, a compaction or an ingest, with those of its own tables that RocksDB has closed.
const FEW_AFTER_A_JOB: (usize, Duration) = (16, Duration::from_millis(100));

/// How long such a job waits for another thread that is bringing the gate up to date.
const JOB_PATIENCE: Duration = Duration::from_millis(100);

/// Something that must live as long as a column family does.
pub(super) struct Keepsake {
    _kept: Box<dyn Any + Send>,
}

pub(crate) struct Installation {
    this: Weak<Self>,
    pub(super) upkeep: Arc<Upkeep>,
    /// The last process in which a database or table writer took up the table factory, or else 0.
    used_in: AtomicU32,
    /// With no gate: the column families that have a setting, and that no database has shown yet.
    unseen: Mutex<BTreeSet<String>>,
}

impl ColumnFamilyOptions {
    pub(super) fn facts(&self) -> OptionFacts<'_> {
        // SAFETY: the names belong to the table factory and the comparator, which the options keep.
        unsafe { sys::sk_option_facts(self) }
    }

    /// Whether filters can serve a column family with these options, given its comparator promise.
    pub(super) fn check(&self, bytewise_equality: bool) -> Result<(), Error> {
        let facts = self.facts();
        if !facts.block_based {
            Err(Error::TableFormat { name: facts.table_format.text() })
        } else if !facts.aliasing_comparator.get().is_empty() && !bytewise_equality {
            Err(Error::Comparator { name: facts.aliasing_comparator.text() })
        } else {
            Ok(())
        }
    }

    fn why_ungated(&self) -> Option<&'static str> {
        match self.facts() {
            OptionFacts { skip_list: false, .. } => Some("its memtable is not a skip list"),
            // RocksDB checks a read's timestamp against the history that it has kept.
            OptionFacts { has_timestamps: true, .. } => Some("its keys have timestamps"),
            _ => None,
        }
    }
}

/// # Safety
/// Nothing else may be using `options`.
pub(super) unsafe fn keep_with_family(options: *mut ColumnFamilyOptions, kept: impl Any + Send) {
    let keepsake = Box::into_raw(Box::new(Keepsake { _kept: Box::new(kept) }));
    // SAFETY: the caller vouches for the options, and the adapter gives the keepsake back.
    unsafe { sys::sk_keep_with_family(options, keepsake.cast()) }
}

/// Setting up. The version of RocksDB must have been checked.
impl Installation {
    /// For options that may serve any number of databases.
    pub(super) fn ungated(config: &Config) -> Arc<Self> {
        Self::new(Upkeep::new(config, false))
    }

    /// For one database.
    pub(super) fn gated(config: &Config) -> (Arc<Self>, Arc<Gate>) {
        let installation = Self::new(Upkeep::new(config, true));
        let gate = installation.upkeep.gate.clone().expect("it was made with one");
        // Its options are its own, so nobody can replace their factory before it is used.
        installation.take_into_use();
        (installation, gate)
    }

    fn new(upkeep: Upkeep) -> Arc<Self> {
        let (upkeep, used_in) = (Arc::new(upkeep), AtomicU32::new(0));
        let named = upkeep.catalog.config.families.keys().filter(|_| upkeep.gate.is_none());
        let unseen = Mutex::new(named.cloned().collect());
        Arc::new_cyclic(|this| Self { this: this.clone(), upkeep, used_in, unseen })
    }

    /// A reference for the adapter to take over.
    fn share(&self) -> *const sys::Installation {
        Arc::into_raw(self.this.upgrade().expect("the caller holds it")).cast()
    }

    /// Has a database that is opened with `options` report its events.
    ///
    /// # Safety
    /// Nothing else may be using `options`.
    pub(super) unsafe fn listen(&self, options: *mut Options) {
        // SAFETY: the caller vouches for the options, and the adapter gives the reference back.
        unsafe {
            self.note_open_files(sys::sk_max_open_files(options));
            sys::sk_listen(options, self.share(), self.gate().is_some());
        }
    }

    /// The same, and makes the layer for that one database. It lives as long as either of them does.
    ///
    /// # Safety
    /// Nothing else may be using `options`.
    pub(super) unsafe fn prepare_database(&self, options: *mut Options) -> *mut Layer {
        // SAFETY: the caller vouches for the options, and the adapter gives the reference back.
        unsafe {
            self.listen(options);
            sys::sk_layer_new(options, self.share())
        }
    }

    /// Gives new tables the policy, and opened ones the shim.
    ///
    /// # Safety
    /// Nothing else may be using `options`, and they must have passed their check.
    pub(super) unsafe fn filter_tables(&self, options: *mut ColumnFamilyOptions, config: &Config) {
        // SAFETY: the caller vouches for the options, and the adapter gives the reference back.
        unsafe { sys::sk_filter_tables(options, self.share(), config.bits_per_key()) }
    }

    /// Gives a column family of a gated database all that its options allow, which may be nothing.
    /// Every way of opening or creating one comes through here, so they all decide alike.
    ///
    /// # Safety
    /// Nothing else may be using `options`.
    pub(super) unsafe fn prepare_family(
        &self,
        name: &str,
        options: *mut ColumnFamilyOptions,
        layer: &Layer,
    ) {
        let config = self.catalog().config.of(name);
        // SAFETY: the caller vouches for the options, and they are checked before each step.
        unsafe {
            if (*options).check(config.bytewise_equality).is_ok() {
                self.filter_tables(options, config);
                if (*options).why_ungated().is_none() {
                    sys::sk_filter_memtables(options, layer);
                }
            } else {
                // They may have been made from another column family's.
                sys::sk_unfilter_tables(options);
            }
        }
    }

    /// Puts the gate under a database that has just opened, before anybody else can use it.
    ///
    /// # Safety
    /// The database must have been opened with prepared options, the layer must be theirs, and the
    /// handles its own, of which there is at least one.
    pub(super) unsafe fn opened(&self, layer: *mut Layer, handles: &[&ColumnFamilyHandle]) {
        // SAFETY: the caller vouches for it all.
        unsafe {
            sys::sk_layer_cover(layer, handles[0]);
            self.adopt(handles);
        }
        let names = BTreeSet::from_iter(handles.iter().map(|it| it.family().facts().name.text()));
        for name in self.catalog().config.families.keys() {
            self.catalog().note_name(name, names.contains(name));
        }
        self.upkeep.load_queued(FEW_AT_OPEN.0, FEW_AT_OPEN.1);
        self.upkeep.catch_up();
        let limit = self.catalog().config.memory_limit.as_ref();
        limit
            .filter(|limit| limit.is_disturbed() && self.catalog().queued() == 0)
            .inspect(|limit| limit.balance());
        bell::BACKFILL.ring();
    }

    /// Starts to follow column families that were prepared, or says why they cannot be served.
    ///
    /// # Safety
    /// They must be those of the database that has this installation's layer.
    pub(super) unsafe fn adopt(&self, handles: &[&ColumnFamilyHandle]) {
        let mut served = Vec::new();
        for &handle in handles {
            let (facts, catalog) = (handle.family().facts(), self.catalog());
            let name = facts.name.text();
            let refusal = facts.options.check(catalog.config.of(&name).bytewise_equality).err();
            let warning = match (refusal, facts.options.why_ungated()) {
                (Some(error), _) => {
                    Some(format!("is not gated, and runs as stock RocksDB: {error}"))
                }
                (None, reason) => {
                    served.push((handle, reason.is_none()));
                    catalog.note_replaced(Some(&name), facts.options.facts().replaced_bits_per_key);
                    catalog.note_order(&name, facts.options.facts().in_byte_order);
                    reason.map(|reason| format!("is not gated: {reason}"))
                }
            };
            catalog.warnings.set_for(&name, Topic::Unserved, warning);
            catalog.note_name(&name, true);
        }
        // SAFETY: the layer calls `close` before the database closes.
        self.gate().inspect(|gate| unsafe { gate.publisher.attach(&served) });
    }

    /// Lets go of all that belongs to the database, which is about to close.
    pub(super) fn close(&self) {
        // A thread that a forked child lacks may hold any of the locks.
        if self.catalog().is_inherited() {
            return std::mem::forget(self.upkeep.clone());
        }
        metrics::close(&self.upkeep);
        self.upkeep.remove_dead_sidecars();
        self.gate().inspect(|gate| gate.publisher.detach_all());
    }
}

/// What RocksDB reports.
impl Installation {
    /// RocksDB validates options only when it opens a database for writing.
    pub(super) fn validate(
        &self,
        options: &ColumnFamilyOptions,
        max_open_files: c_int,
    ) -> Result<(), Error> {
        let catalog = self.take_into_use();
        catalog.writable.store(true, Ordering::Relaxed);
        self.note_open_files(max_open_files);
        options.check(catalog.config.each().any(|it| it.bytewise_equality))
    }

    /// Whether the user has vouched for the comparator that a table is read with.
    pub(super) fn vouches_for(&self, table: &TableFile) -> bool {
        let config = &self.catalog().config;
        match table.facts().family.text() {
            // A gated column family has the table factory only if so.
            _ if self.gate().is_some() => true,
            name if name.is_empty() => config.each().all(|it| it.bytewise_equality),
            name => config.of(&name).bytewise_equality,
        }
    }

    /// Without a gate, a database shows its column families only when it flushes.
    pub(super) fn match_names(&self, exists: impl Fn(&str) -> bool) {
        let unseen = lock(&self.unseen).clone();
        for name in unseen {
            let exists = exists(&name);
            self.catalog().note_name(&name, exists);
            if exists {
                lock(&self.unseen).remove(&name);
            }
        }
    }

    fn note_open_files(&self, most: c_int) {
        self.catalog().tables_reopen.fetch_or(most != -1, Ordering::Relaxed);
    }

    /// A forked child may open databases with its parent's options, and needs threads for those.
    pub(super) fn take_into_use(&self) -> &Arc<Catalog> {
        let process = std::process::id();
        let last = self.used_in.swap(process, Ordering::Relaxed);
        if last == 0 || (last != process && self.gate().is_none()) {
            let failure = workers::enrol(&self.upkeep).err();
            let warning = failure
                .map(|it| format!("cannot start a thread, so no background work is done: {it}"));
            self.catalog().warnings.set(Topic::Threads, warning);
        }
        self.catalog()
    }

    pub(super) fn factory_dropped(&self) {
        if self.used_in.load(Ordering::Relaxed) == 0 {
            let warning = "the table factory that install set was replaced or dropped before any database used it. \
                           Call install after set_block_based_table_factory and optimize_for_point_lookup";
            self.catalog().warnings.set(Topic::FactoryDropped, Some(warning));
        }
    }

    /// This is on a writer's thread, which waits for nobody.
    pub(super) fn memtable_sealed(&self) {
        if let Some(gate) = self.gate() {
            gate.publisher.catch_up_within(Duration::ZERO);
            self.upkeep.load_queued(0, Duration::ZERO);
        }
    }

    pub(super) fn version_changed(&self) {
        let Some(gate) = self.gate() else { return };
        gate.publisher.catch_up_within(JOB_PATIENCE);
        self.upkeep.load_queued(FEW_AFTER_A_JOB.0, FEW_AFTER_A_JOB.1);
        if gate.publisher.has_work() {
            gate.publisher.catch_up_within(JOB_PATIENCE);
        }
    }

    /// RocksDB takes listeners only from the database's options, and each column family may have an
    /// `install` of its own. A gate has all of its database's, and follows their tables itself.
    fn siblings(&self) -> impl Iterator<Item = Arc<Catalog>> {
        let all = if self.gate().is_some() { Vec::new() } else { workers::enrolled() };
        all.into_iter().filter(|other| other.gate.is_none()).map(|other| other.catalog.clone())
    }

    pub(super) fn table_placed(&self, path: &Path, number: u64, family: &str, level: Option<u32>) {
        self.siblings().for_each(|catalog| catalog.place(path, number, family, level));
    }

    pub(super) fn family_dropped(&self, family: &ColumnFamilyData) {
        let (id, name) = (family.facts().id, family.facts().name.text());
        self.gate().inspect(|gate| gate.publisher.detach(family));
        self.catalog().forget_family(id, &name);
        self.catalog().note_name(&name, false);
        self.siblings().filter(|it| it.has_family(id)).for_each(|it| it.forget_family(id, &name));
    }
}

impl Installation {
    pub(super) fn catalog(&self) -> &Arc<Catalog> {
        &self.upkeep.catalog
    }

    #[inline]
    pub(super) fn gate(&self) -> Option<&Gate> {
        self.upkeep.gate.as_deref()
    }

    /// Reads every filter that would otherwise be left to load behind the open.
    #[cfg(feature = "cli")]
    pub(super) fn load_all_filters(&self) {
        self.upkeep.load_queued(usize::MAX, Duration::MAX);
        self.upkeep.catch_up();
    }

    pub(super) fn stats(&self) -> Stats {
        self.upkeep.stats()
    }
}
