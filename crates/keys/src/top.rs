//! A bounded heap of the most frequent keys seen so far.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub struct Top {
    wanted: usize,
    /// The least frequent key is on top, as it is the next to be replaced.
    best: BinaryHeap<(Reverse<u64>, Vec<u8>)>,
}

impl Top {
    pub fn new(wanted: usize) -> Self {
        Self { wanted, best: BinaryHeap::new() }
    }

    #[inline]
    pub fn offer(&mut self, key: &[u8], times: u64) {
        if self.best.len() < self.wanted {
            self.best.push((Reverse(times), key.to_vec()));
        } else if let Some(mut worst) = self.best.peek_mut()
            && (Reverse(times), key) < (worst.0, &worst.1)
        {
            *worst = (Reverse(times), key.to_vec());
        }
    }

    pub fn into_sorted(self) -> Vec<(Vec<u8>, u64)> {
        self.best.into_sorted_vec().into_iter().map(|(Reverse(times), key)| (key, times)).collect()
    }
}
