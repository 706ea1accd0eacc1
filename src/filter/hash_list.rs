//! Hashes waiting for their filter to be sized.

use super::hash::KeyHash;

const FIRST_CHUNK: usize = 256;
const LARGEST_CHUNK: usize = 8192;

/// A list that grows by chunks, because a doubling `Vec` would hold up to three times its contents.
#[derive(Debug, Default)]
pub(crate) struct HashList {
    full: Vec<Vec<KeyHash>>,
    in_full: usize,
    open: Vec<KeyHash>,
}

impl HashList {
    #[inline]
    pub(crate) fn push(&mut self, hash: KeyHash) {
        if self.open.len() == self.open.capacity() {
            self.start_chunk();
        }
        self.open.push(hash);
    }

    #[cold]
    fn start_chunk(&mut self) {
        let next = Vec::with_capacity(self.len().clamp(FIRST_CHUNK, LARGEST_CHUNK));
        self.in_full += self.open.len();
        self.full.push(std::mem::replace(&mut self.open, next));
    }

    pub(crate) fn len(&self) -> usize {
        self.in_full + self.open.len()
    }

    pub(crate) fn into_chunks(self) -> impl Iterator<Item = Vec<KeyHash>> {
        self.full.into_iter().chain([self.open])
    }
}
