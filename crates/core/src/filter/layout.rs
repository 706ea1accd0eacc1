//! One interface to the Bloom and compact layouts, for sizing, building and probing a filter.

use std::fmt;

use super::aligned::{AlignedBytes, CACHE_LINE};
use super::bloom::{self, Bloom, BloomShape};
use super::compact::build::Build;
use super::compact::shape::CompactShape;
use super::compact::{self, Compact, CompactLocation};
use super::hash::{KeyHash, Mixer};
use super::hash_list::HashList;
use super::kernel::{Kernel, LaneSet, Lanes, Work, prefetch};

/// How many keys a batch probe prefetches before it tests the first.
pub const BATCH: usize = 32;

/// How a filter arranges its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// A Bloom filter that touches one cache line a probe.
    Bloom,
    /// A bumped ribbon filter. It has the same rate in two thirds of the memory, and is slower to
    /// build.
    Compact,
}

impl Layout {
    pub const MIN_BITS_PER_KEY: f64 = 1.0;

    pub fn max_bits_per_key(self) -> f64 {
        match self {
            Self::Bloom => bloom::sizing::MAX_BITS_PER_KEY,
            Self::Compact => compact::shape::MAX_BITS_PER_KEY,
        }
    }

    /// The false-positive rate of a large filter of this size.
    pub fn rate_for_bits(self, bits_per_key: f64) -> f64 {
        match self {
            Self::Bloom => bloom::sizing::rate_for_bits(bits_per_key),
            Self::Compact => compact::shape::rate_for_bits(bits_per_key),
        }
    }

    /// The fewest bits a key, to a hundredth, that reach `rate`, or why no size does.
    pub fn bits_for_rate(self, rate: f64) -> Result<f64, String> {
        if !(rate > 0.0 && rate < 1.0) {
            return Err("a false-positive rate must be above 0% and below 100%".to_owned());
        }
        let hundredths: Vec<f64> = ((Self::MIN_BITS_PER_KEY * 100.0) as u32
            ..=(self.max_bits_per_key() * 100.0) as u32)
            .map(|step| f64::from(step) / 100.0)
            .collect();
        let enough =
            hundredths.get(hundredths.partition_point(|&bits| self.rate_for_bits(bits) > rate));
        enough.copied().ok_or_else(|| {
            let lowest = self.rate_for_bits(self.max_bits_per_key());
            format!("the lowest rate that it can reach is {:.1e}%", lowest * 100.0)
        })
    }

    /// Builds a payload, followed by `spare` zero bytes for its framing.
    pub fn build(
        self,
        hashes: HashList,
        bits_per_key: f64,
        mixer: Mixer,
        kernel: Kernel,
        spare: usize,
    ) -> (Shape, AlignedBytes) {
        match self {
            Self::Bloom => {
                let shape = BloomShape::for_keys(hashes.len() as u64, bits_per_key);
                let mut block = AlignedBytes::zeroed(shape.payload_len() + spare);
                let bloom = Bloom::new(shape, mixer);
                for chunk in hashes.into_chunks() {
                    bloom.insert(kernel, &mut block[..shape.payload_len()], &chunk);
                }
                (Shape::Bloom(shape), block)
            }
            Self::Compact => {
                let (shape, block) = kernel.run(Build { hashes, bits_per_key, mixer, spare });
                (Shape::Compact(shape), block)
            }
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Bloom => "bloom",
            Self::Compact => "compact",
        })
    }
}

/// A layout with its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Bloom(BloomShape),
    Compact(CompactShape),
}

impl Shape {
    pub fn layout(self) -> Layout {
        match self {
            Self::Bloom(_) => Layout::Bloom,
            Self::Compact(_) => Layout::Compact,
        }
    }

    pub fn payload_len(self) -> usize {
        match self {
            Self::Bloom(shape) => shape.payload_len(),
            Self::Compact(shape) => shape.payload_len(),
        }
    }

