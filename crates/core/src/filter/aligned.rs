//! Byte buffers that start on a cache line, so that a probe of a Bloom filter touches only one
//! line.

use std::ops::{Deref, DerefMut};

pub const CACHE_LINE: usize = 64;

/// A fixed run of bytes whose first is aligned to a cache line. Moving it does not move them.
#[derive(Debug)]
pub struct AlignedBytes {
    // A plain zeroed allocation gets lazily zeroed pages from the system, and an aligned one does
    // not. So this is a plain one, with padding.
    padded: Vec<u8>,
    start: usize,
    len: usize,
}

impl AlignedBytes {
    pub fn zeroed(len: usize) -> Self {
        let padded = vec![0; len + CACHE_LINE - 1];
        let start = padded.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        debug_assert!(padded[start..].as_ptr().addr().is_multiple_of(CACHE_LINE));
        debug_assert!(start + len <= padded.len());
        Self { padded, start, len }
    }

    pub fn copy_of(bytes: &[u8]) -> Self {
        let mut copy = Self::zeroed(bytes.len());
        copy.copy_from_slice(bytes);
        copy
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }
}

impl Deref for AlignedBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.padded[self.start..][..self.len]
    }
}

impl DerefMut for AlignedBytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.padded[self.start..][..self.len]
    }
}

/// A filter's bytes, which stay where they are when this moves.
pub enum Block<'a> {
    Borrowed(&'a [u8]),
    Owned(AlignedBytes),
}

impl Block<'_> {
    pub fn into_owned(self) -> AlignedBytes {
        match self {
            Self::Borrowed(bytes) => AlignedBytes::copy_of(bytes),
            Self::Owned(bytes) => bytes,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Owned(bytes) => bytes,
        }
    }
}
