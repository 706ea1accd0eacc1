//! The hashes of a filter's keys, which are collected until their number is known and the filter
//! can be sized.

use super::hash::KeyHash;

const FIRST_CHUNK: usize = 256;
const LARGEST_CHUNK: usize = 8192;

/// The largest chunk of a list that is one of many, each with its last chunk partly empty.
const SMALL_CHUNK: usize = 1024;

pub type HashList = ChunkList<KeyHash>;

/// A list that grows by chunks, because a doubling `Vec` would hold up to three times its contents.
/// And when one list is consumed to fill others, the allocator can give them the chunks just freed,
/// so that the process does not grow.
#[derive(Debug)]
pub struct ChunkList<T> {
    full: Vec<Vec<T>>,
    in_full: usize,
    open: Vec<T>,
    largest_chunk: usize,
}

impl<T> Default for ChunkList<T> {
    fn default() -> Self {
        Self { full: Vec::new(), in_full: 0, open: Vec::new(), largest_chunk: LARGEST_CHUNK }
    }
}

impl<T: Copy> ChunkList<T> {
    /// A list that leaves little room unused. `expected` only sizes its first chunk.
    pub fn with_small_chunks(expected: usize) -> Self {
        let open = Vec::with_capacity(expected.min(SMALL_CHUNK));
        Self { open, largest_chunk: SMALL_CHUNK, ..Self::default() }
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        if self.open.len() == self.open.capacity() {
            self.start_chunk();
        }
        self.open.push(item);
    }

    /// Adds a few items, all to the same chunk.
    #[inline]
    pub fn push_together(&mut self, items: &[T]) {
        if self.open.capacity() - self.open.len() < items.len() {
            self.start_chunk();
        }
        self.open.extend_from_slice(items);
    }

    #[cold]
    fn start_chunk(&mut self) {
        let next = Vec::with_capacity(self.len().clamp(FIRST_CHUNK, self.largest_chunk));
        let last = std::mem::replace(&mut self.open, next);
        if !last.is_empty() {
            self.in_full += last.len();
            self.full.push(last);
        }
    }

    pub fn len(&self) -> usize {
        self.in_full + self.open.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn chunks(&self) -> impl DoubleEndedIterator<Item = &Vec<T>> {
        self.full.iter().chain([&self.open])
    }

    pub fn into_chunks(self) -> impl Iterator<Item = Vec<T>> {
        self.full.into_iter().chain([self.open])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_keeps_its_items_in_order() {
        for len in [0, 1, FIRST_CHUNK, FIRST_CHUNK + 1, 3 * LARGEST_CHUNK + 5] {
            for mut list in [ChunkList::default(), ChunkList::with_small_chunks(len / 2)] {
                (0..len).for_each(|item| list.push(item));
                assert_eq!(list.len(), len);
                assert!(list.chunks().flatten().copied().eq(0..len));
                assert!(list.into_chunks().flatten().eq(0..len));
            }
        }
    }

    #[test]
    fn items_pushed_together_share_a_chunk() {
        for expected in [0, 31, 100, 5000] {
            let mut list = ChunkList::with_small_chunks(expected);
            (0..200).for_each(|item| list.push_together(&[item; 32]));
            assert_eq!(list.len(), 200 * 32);
            assert!(list.chunks().all(|chunk| chunk.len() % 32 == 0 && chunk.len() <= SMALL_CHUNK));
        }
    }
}
