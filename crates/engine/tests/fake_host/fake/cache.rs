//! A block cache that only keeps account of its room.

use std::sync::{Arc, Mutex};

use skipstone_engine::host::{BlockCache, Placeholders};
use skipstone_engine::sync::lock;

/// Clones are the same cache.
#[derive(Clone)]
pub struct Cache(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    capacity: usize,
    strict: bool,
    /// The bytes of blocks that are in use, which cannot make way for placeholders.
    pinned: usize,
    charged: usize,
    evicted: bool,
}

impl Cache {
    pub fn new(capacity: usize) -> Self {
        Self(Arc::new(Mutex::new(State { capacity, ..State::default() })))
    }

    /// One with `strict_capacity_limit`.
    pub fn strict(capacity: usize) -> Self {
        Self(Arc::new(Mutex::new(State { capacity, strict: true, ..State::default() })))
    }

    /// The bytes of the engine's placeholders.
    pub fn charged(&self) -> u64 {
        lock(&self.0).charged as u64
    }

    pub fn set_capacity(&self, bytes: usize) {
        lock(&self.0).capacity = bytes;
    }

    pub fn set_pinned(&self, bytes: usize) {
        lock(&self.0).pinned = bytes;
    }

    pub fn evict_placeholders(&self) {
        let mut state = lock(&self.0);
        (state.charged, state.evicted) = (0, true);
    }
}

impl BlockCache for Cache {
    fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    fn has_strict_limit(&self) -> bool {
        lock(&self.0).strict
    }

    fn new_placeholders(&self) -> Box<dyn Placeholders> {
        Box::new(Charge(self.0.clone()))
    }
}

/// The engine keeps at most one for each cache.
struct Charge(Arc<Mutex<State>>);

impl Placeholders for Charge {
    fn cache_capacity(&self) -> usize {
        lock(&self.0).capacity
    }

    fn resize(&mut self, bytes: usize) -> usize {
        let mut state = lock(&self.0);
        let room = if state.strict { state.capacity.saturating_sub(state.pinned) } else { bytes };
        state.charged = bytes.min(room);
        state.charged
    }

    fn drop_evicted(&mut self) -> bool {
        std::mem::take(&mut lock(&self.0).evicted)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        lock(&self.0).charged = 0;
    }
}
