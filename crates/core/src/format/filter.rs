//! A block that has been validated, and so can be probed.

use std::fmt;

use super::trailer::{Descriptor, FormatError, TRAILER_LEN};
use crate::filter::aligned::{AlignedBytes, Block};
use crate::filter::bloom::BloomShape;
use crate::filter::hash::{KeyHash, Mixer};
use crate::filter::kernel::Kernel;
use crate::filter::layout::{Layout, Prober, Shape};

/// An immutable filter. "No" is certain, and "yes" means maybe. Probes never allocate.
///
/// ```
/// # use skipstone_core::doctest_names as skipstone;
/// use skipstone::{Config, Filter, FilterBuilder};
///
/// let mut builder = FilterBuilder::new(&"bloom:0.1%".parse::<Config>()?);
/// builder.add("apple");
/// let stored: Vec<u8> = builder.finish().as_bytes().to_vec();
///
/// let filter = Filter::parse(&stored)?;
/// assert!(filter.may_contain("apple"));
/// assert!(!filter.may_contain("pear"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Filter<'a> {
    /// Points into `block`, whose bytes neither move nor change.
    prober: Prober,
    kernel: Kernel,
    descriptor: Descriptor,
    block: Block<'a>,
}

impl<'a> Filter<'a> {
    /// Validates `block`, and borrows it. Any alignment works, but a block that starts on a 64-byte
    /// boundary is faster; [`into_owned`](Self::into_owned) makes such a copy.
    pub fn parse(block: &'a [u8]) -> Result<Self, FormatError> {
        Self::parse_block(Block::Borrowed(block))
    }

    #[doc(hidden)]
    pub fn parse_block(block: Block<'a>) -> Result<Self, FormatError> {
        Self::described(Descriptor::unseal(block.bytes())?, block)
    }

    /// Frames a payload that a layout has just made, with room after it for the trailer.
    pub(super) fn sealed(descriptor: Descriptor, mut block: AlignedBytes) -> Self {
        descriptor.seal(&mut block);
        Self::described(descriptor, Block::Owned(block))
            .expect("a layout's payload fits its own shape")
    }

    /// Frames a Bloom filter of whole keys, whose payload `fill` writes.
    #[doc(hidden)]
    pub fn of_bloom(
        shape: BloomShape,
        salt: u64,
        entries: u64,
        fill: impl FnOnce(&mut [u8]),
    ) -> Self {
        let mut block = AlignedBytes::zeroed(shape.payload_len() + TRAILER_LEN);
        fill(&mut block[..shape.payload_len()]);
        Self::sealed(
            Descriptor {
                shape: Shape::Bloom(shape),
                salt,
                entries,
                whole_keys: true,
                prefixes: false,
            },
            block,
        )
    }

    /// The shape, the salt and the payload, if this is a Bloom filter of whole keys.
    #[doc(hidden)]
    pub fn bloom_parts(&self) -> Option<(BloomShape, u64, &[u8])> {
        let Descriptor { shape: Shape::Bloom(shape), salt, whole_keys: true, .. } = self.descriptor
        else {
            return None;
        };
        Some((shape, salt, &self.as_bytes()[..shape.payload_len()]))
    }

    fn described(descriptor: Descriptor, block: Block<'a>) -> Result<Self, FormatError> {
        let bytes = block.bytes();
        let prober = Prober::new(
            descriptor.shape,
            Mixer::new(descriptor.salt),
            bytes,
            bytes.len() - TRAILER_LEN,
        )
        .ok_or(FormatError::Malformed)?;
        Ok(Self { prober, kernel: Kernel::fastest(), descriptor, block })
    }

