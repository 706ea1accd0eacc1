//! The gate: answers absent keys before RocksDB is entered. `docs/gate.md` says why it is right.

mod family;
mod index;
pub(super) mod lookup;
pub(super) mod memtable;
mod protocol;
mod publisher;
mod sync;
pub(super) mod version;

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, JoinHandle, Thread};
use std::time::Duration;

use arc_swap::ArcSwap;
use rocksdb::{AsColumnFamilyRef, Options};

use self::family::Family;
use self::lookup::Tally;
use self::memtable::MemtableSource;
use self::publisher::{Publisher, Views};
use self::version::{FamilyHandle, FamilyKey};
use crate::filter::kernel::Kernel;
use crate::rocks::sys::{lock, raw_options, shield};
use crate::rocks::tables::catalog::Registry;
use crate::stats::counters::Counters;
use crate::stats::{GateStats, Stats, StoodAside};

unsafe extern "C" {
    fn sk_listen_for_gate(options: *mut c_void, gate: *const c_void);
}

/// How soon the keeper looks again at old views that a reader still held.
const SWEEP_INTERVAL: Duration = Duration::from_millis(10);

/// How often it looks for changes that RocksDB sent no event for, and that no reader has met.
const IDLE_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Gate {
    views: ArcSwap<Views>,
    enabled: AtomicBool,
    audit_one_in: u64,
    kernel: Kernel,
    counters: Counters,
    mismatches: AtomicU64,
    /// Set when the keeper has been woken and has not yet started work.
    summoned: AtomicBool,
    keeper: OnceLock<Thread>,
    closing: AtomicBool,
    publisher: Mutex<Publisher>,
    pub(super) registry: Arc<Registry>,
}

impl Gate {
    pub(super) fn set_enabled(&self, enabled: bool) {
        self.enabled.store(enabled, Ordering::Relaxed);
    }

    /// Starts to serve a column family, or records why it cannot be served.
    ///
    /// # Safety
    /// `handle` must come from the database whose options were given to [`RunningGate::start`].
    pub(super) unsafe fn attach(
        &self,
        name: &str,
        handle: &impl AsColumnFamilyRef,
        memtables: Result<Arc<MemtableSource>, String>,
    ) {
        // SAFETY: the caller vouches for the handle, and the listener reports its end.
        let family = Family::new(
            name.to_owned(),
            FamilyKey::of(handle).0,
            unsafe { FamilyHandle::of(handle) },
            memtables,
        );
        let mut publisher = lock(&self.publisher);
        publisher.families.retain(|other| other.handle != family.handle);
        publisher.families.push(family);
    }

    /// Brings every mirror up to date. RocksDB runs none of our callers under its mutex.
    pub(super) fn catch_up(&self) {
        if self.catch_up_with(&mut lock(&self.publisher)) {
            self.summon_keeper();
        }
    }

    /// Returns whether old views remain to be freed.
    fn catch_up_with(&self, publisher: &mut Publisher) -> bool {
        // SAFETY: only our own threads, the user's calls and the listener get here, all without the mutex.
        unsafe { publisher.catch_up(&self.registry, &self.views) };
        publisher.sweep()
    }

    /// Takes no lock, so that readers may call it.
    #[cold]
    fn summon_keeper(&self) {
        if !self.summoned.load(Ordering::Relaxed) && !self.summoned.swap(true, Ordering::AcqRel) {
            self.keeper.get().inspect(|keeper| keeper.unpark());
        }
    }

    fn keep(&self) {
        while !self.closing.load(Ordering::Acquire) {
            self.summoned.swap(false, Ordering::AcqRel);
            let views_remain = shield(false, || self.catch_up_with(&mut lock(&self.publisher)));
            thread::park_timeout(if views_remain { SWEEP_INTERVAL } else { IDLE_INTERVAL });
        }
    }

    fn detach(&self, is_going: impl Fn(&Family) -> bool) {
        let mut publisher = lock(&self.publisher);
        let gone: Vec<Family> =
            publisher.families.extract_if(.., |family| is_going(family)).collect();
        if !gone.is_empty() {
            publisher.publish(&self.views);
            publisher.sweep();
        }
    }

