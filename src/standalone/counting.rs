//! A Bloom filter with a counter in place of each bit.

use std::fmt;
use std::path::Path;

use skipstone_core::filter::bloom::{Bloom, BloomShape};
use skipstone_core::filter::hash::{KeyHash, Mixer};
use skipstone_core::filter::kernel::Kernel;
use skipstone_core::format::file::write_atomically;
use skipstone_core::format::filter::Filter;
use skipstone_core::format::trailer::FormatError;

use super::saved::{self, Extra, Saved};
use super::{SALT, shape_for};
use crate::error::Error;

/// A counter that reaches this value may have overflowed, so it is never decremented.
const SATURATED: u8 = 15;

/// A filter that keys can be removed from, in four times the memory of a
/// [`BloomFilter`](crate::BloomFilter). A key that was inserted twice must be removed twice.
///
/// **Remove only keys that you inserted.** If the filter rules such a key out, nothing happens. But
/// if it is a false positive, its removal takes counts that belong to other keys, and those keys can
/// then be reported absent.
///
/// ```
/// let mut cached = skipstone::CountingFilter::new(10_000, 0.01)?;
/// cached.insert("apple");
/// assert!(cached.remove("apple") && !cached.may_contain("apple"));
/// # Ok::<(), skipstone::Error>(())
/// ```
#[derive(Clone)]
pub struct CountingFilter {
    /// Two to a byte, the low half first.
    counters: Box<[u8]>,
    bloom: Bloom,
    shape: BloomShape,
    salt: u64,
    capacity: u64,
    count: u64,
}

impl CountingFilter {
    /// Takes the arguments of [`BloomFilter::new`](crate::BloomFilter::new), and fails where it does.
    pub fn new(expected_keys: u64, fp_rate: f64) -> Result<Self, Error> {
        let shape = shape_for(expected_keys, fp_rate)?;
        let (counters, bloom) =
            (vec![0; shape.payload_len() * 4].into(), Bloom::new(shape, Mixer::new(SALT)));
        Ok(Self { counters, bloom, shape, salt: SALT, capacity: expected_keys, count: 0 })
    }

    /// The indexes of the key's counters.
    fn places(&self, key: &[u8]) -> impl Iterator<Item = usize> + use<> {
        let (line, words) = self.bloom.bits_of(Kernel::fastest(), KeyHash::of(key));
        (line * 8..).zip(words).flat_map(|(word, bits)| {
            let ones = std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)));
            ones.take_while(|&bits| bits != 0)
                .map(move |bits| word * 64 + bits.trailing_zeros() as usize)
        })
    }

    fn counter(&self, place: usize) -> u8 {
        self.counters[place / 2] >> (place % 2 * 4) & SATURATED
    }

    fn step(&mut self, key: &[u8], change: fn(u8, u8) -> u8) {
        for place in self.places(key) {
            if self.counter(place) != SATURATED {
                self.counters[place / 2] = change(self.counters[place / 2], 1 << (place % 2 * 4));
            }
        }
    }

    /// Adds a key. A counter that reaches 15 stays there for good, so an overflow loses no key.
    pub fn insert(&mut self, key: impl AsRef<[u8]>) {
        self.step(key.as_ref(), u8::wrapping_add);
        self.count = self.count.saturating_add(1);
    }

    /// Undoes one insert. False, with nothing changed, if the key is surely absent.
    pub fn remove(&mut self, key: impl AsRef<[u8]>) -> bool {
        let present = self.may_contain(&key);
        if present {
            self.step(key.as_ref(), u8::wrapping_sub);
            self.count = self.count.saturating_sub(1);
        }
        present
    }

    /// False only if the key has been removed as often as it was inserted.
    pub fn may_contain(&self, key: impl AsRef<[u8]>) -> bool {
        self.places(key.as_ref()).all(|place| self.counter(place) > 0)
    }

    /// Whether inserts less removals come to more keys than it was sized for.
    pub fn is_over_capacity(&self) -> bool {
        self.count > self.capacity
    }

    fn to_filter(&self) -> Filter<'static> {
        Filter::of_bloom(self.shape, self.salt, self.count, |payload| {
            for (index, byte) in payload.iter_mut().enumerate() {
                *byte = (0..8).map(|bit| u8::from(self.counter(index * 8 + bit) > 0) << bit).sum();
            }
        })
    }

    /// The filter and its counters, checksummed.
    pub fn to_bytes(&self) -> Vec<u8> {
        Saved {
            filter: self.to_filter(),
            capacity: self.capacity,
            extra: Extra::Counters(&self.counters),
        }
        .to_bytes()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) made.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, FormatError> {
        let Saved { filter, capacity, extra } = Saved::parse(bytes)?;
        let (Extra::Counters(counters), Some((shape, salt, payload))) =
            (extra, filter.bloom_parts())
        else {
            return Err(FormatError::OtherKind);
        };
        if counters.len() != payload.len() * 4 {
            return Err(FormatError::Malformed);
        }
        let bloom = Bloom::new(shape, Mixer::new(salt));
        let loaded = Self {
            counters: counters.into(),
            bloom,
            shape,
            salt,
            capacity,
            count: filter.entries(),
        };
        if loaded.to_filter().as_bytes() == filter.as_bytes() {
            Ok(loaded)
        } else {
            Err(FormatError::Malformed)
        }
    }

    /// Writes [`to_bytes`](Self::to_bytes) to a file, which is replaced whole or not at all.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        write_atomically(path, &[&self.to_bytes()]).map_err(|cause| Error::io("write", path, cause))
    }

    /// [`from_bytes`](Self::from_bytes), for a file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Self::from_bytes(&saved::read(path)?).map_err(|cause| Error::unreadable(path, cause))
    }
}

impl fmt::Debug for CountingFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CountingFilter")
            .field("capacity", &self.capacity)
            .field("count", &self.count)
            .finish_non_exhaustive()
    }
}
