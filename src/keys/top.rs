//! The most frequent keys so far.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub(super) struct Top {
    wanted: usize,
    /// The one to give up first is on top.
    best: BinaryHeap<(Reverse<u64>, Vec<u8>)>,
}

impl Top {
    pub(super) fn new(wanted: usize) -> Self {
        Self { wanted, best: BinaryHeap::new() }
    }

    #[inline]
    pub(super) fn offer(&mut self, key: &[u8], times: u64) {
        if self.best.len() < self.wanted {
            self.best.push((Reverse(times), key.to_vec()));
        } else if let Some(mut worst) = self.best.peek_mut()
            && (Reverse(times), key) < (worst.0, &worst.1)
        {
            *worst = (Reverse(times), key.to_vec());
        }
    }

    pub(super) fn into_sorted(self) -> Vec<(Vec<u8>, u64)> {
        self.best.into_sorted_vec().into_iter().map(|(Reverse(times), key)| (key, times)).collect()
    }
}