    pub(super) fn stats(&self) -> Stats {
        let mut publisher = lock(&self.publisher);
        self.catch_up_with(&mut publisher);
        let mut stats = self.registry.stats();
        let mut memory_bytes = 0;
        for family in &publisher.families {
            if let Some(reason) = family.why_ungated() {
                stats
                    .warnings
                    .push(format!("column family {:?} is not gated: {reason}", family.name));
            }
            if let Some(mirror) = &family.mirror {
                memory_bytes += mirror.tables.memory_bytes();
                memory_bytes +=
                    mirror.memtables.iter().map(|filter| filter.memory_bytes()).sum::<usize>();
            }
        }
        let sum = |tally: Tally| self.counters.sum(tally as usize);
        let stood_aside = StoodAside {
            switched_off: sum(Tally::SwitchedOff),
            catching_up: sum(Tally::CatchingUp),
            ungated_column_family: sum(Tally::Ungated),
            unfiltered_table: sum(Tally::UnfilteredTable),
        };
        if stood_aside.ungated_column_family > 0
            && publisher.families.iter().all(|family| family.why_ungated().is_none())
        {
            let cause = "some reads used a column family that has been dropped, or that Db::create_cf did not make, and is not gated";
            stats.warnings.push(cause.to_owned());
        }
        stats.gate = Some(GateStats {
            enabled: self.enabled.load(Ordering::Relaxed),
            rejected: sum(Tally::Rejected),
            passed: sum(Tally::Passed),
            stood_aside,
            audited: sum(Tally::Audited),
            mismatches: self.mismatches.load(Ordering::Relaxed),
            memory_bytes: memory_bytes as u64,
        });
        stats
    }
}

/// A gate with its keeper, the thread that catches up when no event prompts it. Must be dropped
/// before the database closes.
pub(super) struct RunningGate {
    gate: Arc<Gate>,
    keeper: Option<JoinHandle<()>>,
}

impl RunningGate {
    /// Makes a gate for the one database that will be opened with `options`.
    pub(super) fn start(options: &mut Options, registry: Arc<Registry>) -> std::io::Result<Self> {
        let gate = Arc::new(Gate {
            views: ArcSwap::default(),
            enabled: AtomicBool::new(true),
            audit_one_in: registry.config.audit_one_in.into(),
            kernel: Kernel::fastest(),
            counters: Counters::new(),
            mismatches: AtomicU64::new(0),
            summoned: AtomicBool::new(false),
            keeper: OnceLock::new(),
            closing: AtomicBool::new(false),
            publisher: Mutex::default(),
            registry,
        });
        let weak = Arc::downgrade(&gate);
        gate.registry.set_gate(move || weak.upgrade().iter().for_each(|gate| gate.catch_up()));
        let kept = gate.clone();
        let keeper =
            thread::Builder::new().name("skipstone-gate".to_owned()).spawn(move || kept.keep())?;
        gate.keeper.get_or_init(|| keeper.thread().clone());
        // SAFETY: we have the options to ourselves, and the adapter gives the gate back through
        // `skipstone_gate_release`.
        unsafe { sk_listen_for_gate(raw_options(options), Arc::into_raw(gate.clone()).cast()) };
        Ok(Self { gate, keeper: Some(keeper) })
    }
}

impl std::ops::Deref for RunningGate {
    type Target = Gate;

    #[inline(always)]
    fn deref(&self) -> &Gate {
        &self.gate
    }
}

impl Drop for RunningGate {
    fn drop(&mut self) {
        self.closing.store(true, Ordering::Release);
        if let Some(keeper) = self.keeper.take() {
            keeper.thread().unpark();
            // The keeper absorbs its own panics.
            let _ = keeper.join();
        }
        self.detach(|_| true);
    }
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_gate_catch_up(gate: &Gate, on_write_path: bool) {
    shield((), || {
        if !on_write_path {
            return gate.catch_up();
        }
        // A writer must not wait while another thread loads a filter.
        if gate
            .publisher
            .try_lock()
            .map_or(true, |mut publisher| gate.catch_up_with(&mut publisher))
        {
            gate.summon_keeper();
        }
    });
}

#[unsafe(no_mangle)]
extern "C" fn skipstone_gate_forget(gate: &Gate, handle: FamilyHandle) {
    shield((), || gate.detach(|family| family.handle == handle));
}

/// # Safety
/// `gate` must come from `Arc::into_raw`, and not be used again.
#[unsafe(no_mangle)]
unsafe extern "C" fn skipstone_gate_release(gate: *const Gate) {
    // SAFETY: the caller vouches for the pointer.
    shield((), || drop(unsafe { Arc::from_raw(gate) }));
}
