//! A Bloom filter that takes inserts from many threads, with an allow-list.

use std::collections::HashSet;
use std::fmt;
use std::path::Path;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use skipstone_core::filter::aligned::CACHE_LINE;
use skipstone_core::filter::bloom::{Bloom, BloomShape};
use skipstone_core::filter::hash::{KeyHash, Mixer};
use skipstone_core::filter::kernel::Kernel;
use skipstone_core::format::file::write_atomically;
use skipstone_core::format::filter::Filter;
use skipstone_core::format::trailer::FormatError;

use super::saved::{self, Extra, Saved};
use super::{SALT, shape_for};
use crate::error::Error;

#[derive(Default)]
#[repr(align(64))]
struct Line([AtomicU64; 8]);

/// A counter on a cache line of its own. Every insert of a new key writes it, which must not slow
/// probes.
#[repr(align(64))]
struct Count(AtomicU64);

/// A set of keys that has false positives but no false negatives. Threads share it by reference,
/// with no lock.
///
/// ```
/// let seen = skipstone::BloomFilter::new(1_000_000, 0.001)?;
/// assert!(seen.insert("https://example.org/"));
/// assert!(!seen.insert("https://example.org/"));
/// assert!(!seen.may_contain("https://example.org/other"));
/// # Ok::<(), skipstone::Error>(())
/// ```
pub struct BloomFilter {
    lines: Box<[Line]>,
    bloom: Bloom,
    shape: BloomShape,
    salt: u64,
    kernel: Kernel,
    capacity: u64,
    /// False while the allow-list has never been used, so that probes need not take its lock.
    any_allowed: AtomicBool,
    allowed: RwLock<HashSet<Vec<u8>>>,
    inserted: Count,
}

impl BloomFilter {
    /// A filter that passes about `fp_rate` of absent keys, such as `0.001`, once it holds
    /// `expected_keys`. Two made with the same arguments have the same shape.
    ///
    /// # Errors
    /// If no Bloom filter reaches the rate, or this one would take 4 GiB or more.
    pub fn new(expected_keys: u64, fp_rate: f64) -> Result<Self, Error> {
        Ok(Self::empty(shape_for(expected_keys, fp_rate)?, SALT, expected_keys))
    }

    pub(crate) fn empty(shape: BloomShape, salt: u64, capacity: u64) -> Self {
        Self {
            lines: (0..shape.payload_len() / CACHE_LINE).map(|_| Line::default()).collect(),
            bloom: Bloom::new(shape, Mixer::new(salt)),
            shape,
            salt,
            kernel: Kernel::fastest(),
            capacity,
            any_allowed: false.into(),
            allowed: RwLock::default(),
            inserted: Count(0.into()),
        }
    }

    /// Adds a key, and takes it off the allow-list. True if the key was surely new. Threads that
    /// insert the same key at once may each be told so.
    pub fn insert(&self, key: impl AsRef<[u8]>) -> bool {
        let key = key.as_ref();
        let (line, bits) = self.bloom.bits_of(self.kernel, KeyHash::of(key));
        let words = &self.lines[line].0;
        // A branch for each word would be mispredicted, and an OR whose result is used becomes a loop.
        let lacks = |word: usize| u32::from(bits[word] & !words[word].load(Relaxed) != 0) << word;
        let mut lacking: u32 = (0..words.len()).map(lacks).sum();
        let mut new = lacking != 0;
        while lacking != 0 {
            let word = lacking.trailing_zeros() as usize % words.len();
            words[word].fetch_or(bits[word], Relaxed);
            lacking &= lacking - 1;
        }
        if self.is_allowed(key) {
            new |= self.allowed_mut().remove(key);
        }
        if new {
            self.inserted.0.fetch_add(1, Relaxed);
        }
        new
    }

    /// False only if the key was never inserted, or is on the allow-list.
    #[inline]
    pub fn may_contain(&self, key: impl AsRef<[u8]>) -> bool {
        let key = key.as_ref();
        let (offset, lanes, picks) = self.bloom.locate(KeyHash::of(key));
        let mut line = [0; CACHE_LINE];
        for (bytes, word) in
            line.as_chunks_mut().0.iter_mut().zip(&self.lines[offset / CACHE_LINE].0)
        {
            *bytes = word.load(Relaxed).to_le_bytes();
        }
        self.kernel.bloom_test(&line, lanes, picks) && !self.is_allowed(key)
    }

    /// Puts a known false positive on the allow-list, so that it is absent until it is inserted. The
    /// filter cannot check this: allowing a key that was inserted hides it.
    pub fn allow(&self, key: impl AsRef<[u8]>) {
        self.allowed_mut().insert(key.as_ref().to_vec());
        self.any_allowed.store(true, Release);
    }

    fn is_allowed(&self, key: &[u8]) -> bool {
        self.any_allowed.load(Acquire) && self.allowed().contains(key)
    }

