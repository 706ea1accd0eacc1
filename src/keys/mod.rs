//! Exact answers about sets of keys that are too large for memory.

mod counts;
pub(crate) mod file;
pub(crate) mod integers;
mod partitions;
mod pipeline;
mod runs;
pub(crate) mod source;
mod strings;
mod top;

use std::io;
use std::num::NonZero;
use std::path::PathBuf;

use self::source::{Halt, KeySource};
use self::top::Top;
use crate::error::Error;
use crate::filter::bloom::BloomShape;
use crate::standalone::SALT;
use crate::standalone::bloom::BloomFilter;

const LEAST_MEMORY: usize = 1 << 20;

/// A way to combine two sets of keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SetOperation {
    /// The keys in both.
    Intersection,
    /// The keys in either.
    Union,
    /// The keys in the first and not in the second.
    Difference,
    /// The keys in one and not in the other: exclusive or.
    SymmetricDifference,
}

/// Which keys a job keeps.
#[derive(Clone, Copy)]
enum Question {
    /// Those that come at most this often.
    AtMost(u64),
    Combine(SetOperation),
}

impl Question {
    /// Notes one more sighting of a key, in the first source or the second.
    #[inline(always)]
    fn tally(self, so_far: u64, second: bool) -> u64 {
        match self {
            Self::AtMost(_) => so_far + 1,
            Self::Combine(_) => so_far | 1 << u8::from(second),
        }
    }

    #[inline(always)]
    fn keeps(self, tally: u64) -> bool {
        match self {
            Self::AtMost(most) => tally <= most,
            Self::Combine(SetOperation::Intersection) => tally == 3,
            Self::Combine(SetOperation::Union) => true,
            Self::Combine(SetOperation::Difference) => tally == 1,
            Self::Combine(SetOperation::SymmetricDifference) => tally != 3,
        }
    }
}

/// Counts, deduplicates and combines keys within a limit on memory. What does not fit goes to
/// temporary files that have no name, so nothing is left behind even by a kill.
///
/// Results go to a function, one key at a time, sorted by their bytes.
///
/// ```
/// use skipstone::{KeyJob, KeySource, SetOperation};
///
/// let (ours, theirs) = (KeySource::items(["c", "a", "b"]), KeySource::items(["b", "c", "d"]));
/// let mut shared = Vec::new();
/// KeyJob::new(64 << 20)?.combine(SetOperation::Intersection, ours, theirs, |key| {
///     shared.push(key.to_vec());
///     Ok(())
/// })?;
/// assert_eq!(shared, [b"b", b"c"]);
/// # Ok::<(), skipstone::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct KeyJob {
    memory: usize,
    threads: NonZero<usize>,
    temp_dir: PathBuf,
    integers: bool,
}

impl KeyJob {
    /// Jobs that use about this many bytes, which very long keys may exceed.
    ///
    /// # Errors
    /// If that is less than 1 MiB.
    pub fn new(memory: usize) -> Result<Self, Error> {
        if memory < LEAST_MEMORY {
            return Err(Error::TooLittleMemory { bytes: memory });
        }
        let threads = std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN);
        Ok(Self { memory, threads, temp_dir: std::env::temp_dir(), integers: false })
    }

    /// The most threads to use. The default is one a core.
    #[must_use]
    pub fn threads(self, threads: NonZero<usize>) -> Self {
        Self { threads, ..self }
    }

    /// Where temporary files go. They take about twice the size of the input, or more with very
    /// little memory.
    #[must_use]
    pub fn temp_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { temp_dir: folder.into(), ..self }
    }

    /// Takes every key for a 32-bit unsigned integer in decimal, and refuses any that is not.
    /// Results are then sorted by value. It is far faster, and with 1 GiB of memory nothing spills,
    /// except for [`top`](Self::top) and for counts above two.
    #[must_use]
    pub fn integers(self, integers: bool) -> Self {
        Self { integers, ..self }
    }

    /// The `count` most frequent keys, and how often each came. Ties go to the smaller key. The
    /// result is held outside the limit on memory.
    pub fn top(&self, keys: KeySource, count: usize) -> Result<Vec<(Vec<u8>, u64)>, Error> {
        let mut top = Top::new(count);
        if !self.integers {
            return Ok(strings::top(self, keys, top)?.into_sorted());
        }
        integers::count(self, keys, |value, times| {
            top.offer(&value.to_be_bytes(), times);
            Ok(())
        })?;
        let in_decimal = |bytes: Vec<u8>| {
            bytes.iter().fold(0u32, |value, &byte| value << 8 | u32::from(byte)).to_string()
        };
        Ok(top
            .into_sorted()
            .into_iter()
            .map(|(key, times)| (in_decimal(key).into_bytes(), times))
            .collect())
    }

    /// The distinct keys, or only those that come at most `at_most` times.
    pub fn unique(
        &self,
        keys: KeySource,
        at_most: Option<u64>,
        output: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<(), Error> {
        self.answer(Question::AtMost(at_most.unwrap_or(u64::MAX)), vec![keys], output)
    }

    /// The distinct keys that `operation` keeps.
    pub fn combine(
        &self,
        operation: SetOperation,
        first: KeySource,
        second: KeySource,
        output: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<(), Error> {
        self.answer(Question::Combine(operation), vec![first, second], output)
    }

    fn answer(
        &self,
        question: Question,
        sources: Vec<KeySource>,
        mut output: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<(), Error> {
        let mut output = |key: &[u8]| output(key).map_err(|cause| Error::Output { cause });
        if !self.integers {
            return strings::answer(self, question, sources, output);
        }
        let mut digits = itoa::Buffer::new();
        integers::answer(self, question, sources, |value| output(digits.format(value).as_bytes()))
    }

    /// Puts `first` in a Bloom filter, and passes on each key of `second` that may be in it, in the
    /// order and as often as it comes. It spills nothing and misses no shared key. Returns the share
    /// of the other keys that it is expected to have let through.
    pub fn intersect_approximately(
        &self,
        first: KeySource,
        second: KeySource,
        mut output: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<f64, Error> {
        // The number of keys is not known until they are read. Five probes do well from 5 bits a key up.
        const PROBES: u8 = 5;
        let useful = first.most_keys().map_or(usize::MAX, |keys| (keys as usize).saturating_mul(8));
        let filter =
            BloomFilter::empty(BloomShape::for_bytes(self.memory.min(useful), PROBES), SALT, 0);
        let each = |keys: KeySource, visit: &mut dyn FnMut(&[u8]) -> Result<(), Halt>| {
            keys.for_each(|key| match self.integers {
                true => integers::parse(key)?
                    .map_or(Ok(()), |value| visit(itoa::Buffer::new().format(value).as_bytes())),
                false => visit(key),
            })
        };
        each(first, &mut |key| {
            filter.insert(key);
            Ok(())
        })?;
        each(second, &mut |key| match filter.may_contain(key) {
            true => Ok(output(key).map_err(|cause| Error::Output { cause })?),
            false => Ok(()),
        })?;
        Ok(filter.estimated_fp_rate())
    }
}
