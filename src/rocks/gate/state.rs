//! One database's gate: its switch, its mirrors and its counts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::passage::Passage;
use super::probe::FamilyMirror;
use super::publisher::{Publisher, Views};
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
    pub(super) tallies: Tallies,
}

impl Gate {
    pub(crate) fn new(catalog: Arc<Catalog>) -> Self {
        Self {
            enabled: AtomicBool::new(true),
            audit_one_in: catalog.config.audit_one_in.into(),
            kernel: Kernel::fastest(),
            tallies: Tallies::new(),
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

    /// The column family's mirror, if it may answer now.
    #[inline(always)]
    pub(super) fn live_mirror<'v>(
        &self,
        views: &'v Views,
        family: &ColumnFamilyData,
    ) -> Result<&'v FamilyMirror, Tally> {
        if !self.enabled.load(Ordering::Relaxed) {
            return Err(Tally::SwitchedOff);
        }
        let mirror = views.get(family).ok_or(Tally::Ungated)?;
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
        self.tallies.mismatches.fetch_add(1, Ordering::Relaxed);
        let warning =
            "an audit found a key that the gate had ruled out, so the gate switched itself off";
        self.publisher.catalog.warnings.set(Topic::Audit, Some(warning));
    }

    /// This only looks: it takes no lock, and leaves a gate that is behind as it is.
    pub(crate) fn stats(&self) -> GateStats {
        let views = self.publisher.views.load();
        let mirrors: usize = views.0.iter().map(|(_, mirror)| mirror.memory_bytes()).sum();
        GateStats {
            enabled: self.enabled.load(Ordering::Relaxed),
            memory_bytes: (mirrors + self.publisher.catalog.false_positives.memory_bytes()) as u64,
            ..self.tallies.stats()
        }
    }
}
