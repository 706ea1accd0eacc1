//! The one writer of what the gate's readers see.

use std::sync::Arc;

use arc_swap::ArcSwap;

use super::family::{Family, FamilyMirror};
use super::version::{FamilyHandle, FamilyKey};
use crate::rocks::tables::catalog::Registry;

pub(super) struct View {
    key: usize,
    pub(super) handle: FamilyHandle,
    pub(super) mirror: Arc<FamilyMirror>,
}

/// The mirrors of all gated column families, by handle. The default one is there twice, the first
/// time under [`FamilyKey::DEFAULT`].
#[derive(Default)]
pub(super) struct Views(Vec<View>);

impl Views {
    #[inline(always)]
    pub(super) fn get(&self, family: FamilyKey<'_>) -> Option<&View> {
        let index = if family == FamilyKey::DEFAULT {
            0
        } else {
            self.0.partition_point(|view| view.key < family.0)
        };
        self.0.get(index).filter(|view| view.key == family.0)
    }
}

#[derive(Default)]
pub(super) struct Publisher {
    /// Every handle here is alive: the gate removes a family before RocksDB frees its handle.
    pub(super) families: Vec<Family>,
    /// Views that readers may still hold. Freeing them here spares a reader that work.
    retired: Vec<Arc<Views>>,
}

impl Publisher {
    /// # Safety
    /// This thread must not hold RocksDB's mutex.
    pub(super) unsafe fn catch_up(&mut self, registry: &Arc<Registry>, views: &ArcSwap<Views>) {
        let mut changed = false;
        for family in &mut self.families {
            // SAFETY: the handle is alive while it is listed; the caller vouches for the mutex.
            changed |= unsafe { family.catch_up(registry) };
        }
        if changed {
            self.publish(views);
        }
    }

    pub(super) fn publish(&mut self, views: &ArcSwap<Views>) {
        let mut next = Vec::new();
        for family in &self.families {
            let Some(mirror) = &family.mirror else { continue };
            let view = View { key: family.key, handle: family.handle, mirror: mirror.clone() };
            if family.name == rocksdb::DEFAULT_COLUMN_FAMILY_NAME {
                // SAFETY: the handle is alive while it is listed.
                let handle = unsafe { family.handle.of_default_family() };
                next.push(View { key: FamilyKey::DEFAULT.0, handle, mirror: mirror.clone() });
            }
            next.push(view);
        }
        next.sort_by_key(|view| view.key);
        self.retired.push(views.swap(Arc::new(Views(next))));
    }

    /// Frees the old views that no reader holds, and returns whether any are left.
    pub(super) fn sweep(&mut self) -> bool {
        self.retired.retain(|views| Arc::strong_count(views) > 1);
        !self.retired.is_empty()
    }
}
