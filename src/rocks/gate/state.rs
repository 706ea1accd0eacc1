//! One database's gate: its switch, its mirrors and its counts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::passage::Passage;
use super::probe::FamilyMirror;
use super::publisher::{Publisher, View};
use super::tally::{Tallies, Tally};
use crate::filter::kernel::Kernel;
use crate::rocks::sys::ColumnFamilyData;
use crate::rocks::tables::catalog::Catalog;
use crate::rocks::tables::warnings::Topic;
use crate::stats::GateStats;

pub(crate) struct Gate {
    pub(crate) publisher: Publisher,
    enabled: AtomicBool,
    pub(super) audit_one_in: u64,
    pub(super) kernel: Kernel,
    mismatches: AtomicU64,
}

impl Gate {
    pub(crate) fn new(catalog: Arc<Catalog>) -> Self {
        Self {
            enabled: AtomicBool::new(true),
            audit_one_in: catalog.config.audit_one_in.into(),
            kernel: Kernel::fastest(),
            mismatches: AtomicU64::new(0),
            publisher: Publisher::new(catalog),
        }
    }

    pub(crate) fn set_enabled(&self, enabled: bool) {
        if enabled {
            self.publisher.catalog.warnings.set(Topic::Audit, None::<&str>);
        }
        self.enabled.store(enabled, Ordering::Relaxed);
    }

    /// What a read carries that the gate lets through.
    #[inline]
    pub(super) fn passage(&self) -> Passage {
        if self.enabled.load(Ordering::Relaxed) { Passage::Granted } else { Passage::Doubted }
    }

    #[inline(always)]
    pub(super) fn tallies<'v>(&'v self, view: Option<&'v View>) -> &'v Tallies {
        view.map_or(&self.publisher.ledger.nameless, |view| &view.tallies)
    }

    /// The column family's mirror, if it may answer now.
    #[inline(always)]
    pub(super) fn live_mirror<'v>(
        &self,
        view: Option<&'v View>,
        family: &ColumnFamilyData,
    ) -> Result<&'v FamilyMirror, Tally> {
        if !self.enabled.load(Ordering::Relaxed) {
            return Err(Tally::SwitchedOff);
        }
        let mirror = view.and_then(|view| view.mirror.as_deref()).ok_or(Tally::Ungated)?;
        if mirror.is_live(family.live_version_number()) {
            Ok(mirror)
        } else {
            self.publisher.summon();
            Err(Tally::CatchingUp)
        }
    }

    #[cold]
    pub(super) fn report_mismatch(&self) {
        self.set_enabled(false);
        self.mismatches.fetch_add(1, Ordering::Relaxed);
        let warning =
            "an audit found a key that the gate had ruled out, so the gate switched itself off";
        self.publisher.catalog.warnings.set(Topic::Audit, Some(warning));
    }

    /// The total, and each column family's share. A gate that is behind is left as it is.
    pub(crate) fn stats(&self) -> (GateStats, BTreeMap<String, GateStats>) {
        let views = self.publisher.views.load();
        let mirrors = views.0.iter().filter_map(|view| view.mirror.as_ref());
        let mirrors: usize = mirrors.map(|mirror| mirror.memory_bytes()).sum();
        let (mut total, mut shares) = self.publisher.ledger.stats();
        total.enabled = self.enabled.load(Ordering::Relaxed);
        total.mismatches = self.mismatches.load(Ordering::Relaxed);
        total.memory_bytes =
            (mirrors + self.publisher.catalog.false_positives.memory_bytes()) as u64;
        shares.values_mut().for_each(|share| share.enabled = total.enabled);
        (total, shares)
    }
}