    /// Copies borrowed bytes into an aligned buffer that the filter owns.
    pub fn into_owned(self) -> Filter<'static> {
        let owned = self.block.into_owned();
        Filter {
            prober: self.prober.moved_to(&owned),
            kernel: self.kernel,
            descriptor: self.descriptor,
            block: Block::Owned(owned),
        }
    }

    /// Probes with `kernel` in place of the fastest one.
    #[doc(hidden)]
    #[must_use]
    pub fn with_kernel(self, kernel: Kernel) -> Self {
        Self { kernel, ..self }
    }

    /// False only if `key` was never added. Always true for a filter of prefixes alone.
    #[inline]
    pub fn may_contain(&self, key: impl AsRef<[u8]>) -> bool {
        self.may_contain_hash(KeyHash::of(key))
    }

    /// [`may_contain`](Self::may_contain), for a key that is already hashed.
    #[inline]
    pub fn may_contain_hash(&self, hash: KeyHash) -> bool {
        // SAFETY: `self.block` keeps the prober's bytes alive.
        !self.descriptor.whole_keys || unsafe { self.prober.contains(self.kernel, hash) }
    }

    /// False only if `prefix` was never added. Always true for a filter that holds no prefixes.
    #[inline]
    pub fn may_contain_prefix(&self, prefix: impl AsRef<[u8]>) -> bool {
        // SAFETY: `self.block` keeps the prober's bytes alive.
        !self.descriptor.prefixes
            || unsafe { self.prober.contains(self.kernel, KeyHash::of(prefix)) }
    }

    /// False only if `hash` went in neither as a key's nor as a prefix's.
    #[doc(hidden)]
    pub fn may_contain_entry(&self, hash: KeyHash) -> bool {
        // SAFETY: `self.block` keeps the prober's bytes alive.
        unsafe { self.prober.contains(self.kernel, hash) }
    }

    /// Answers for many keys, overlapping their cache misses.
    ///
    /// # Panics
    /// If `keys` and `answers` differ in length.
    pub fn may_contain_each<K: AsRef<[u8]>>(&self, keys: &[K], answers: &mut [bool]) {
        self.probe_each(keys, |key| KeyHash::of(key), answers);
    }

    /// [`may_contain_each`](Self::may_contain_each), for keys that are already hashed.
    ///
    /// # Panics
    /// If `hashes` and `answers` differ in length.
    pub fn may_contain_each_hash(&self, hashes: &[KeyHash], answers: &mut [bool]) {
        self.probe_each(hashes, |&hash| hash, answers);
    }

    #[inline]
    fn probe_each<T>(&self, items: &[T], hash: impl Fn(&T) -> KeyHash, answers: &mut [bool]) {
        assert_eq!(items.len(), answers.len(), "a batch probe needs one answer for each key");
        if self.descriptor.whole_keys {
            // SAFETY: `self.block` keeps the prober's bytes alive.
            unsafe { self.prober.contains_each(self.kernel, items, hash, answers) };
        } else {
            answers.fill(true);
        }
    }

    /// The whole block, as it is stored.
    pub fn as_bytes(&self) -> &[u8] {
        self.block.bytes()
    }

    /// How the filter arranges its bits.
    pub fn layout(&self) -> Layout {
        self.descriptor.shape.layout()
    }

    /// How many keys and prefixes went in.
    pub fn entries(&self) -> u64 {
        self.descriptor.entries
    }

    /// Whether whole keys went in, so that [`may_contain`](Self::may_contain) can say no.
    pub fn has_whole_keys(&self) -> bool {
        self.descriptor.whole_keys
    }

    /// Whether prefixes went in, so that [`may_contain_prefix`](Self::may_contain_prefix) can say no.
    pub fn has_prefixes(&self) -> bool {
        self.descriptor.prefixes
    }

    /// The share of absent keys that should pass, given the filter's size and entries.
    pub fn expected_fp_rate(&self) -> f64 {
        self.descriptor.shape.rate(self.descriptor.entries)
    }

    /// The payload and the probes a key, if this is a Bloom filter.
    #[doc(hidden)]
    pub fn bloom_bits(&self) -> Option<(&[u8], u8)> {
        let Shape::Bloom(shape) = self.descriptor.shape else { return None };
        Some((&self.as_bytes()[..shape.payload_len()], shape.probes()))
    }

    /// A copy with fewer bits, which passes all that this one does.
    #[doc(hidden)]
    pub fn shrunk(&self, steps: u8) -> Filter<'static> {
        let (shape, block) = self.descriptor.shape.shrink(self.as_bytes(), steps, TRAILER_LEN);
        Filter::sealed(Descriptor { shape, ..self.descriptor }, block)
    }

    /// The length and the rate that [`shrunk`](Self::shrunk) would give.
    #[doc(hidden)]
    pub fn size_after(&self, steps: u8) -> (usize, f64) {
        let shape = self.descriptor.shape.after(steps);
        (shape.payload_len() + TRAILER_LEN, shape.rate(self.descriptor.entries))
    }

    /// The prober for whole keys, valid for as long as this filter lives.
    #[doc(hidden)]
    pub fn key_prober(&self) -> Option<Prober> {
        self.descriptor.whole_keys.then_some(self.prober)
    }
}

impl fmt::Debug for Filter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Filter")
            .field("layout", &self.layout())
            .field("entries", &self.entries())
            .field("bytes", &self.as_bytes().len())
            .finish_non_exhaustive()
    }
}
