//! Keys in, a sealed block out.

use std::hash::{BuildHasher, RandomState};

use super::filter::Filter;
use super::trailer::{Descriptor, TRAILER_LEN};
use crate::filter::hash::{KeyHash, Mixer};
use crate::filter::hash_list::HashList;
use crate::filter::kernel::Kernel;
use crate::filter::layout::Layout;

/// Collects keys, at eight bytes each, and builds a [`Filter`] sized for them.
///
/// Keys may come in any order. A key or prefix that repeats the one before it is counted once.
#[derive(Debug)]
pub struct FilterBuilder {
    hashes: HashList,
    last_key: Option<KeyHash>,
    last_prefix: Option<KeyHash>,
    layout: Layout,
    bits_per_key: f64,
    salt: Option<u64>,
    kernel: Kernel,
}

impl FilterBuilder {
    #[doc(hidden)]
    pub fn sized(layout: Layout, bits_per_key: f64) -> Self {
        Self {
            hashes: HashList::default(),
            last_key: None,
            last_prefix: None,
            layout,
            bits_per_key,
            salt: None,
            kernel: Kernel::fastest(),
        }
    }
    #[doc(hidden)]
    pub fn resize(&mut self, bits_per_key: f64) {
        self.bits_per_key = bits_per_key;
    }

    /// Makes the bytes reproducible. By default each filter draws a random salt, so that two
    /// filters have unrelated false positives even when they hold the same keys.
    #[must_use]
    pub fn with_salt(self, salt: u64) -> Self {
        Self { salt: Some(salt), ..self }
    }

    /// Builds with `kernel` in place of the fastest one.
    #[doc(hidden)]
    #[must_use]
    pub fn with_kernel(self, kernel: Kernel) -> Self {
        Self { kernel, ..self }
    }

    /// Adds a whole key. A filter that is given any whole key must be given them all.
    #[inline]
    pub fn add(&mut self, key: impl AsRef<[u8]>) {
        self.add_hash(KeyHash::of(key));
    }

    /// [`add`](Self::add), for a key that is already hashed.
    #[inline]
    pub fn add_hash(&mut self, hash: KeyHash) {
        if self.last_key.replace(hash) != Some(hash) && self.last_prefix != Some(hash) {
            self.hashes.push(hash);
        }
    }

    /// Adds a key's prefix. A filter that is given any prefix must be given them all.
    #[inline]
    pub fn add_prefix(&mut self, prefix: impl AsRef<[u8]>) {
        let hash = KeyHash::of(prefix);
        if self.last_prefix.replace(hash) != Some(hash) && self.last_key != Some(hash) {
            self.hashes.push(hash);
        }
    }

    /// How many keys and prefixes the next filter will hold.
    pub fn entries(&self) -> usize {
        self.hashes.len()
    }

    /// Builds the filter, and leaves the builder empty for the next one.
    pub fn finish(&mut self) -> Filter<'static> {
        let hashes = std::mem::take(&mut self.hashes);
        let entries = hashes.len() as u64;
        // With nothing in it, a filter can rightly say no to both kinds of question.
        let whole_keys = self.last_key.take().is_some() || entries == 0;
        let prefixes = self.last_prefix.take().is_some() || entries == 0;
        let salt = self.salt.unwrap_or_else(|| RandomState::new().hash_one(entries));
        let (shape, block) = self.layout.build(
            hashes,
            self.bits_per_key,
            Mixer::new(salt),
            self.kernel,
            TRAILER_LEN,
        );
        Filter::sealed(Descriptor { shape, salt, entries, whole_keys, prefixes }, block)
            .with_kernel(self.kernel)
    }
}
