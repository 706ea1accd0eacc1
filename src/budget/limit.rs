//! The account of a limit on filter memory. `rocks::maintenance` makes the filters fit it.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// One part in this many is kept free, for new tables and for old copies on their way out.
pub(crate) const RESERVE: usize = 32;

/// A limit on the table filters that are held in memory. Clones share it, and so can any number of
/// databases: give it to each with [`Config::memory_limit`](crate::Config::memory_limit).
///
/// Filters that do not fit lose their least useful bits, and get them back when there is room.
/// Answers stay right at any limit, zero too.
///
/// ```
/// let limit = skipstone::MemoryLimit::new(512 << 20);
/// let config = skipstone::Config::default().memory_limit(&limit);
/// // Later, while the databases are running:
/// limit.set(256 << 20);
/// assert!(limit.used() <= 256 << 20);
/// ```
#[derive(Clone)]
pub struct MemoryLimit(Arc<Shared>);

#[derive(Default)]
struct Shared {
    bytes: AtomicUsize,
    used: AtomicUsize,
    charged: bool,
    /// Whether tables have come or gone since the last balancing.
    disturbed: AtomicBool,
    /// How many filters are smaller than they could be.
    shrunk: AtomicUsize,
    balancing: Mutex<Balancing>,
}

/// What one balancing of the filters leaves for the next.
#[derive(Default)]
pub(crate) struct Balancing {
    /// The bytes freed since the heap was last trimmed.
    pub(crate) untrimmed: usize,
    pub(crate) rest_until: Option<Instant>,
}

impl MemoryLimit {
    /// A limit of this many bytes.
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Shared { bytes: bytes.into(), ..Shared::default() }))
    }

    /// A limit whose filters are also charged to their tables' block cache, so that the cache's
    /// capacity covers both. They take at most half of a cache, whatever the limit.
    pub fn charged_to_block_cache(bytes: usize) -> Self {
        Self(Arc::new(Shared { bytes: bytes.into(), charged: true, ..Shared::default() }))
    }

    /// The limit.
    pub fn bytes(&self) -> usize {
        self.0.bytes.load(Ordering::Relaxed)
    }

    /// What the filters take now.
    pub fn used(&self) -> usize {
        self.0.used.load(Ordering::Relaxed)
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn is_charged_to_cache(&self) -> bool {
        self.0.charged
    }

    pub(crate) fn set_bytes(&self, bytes: usize) {
        self.0.bytes.store(bytes, Ordering::Relaxed);
    }

    fn after_exchange(&self, used: usize, old: usize, new: usize) -> Option<usize> {
        Some(used - old + new).filter(|&after| new <= old || after <= self.bytes())
    }

    /// Whether a filter of `old` bytes could be exchanged for one of `new`.
    pub(crate) fn has_room(&self, old: usize, new: usize) -> bool {
        self.after_exchange(self.used(), old, new).is_some()
    }

    /// False, with nothing changed, if there is no room.
    pub(crate) fn exchange(&self, old: usize, new: usize) -> bool {
        let update = |used: usize| self.after_exchange(used, old, new);
        self.0.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, update).is_ok()
    }

    /// Notes that a whole filter has shrunk, or that a shrunk one is whole again or gone.
    pub(crate) fn count_shrunk(&self, shrunk: bool) {
        let count = if shrunk { AtomicUsize::fetch_add } else { AtomicUsize::fetch_sub };
        count(&self.0.shrunk, 1, Ordering::Relaxed);
    }

    /// Notes that a filter has come or gone. Returns whether that calls for a balancing.
    pub(crate) fn disturb(&self) -> bool {
        let crowded = self.used() > self.bytes() - self.bytes() / RESERVE;
        (crowded || self.0.shrunk.load(Ordering::Relaxed) > 0)
            && !self.0.disturbed.swap(true, Ordering::AcqRel)
    }

    pub(crate) fn is_disturbed(&self) -> bool {
        self.0.disturbed.load(Ordering::Acquire)
    }

    pub(crate) fn balancing(&self) -> &Mutex<Balancing> {
        &self.0.balancing
    }

    /// A balancing has begun, and will take in all that has happened so far.
    pub(crate) fn settle(&self) {
        self.0.disturbed.swap(false, Ordering::AcqRel);
    }
}

impl fmt::Debug for MemoryLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryLimit")
            .field("bytes", &self.bytes())
            .field("used", &self.used())
            .finish()
    }
}
