//! A limit on the memory of filters, and the count of what they use. The engine resizes them to fit
//! it.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

/// The limit divided by this is kept free, for new tables' filters and for replaced ones that
/// readers are still using.
pub const RESERVE: usize = 32;

/// A limit on the table filters that are held in memory. Clones share it, and so can any number of
/// databases: give it to each with `Config::memory_limit`.
///
/// Filters that do not fit lose their least useful bits, and get them back when there is room.
/// Answers stay right at any limit, zero too.
///
/// ```
/// # use skipstone_core::doctest_names as skipstone;
/// let limit = skipstone::MemoryLimit::new(512 << 20);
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
    /// Whether the filters need balancing, because tables have been added or removed since the last
    /// time.
    needs_balancing: AtomicBool,
    /// How many filters are smaller than they could be.
    shrunk: AtomicUsize,
    balancing: Mutex<Balancing>,
    /// Resizes the filters to suit the limit. The engine sets it when a database first uses the limit.
    balancer: OnceLock<fn(&MemoryLimit)>,
}

/// The state that is kept from one balancing of the filters to the next.
#[derive(Default)]
pub struct Balancing {
    /// The bytes freed since the heap was last trimmed.
    pub untrimmed: usize,
    /// The earliest time for the next balancing in the background.
    pub not_before: Option<Instant>,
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

    #[doc(hidden)]
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    #[doc(hidden)]
    pub fn is_charged_to_cache(&self) -> bool {
        self.0.charged
    }

    /// Changes the limit, and returns once the filters have shrunk or grown to suit it. Growing
    /// reads them from disk, on this thread.
    pub fn set(&self, bytes: usize) {
        self.0.bytes.store(bytes, Ordering::Relaxed);
        self.0.balancer.get().inspect(|balance| balance(self));
    }

    /// Changes the limit, and leaves the filters to the background thread.
    #[doc(hidden)]
    pub fn set_without_waiting(&self, bytes: usize) {
        self.0.bytes.store(bytes, Ordering::Relaxed);
        self.request_balancing();
    }

    #[doc(hidden)]
    pub fn set_balancer(&self, balancer: fn(&Self)) {
        self.0.balancer.get_or_init(|| balancer);
    }

    fn after_exchange(&self, used: usize, old: usize, new: usize) -> Option<usize> {
        Some(used - old + new).filter(|&after| new <= old || after <= self.bytes())
    }

    /// Whether a filter of `old` bytes could be exchanged for one of `new`.
    #[doc(hidden)]
    pub fn has_room(&self, old: usize, new: usize) -> bool {
        self.after_exchange(self.used(), old, new).is_some()
    }

    /// Accounts for a filter going from `old` bytes to `new`. Returns false, with nothing changed,
    /// if there is no room.
    #[doc(hidden)]
    pub fn exchange(&self, old: usize, new: usize) -> bool {
        let update = |used: usize| self.after_exchange(used, old, new);
        self.0.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, update).is_ok()
    }

    /// Accounts for a filter that was in memory before the limit applied to it, whether or not there is room.
    #[doc(hidden)]
    pub fn take_over(&self, bytes: usize) {
        self.0.used.fetch_add(bytes, Ordering::Relaxed);
    }

    /// Whether any filter is below its full size.
    #[doc(hidden)]
    pub fn has_shrunk_any(&self) -> bool {
        self.0.shrunk.load(Ordering::Relaxed) > 0
    }

    /// Records that a full-size filter has shrunk (true), or that a shrunk one has regrown or gone
    /// (false).
    #[doc(hidden)]
    pub fn count_shrunk(&self, shrunk: bool) {
        let count = if shrunk { AtomicUsize::fetch_add } else { AtomicUsize::fetch_sub };
        count(&self.0.shrunk, 1, Ordering::Relaxed);
    }

    /// Called when a filter is added or removed. Requests a balancing if the limit is nearly used
    /// up or some filter could grow. Returns true if the request is new, so that the caller wakes
    /// the thread.
    #[doc(hidden)]
    pub fn request_balancing(&self) -> bool {
        let crowded = self.used() > self.bytes() - self.bytes() / RESERVE;
        (crowded || self.has_shrunk_any()) && !self.0.needs_balancing.swap(true, Ordering::AcqRel)
    }

    /// Whether a balancing has been requested.
    #[doc(hidden)]
    pub fn needs_balancing(&self) -> bool {
        self.0.needs_balancing.load(Ordering::Acquire)
    }

    #[doc(hidden)]
    pub fn balancing(&self) -> &Mutex<Balancing> {
        &self.0.balancing
    }

    /// Called when a balancing begins. Clears the request, since that balancing covers all changes
    /// so far.
    #[doc(hidden)]
    pub fn begin_balancing(&self) {
        self.0.needs_balancing.swap(false, Ordering::AcqRel);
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