    pub fn rate(self, entries: u64) -> f64 {
        match self {
            Self::Bloom(shape) => shape.rate(entries),
            Self::Compact(shape) => shape.rate(entries),
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Locator {
    Bloom(Bloom),
    Compact(Compact),
}

/// The first half of a probe: the location of a key's bits, which are being prefetched.
#[derive(Clone, Copy)]
pub enum ProbeLocation {
    Bloom(*const [u8; CACHE_LINE], &'static LaneSet, u32),
    Compact(CompactLocation),
}

impl ProbeLocation {
    /// A location that passes every key, and reads no memory.
    pub const PASSING: Self = Self::Compact(CompactLocation::PASSING);

    /// The second half of a probe: whether the filter may hold the key.
    ///
    /// # Safety
    /// The bytes of the prober that made this location must be alive, and the CPU must support `L`.
    #[inline(always)]
    pub unsafe fn passes<L: Lanes>(&self) -> bool {
        debug_assert!(!matches!(self, Self::Bloom(line, ..) if line.is_null()));
        // SAFETY: `Prober::new` checked that the block has the shape's payload and `OVERREAD` bytes
        // more, so the location is inside it. This function requires that block to be alive, and
        // `L`.
        unsafe {
            match self {
                Self::Bloom(line, lanes, picks) => L::bloom_test(&**line, lanes, *picks),
                Self::Compact(location) => location.passes::<L>(),
            }
        }
    }
}

/// All that a probe needs, small enough to copy into a flat array. It borrows its payload without a
/// lifetime, so whoever holds one must also hold the bytes.
#[derive(Clone, Copy, Debug)]
pub struct Prober {
    payload: *const u8,
    locator: Locator,
}

// SAFETY: a prober only reads its payload, which is never written, so any thread may own it.
unsafe impl Send for Prober {}
// SAFETY: a prober has no interior mutability, and only reads its payload, which is never written.
unsafe impl Sync for Prober {}

impl Prober {
    /// `None` unless the payload is as long as the shape calls for. The shape must have been parsed
    /// from this payload, or built with it.
    pub fn new(shape: Shape, mixer: Mixer, block: &[u8], payload_len: usize) -> Option<Self> {
        if payload_len != shape.payload_len() || block.len() < payload_len + compact::OVERREAD {
            return None;
        }
        let locator = match shape {
            Shape::Bloom(shape) => Locator::Bloom(Bloom::new(shape, mixer)),
            Shape::Compact(shape) => Locator::Compact(Compact::new(shape, mixer)),
        };
        Some(Self { payload: block.as_ptr(), locator })
    }

    /// The same prober over a copy of its bytes.
    pub fn moved_to(self, copy: &[u8]) -> Self {
        debug_assert!(copy.len() >= self.payload_len() + compact::OVERREAD);
        Self { payload: copy.as_ptr(), ..self }
    }

    fn payload_len(&self) -> usize {
        match &self.locator {
            Locator::Bloom(bloom) => bloom.payload_len(),
            Locator::Compact(compact) => compact.payload_len(),
        }
    }

    /// Makes a later [`locate`](Self::locate) quicker.
    #[inline(always)]
    pub fn prefetch(&self, hash: KeyHash) {
        if let Locator::Compact(compact) = &self.locator {
            compact.prefetch(self.payload, hash);
        }
    }

    /// Finds the key's bits, and prefetches them.
    ///
    /// # Safety
    /// The block that this prober was made from must be alive.
    #[inline(always)]
    pub unsafe fn locate(&self, hash: KeyHash) -> ProbeLocation {
        debug_assert!(!self.payload.is_null());
        match &self.locator {
            Locator::Bloom(bloom) => {
                let (offset, lanes, picks) = bloom.locate(hash);
                debug_assert!(offset + CACHE_LINE <= self.payload_len());
                let line = self.payload.wrapping_add(offset);
                prefetch(line);
                ProbeLocation::Bloom(line.cast(), lanes, picks)
            }
            Locator::Compact(it) => {
                // SAFETY: `new` checked the payload against the shape, and this function requires
                // it to be alive.
                ProbeLocation::Compact(unsafe { it.locate(self.payload, hash) })
            }
        }
    }

    /// Whether the filter may hold the key.
    ///
    /// # Safety
    /// The block that this prober was made from must be alive.
    #[inline(always)]
    pub unsafe fn contains(&self, kernel: Kernel, hash: KeyHash) -> bool {
        match &self.locator {
            // SAFETY: `new` checked the payload against the shape, and this function requires it to
            // be alive.
            Locator::Bloom(bloom) => unsafe { bloom.contains_one(kernel, self.payload, hash) },
            Locator::Compact(_) => kernel.run(ProbeOne(self, hash)),
        }
    }

    /// Sets each of `answers` to whether the filter may hold the corresponding item.
    ///
    /// # Safety
    /// The block that this prober was made from must be alive.
    #[inline]
    pub unsafe fn contains_each<T>(
        &self,
        kernel: Kernel,
        items: &[T],
        hash: impl Fn(&T) -> KeyHash,
        answers: &mut [bool],
    ) {
        kernel.run(ProbeEach { prober: *self, items, hash, answers });
    }
}

struct ProbeOne<'a>(&'a Prober, KeyHash);

impl Work for ProbeOne<'_> {
    type Output = bool;

    #[inline(always)]
    unsafe fn run<L: Lanes>(self) -> bool {
        // SAFETY: only `Prober::contains` makes a `ProbeOne`, and it requires the block to be
        // alive. `Work::run` requires a CPU that supports `L`.
        unsafe { self.0.locate(self.1).passes::<L>() }
    }
}

struct ProbeEach<'a, T, H> {
    prober: Prober,
    items: &'a [T],
    hash: H,
    answers: &'a mut [bool],
}

impl<T, H: Fn(&T) -> KeyHash> Work for ProbeEach<'_, T, H> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<L: Lanes>(self) {
        let (mut hashes, mut locations) =
            ([KeyHash::default(); BATCH], [ProbeLocation::PASSING; BATCH]);
        for (items, answers) in self.items.chunks(BATCH).zip(self.answers.chunks_mut(BATCH)) {
            for (item, hash) in items.iter().zip(&mut hashes) {
                *hash = (self.hash)(item);
                self.prober.prefetch(*hash);
            }
            // SAFETY: only `Prober::contains_each` makes a `ProbeEach`, and it requires the block
            // to be alive. `Work::run` requires a CPU that supports `L`.
            unsafe {
                for (&hash, location) in hashes[..items.len()].iter().zip(&mut locations) {
                    *location = self.prober.locate(hash);
                }
                for (answer, location) in answers.iter_mut().zip(&locations) {
                    *answer = location.passes::<L>();
                }
            }
        }
    }
}
