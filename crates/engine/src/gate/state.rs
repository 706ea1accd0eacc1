//! One database's gate: whether it is enabled, its snapshots and its counters.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use skipstone_core::filter::kernel::Kernel;
use skipstone_core::stats::GateStats;

use super::counters::{GateCounters, Outcome};
use super::probe::FamilySnapshot;
use super::publisher::Publisher;
use super::views::View;
use crate::catalog::Catalog;
use crate::catalog::warnings::Topic;
use crate::host::{ColumnFamily, GateDecision};

/// Answers reads of absent keys for one database, before RocksDB searches any memtable or table.
pub struct Gate {
    pub publisher: Publisher,
    enabled: AtomicBool,
    /// One rejected lookup in this many is checked against RocksDB. Zero means none.
    audit_one_in: AtomicU64,
    pub(super) kernel: Kernel,
    /// How many audits have found a key that the gate had ruled out.
    mismatches: AtomicU64,
}

impl Gate {
    pub fn new(catalog: Arc<Catalog>) -> Self {
        Self {
            enabled: AtomicBool::new(true),
            audit_one_in: AtomicU64::new(catalog.settings.audit_one_in.into()),
            kernel: Kernel::fastest(),
            mismatches: AtomicU64::new(0),
            publisher: Publisher::new(catalog),
        }
    }

    pub fn set_enabled(&self, enabled: bool) {
        if enabled {
            self.publisher.catalog.warnings.set(Topic::Audit, None::<&str>);
        }
        self.enabled.store(enabled, Ordering::Relaxed);
    }

    #[inline]
    pub fn is_enabled(&self) -> bool {
        self.enabled.load(Ordering::Relaxed)
    }

    pub fn set_audit(&self, one_in: u32) {
        self.audit_one_in.store(one_in.into(), Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn audit_one_in(&self) -> u64 {
        self.audit_one_in.load(Ordering::Relaxed)
    }

    /// What the table shim is told about a read that the gate sends on to RocksDB.
    #[inline]
    pub(super) fn passed(&self) -> GateDecision {
        if self.is_enabled() { GateDecision::Passed } else { GateDecision::GateDisabled }
    }

    #[inline(always)]
    pub(super) fn counters<'v>(&'v self, view: Option<&'v View>) -> &'v GateCounters {
        view.map_or(&self.publisher.metrics.unattributed, |view| &view.counters)
    }

    /// The column family's snapshot if it is up to date, or else the reason why the read must go to
    /// RocksDB unfiltered.
    #[inline(always)]
    pub(super) fn live_snapshot<'v>(
        &self,
        view: Option<&'v View>,
        family: &impl ColumnFamily,
    ) -> Result<&'v FamilySnapshot, Outcome> {
        if !self.is_enabled() {
            return Err(Outcome::SwitchedOff);
        }
        let snapshot = view.and_then(|view| view.snapshot.as_deref()).ok_or(Outcome::Ungated)?;
        if snapshot.is_live(family.live_version()) {
            Ok(snapshot)
        } else {
            self.publisher.request_refresh();
            Err(Outcome::CatchingUp)
        }
    }

    /// Called when an audit finds a key that the gate had ruled out. Disables the gate.
    #[cold]
    pub(super) fn report_mismatch(&self) {
        self.set_enabled(false);
        self.mismatches.fetch_add(1, Ordering::Relaxed);
        let warning =
            "an audit found a key that the gate had ruled out, so the gate switched itself off";
        self.publisher.catalog.warnings.set(Topic::Audit, Some(warning));
    }

    /// The statistics of the whole database, and of each column family. This does not refresh
    /// snapshots.
    pub fn stats(&self) -> (GateStats, BTreeMap<String, GateStats>) {
        let views = self.publisher.views.load();
        let snapshots = views.iter().filter_map(|view| view.snapshot.as_ref());
        let snapshots: usize = snapshots.map(|snapshot| snapshot.memory_bytes()).sum();
        let (mut total, mut shares) = self.publisher.metrics.stats();
        total.enabled = self.is_enabled();
        total.mismatches = self.mismatches.load(Ordering::Relaxed);
        total.memory_bytes =
            (snapshots + self.publisher.catalog.false_positives.memory_bytes()) as u64;
        shares.values_mut().for_each(|share| share.enabled = total.enabled);
        (total, shares)
    }
}
