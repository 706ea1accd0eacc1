//! A limit on the memory that table filters take.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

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
pub struct MemoryLimit(pub(crate) Arc<Shared>);

#[derive(Default)]
pub(crate) struct Shared {
    pub(crate) bytes: AtomicUsize,
    pub(crate) used: AtomicUsize,
    pub(crate) charged: bool,
    /// Whether tables have come or gone since the last balancing.
    pub(crate) disturbed: AtomicBool,
    /// Held while balancing. Counts the bytes freed since the heap was last trimmed.
    pub(crate) balancing: Mutex<usize>,
    pub(crate) reading: Mutex<()>,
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

    /// Changes the limit, and returns once the filters have shrunk or grown to suit it. Growing
    /// reads them from disk, on this thread.
    pub fn set(&self, bytes: usize) {
        self.0.bytes.store(bytes, Ordering::Relaxed);
        self.balance();
    }

    /// The limit.
    pub fn bytes(&self) -> usize {
        self.0.bytes.load(Ordering::Relaxed)
    }

    /// What the filters take now.
    pub fn used(&self) -> usize {
        self.0.used.load(Ordering::Relaxed)
    }

    /// A filter is read whole before it is cut to fit, so only one is read at a time.
    pub(crate) fn turn_to_read(&self) -> MutexGuard<'_, ()> {
        crate::rocks::sys::lock(&self.0.reading)
    }

    pub(crate) fn disturb(&self) {
        if !self.0.disturbed.swap(true, Ordering::AcqRel) {
            crate::rocks::maintenance::workers::wake();
        }
    }

    pub(crate) fn balance_if_disturbed(&self) {
        if self.0.disturbed.load(Ordering::Acquire) {
            self.balance();
        }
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
