//! Striped counters. Each thread adds to a cache line of its own, called its stripe, and reading a
//! counter sums the stripes.

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

/// Threads that find no private stripe free share this many others, and use atomic additions.
const SHARED_STRIPES: usize = 4;

/// How many stripes belong to one thread each. Such a stripe needs no atomic addition, which would
/// cost more than probing a filter.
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

/// The index of the calling thread's stripe in every [`Counters`]. It must not be passed to another
/// thread.
#[derive(Clone, Copy)]
pub struct Stripe(u8);

impl Stripe {
    #[inline]
    pub fn current() -> Self {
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
pub struct Counters(Box<[Line]>);

impl Default for Counters {
    fn default() -> Self {
        Self((0..SHARED_STRIPES + *PRIVATE_STRIPES).map(|_| Line::default()).collect())
    }
}

impl Counters {
    /// Adds to a counter, and returns the previous value of this stripe's part of it.
    #[inline]
    pub fn add(&self, stripe: Stripe, counter: usize, amount: u64) -> u64 {
        let cell = self.part(stripe, counter);
        if stripe.private_index().is_none() {
            return cell.fetch_add(amount, Ordering::Relaxed);
        }
        let before = cell.load(Ordering::Relaxed);
        cell.store(before + amount, Ordering::Relaxed);
        before
    }

    /// This stripe's part of a counter.
    #[inline]
    pub fn part(&self, stripe: Stripe, counter: usize) -> &AtomicU64 {
        &self.0[usize::from(stripe.0)].0[counter]
    }

    pub fn sum(&self, counter: usize) -> u64 {
        self.0.iter().map(|line| line.0[counter].load(Ordering::Relaxed)).sum()
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_count_is_lost_with_more_threads_than_stripes() {
        let counters = Counters::default();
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
