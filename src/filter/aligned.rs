//! Bytes that start on a cache line.

use std::ops::{Deref, DerefMut};

pub(crate) const CACHE_LINE: usize = 64;

/// A fixed run of bytes whose first is aligned to a cache line. Moving it does not move them.
#[derive(Debug)]
pub(crate) struct AlignedBytes {
    // Padding a plain allocation gets zeroed pages from the system; an aligned one would not.
    padded: Vec<u8>,
    start: usize,
    len: usize,
}

impl AlignedBytes {
    pub(crate) fn zeroed(len: usize) -> Self {
        let padded = vec![0; len + CACHE_LINE - 1];
        let start = padded.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        Self { padded, start, len }
    }

    pub(crate) fn copy_of(bytes: &[u8]) -> Self {
        let mut copy = Self::zeroed(bytes.len());
        copy.copy_from_slice(bytes);
        copy
    }

    #[cfg(feature = "_adapter")]
    pub(crate) fn truncate(&mut self, len: usize) {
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
pub(crate) enum Block<'a> {
    Borrowed(&'a [u8]),
    Owned(AlignedBytes),
}

impl Block<'_> {
    pub(crate) fn into_owned(self) -> AlignedBytes {
        match self {
            Self::Borrowed(bytes) => AlignedBytes::copy_of(bytes),
            Self::Owned(bytes) => bytes,
        }
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Owned(bytes) => bytes,
        }
    }
}