    fn allowed(&self) -> RwLockReadGuard<'_, HashSet<Vec<u8>>> {
        self.allowed.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn allowed_mut(&self) -> RwLockWriteGuard<'_, HashSet<Vec<u8>>> {
        self.allowed.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn words(&self) -> impl Iterator<Item = &AtomicU64> {
        self.lines.iter().flat_map(|line| &line.0)
    }

    /// The number of keys that it was sized for.
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// Whether it holds more keys than it was sized for. It still loses none, but its rate climbs.
    /// This is cheap enough to ask after every insert.
    pub fn is_over_capacity(&self) -> bool {
        self.inserted.0.load(Relaxed) > self.capacity
    }

    /// How many distinct keys it holds, estimated from the share of its bits that are set.
    pub fn estimated_count(&self) -> u64 {
        self.shape.keys_for_bits_set(
            self.words().map(|word| u64::from(word.load(Relaxed).count_ones())).sum(),
        )
    }

    /// The share of absent keys that it passes now.
    pub fn estimated_fp_rate(&self) -> f64 {
        self.shape.rate(self.estimated_count())
    }

    /// Makes this hold the keys of either filter.
    ///
    /// # Errors
    /// If the two differ in shape. This one is then unchanged.
    pub fn union_with(&mut self, other: &Self) -> Result<(), Error> {
        self.check_shape(other)?;
        // A key stays on the allow-list only if both filters report it absent.
        let mut allowed: HashSet<_> = self.allowed().union(&other.allowed()).cloned().collect();
        allowed.retain(|key| !self.may_contain(key) && !other.may_contain(key));
        self.merge(other, allowed, |ours, theirs| ours | theirs);
        Ok(())
    }

    /// Makes this hold the keys that are in both filters. It passes more absent keys than a filter
    /// built from those alone would, and so overestimates its count.
    ///
    /// # Errors
    /// If the two differ in shape. This one is then unchanged.
    pub fn intersect_with(&mut self, other: &Self) -> Result<(), Error> {
        self.check_shape(other)?;
        let allowed = self.allowed().union(&other.allowed()).cloned().collect();
        self.merge(other, allowed, |ours, theirs| ours & theirs);
        Ok(())
    }

    fn check_shape(&self, other: &Self) -> Result<(), Error> {
        if (self.shape, self.salt) == (other.shape, other.salt) {
            Ok(())
        } else {
            Err(Error::Shapes)
        }
    }

    fn merge(&mut self, other: &Self, allowed: HashSet<Vec<u8>>, combine: fn(u64, u64) -> u64) {
        for (ours, theirs) in self.words().zip(other.words()) {
            ours.store(combine(ours.load(Relaxed), theirs.load(Relaxed)), Relaxed);
        }
        self.adopt(allowed, self.estimated_count());
    }

    /// Replaces the allow-list and the count of inserted keys.
    fn adopt(&mut self, allowed: HashSet<Vec<u8>>, count: u64) {
        (self.any_allowed, self.inserted) = ((!allowed.is_empty()).into(), Count(count.into()));
        self.allowed = allowed.into();
    }

    /// The filter with its capacity and allow-list, checksummed. It has every key whose insert had
    /// returned before the call.
    pub fn to_bytes(&self) -> Vec<u8> {
        let extra = Extra::AllowList(self.allowed().clone());
        let filter =
            Filter::of_bloom(self.shape, self.salt, self.inserted.0.load(Relaxed), |payload| {
                for (bytes, word) in payload.as_chunks_mut().0.iter_mut().zip(self.words()) {
                    *bytes = word.load(Relaxed).to_le_bytes();
                }
            });
        Saved { filter, capacity: self.capacity, extra }.to_bytes()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) or `skipstone build` made, if that is a Bloom filter.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FormatError> {
        let Saved { filter, capacity, extra } = Saved::parse(bytes)?;
        let (shape, salt, payload) = filter.bloom_parts().ok_or(FormatError::OtherKind)?;
        let mut loaded = Self::empty(shape, salt, capacity);
        for (word, bytes) in loaded.words().zip(payload.as_chunks().0) {
            word.store(u64::from_le_bytes(*bytes), Relaxed);
        }
        let allowed = if let Extra::AllowList(keys) = extra { keys } else { HashSet::new() };
        loaded.adopt(allowed, filter.entries());
        Ok(loaded)
    }

    /// Writes [`to_bytes`](Self::to_bytes) to a file, which is replaced whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        write_atomically(path.as_ref(), &[&self.to_bytes()])
            .map_err(|cause| Error::io("write", path.as_ref(), cause))
    }

    /// [`from_bytes`](Self::from_bytes), for a file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::from_bytes(&saved::read(path.as_ref())?)
            .map_err(|cause| Error::unreadable(path.as_ref(), cause))
    }
}

impl fmt::Debug for BloomFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BloomFilter")
            .field("capacity", &self.capacity)
            .field("bytes", &self.shape.payload_len())
            .finish_non_exhaustive()
    }
}
