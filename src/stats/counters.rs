//! Counters that threads raise without touching each other's cache lines.

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

/// Threads beyond the private stripes share these, with atomic additions.
const SHARED_STRIPES: usize = 4;

/// A stripe with one writer needs no locked instruction, which would cost more than a probe.
static PRIVATE_STRIPES: LazyLock<usize> = LazyLock::new(|| {
    std::thread::available_parallelism().map_or(4, |cores| (cores.get() * 2).clamp(4, 64))
});

/// One bit for each private stripe that a live thread holds.
static TAKEN: AtomicU64 = AtomicU64::new(0);
static NEXT_SHARED: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static STRIPE: Cell<Option<Stripe>> = const { Cell::new(None) };
    static RELEASE: ReleaseOnExit = const { ReleaseOnExit };
}

/// The calling thread's place in every [`Counters`]. It must not be passed to another thread.
#[derive(Clone, Copy)]
pub(crate) struct Stripe(u8);

impl Stripe {
    #[inline]
    pub(crate) fn current() -> Self {
        STRIPE.get().unwrap_or_else(Self::claim)
    }

    #[cold]
    fn claim() -> Self {
        let take_lowest = |taken: u64| {
            ((taken.trailing_ones() as usize) < *PRIVATE_STRIPES).then(|| taken | (taken + 1))
        };
        // A thread that is already exiting could not give a private stripe back.
        let private = RELEASE
            .try_with(|_| TAKEN.fetch_update(Ordering::Acquire, Ordering::Relaxed, take_lowest));
        let index = match private {
            Ok(Ok(taken)) => SHARED_STRIPES + taken.trailing_ones() as usize,
            _ => NEXT_SHARED.fetch_add(1, Ordering::Relaxed) % SHARED_STRIPES,
        };
        let stripe = Self(index as u8);
        STRIPE.set(Some(stripe));
        stripe
    }

    fn private_index(self) -> Option<usize> {
        usize::from(self.0).checked_sub(SHARED_STRIPES)
    }
}

struct ReleaseOnExit;

impl Drop for ReleaseOnExit {
    fn drop(&mut self) {
        if let Some(index) = STRIPE.replace(Some(Stripe(0))).and_then(Stripe::private_index) {
            TAKEN.fetch_and(!(1 << index), Ordering::Release);
        }
    }
}

#[derive(Default)]
#[repr(align(64))]
struct Line([AtomicU64; 8]);

/// Up to eight counters, with a cache line of them for each thread.
pub(crate) struct Counters(Box<[Line]>);

impl Counters {
    pub(crate) fn new() -> Self {
        Self((0..SHARED_STRIPES + *PRIVATE_STRIPES).map(|_| Line::default()).collect())
    }

    /// Returns what this stripe's share of the counter was before.
    #[inline]
    pub(crate) fn add(&self, stripe: Stripe, counter: usize, amount: u64) -> u64 {
        let cell = &self.0[usize::from(stripe.0)].0[counter];
        if stripe.private_index().is_none() {
            return cell.fetch_add(amount, Ordering::Relaxed);
        }
        let before = cell.load(Ordering::Relaxed);
        cell.store(before + amount, Ordering::Relaxed);
        before
    }

    pub(crate) fn sum(&self, counter: usize) -> u64 {
        self.0.iter().map(|line| line.0[counter].load(Ordering::Relaxed)).sum()
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_count_is_lost_with_more_threads_than_stripes() {
        let counters = Counters::new();
        let threads = 3 * counters.0.len();
        let all_started = std::sync::Barrier::new(threads);
        for _ in 0..2 {
            std::thread::scope(|scope| {
                for _ in 0..threads {
                    scope.spawn(|| {
                        let stripe = Stripe::current();
                        all_started.wait();
                        for _ in 0..100_000 {
                            counters.add(stripe, 3, 1);
                        }
                    });
                }
            });
        }
        assert_eq!(counters.sum(3), 200_000 * threads as u64);
        assert_eq!(counters.sum(2), 0);
    }
}
