//! Exact operations on sets of keys that may be too large for memory: distinct keys, most frequent
//! keys, unions, intersections and differences. This crate also reads key files.

mod counts;
pub mod file;
pub mod integers;
mod partitions;
mod pipeline;
mod runs;
pub mod source;
mod strings;
mod top;

use std::io;
use std::num::NonZero;
use std::path::PathBuf;

use skipstone_core::Error;

use self::source::KeySource;
use self::top::Top;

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
    /// The keys that occur at most this many times.
    AtMost(u64),
    Combine(SetOperation),
}

impl Question {
    /// A key's counter after one more occurrence. For `AtMost` the counter is the number of
    /// occurrences. For `Combine`, bit 0 is set for the first source and bit 1 for the second.
    #[inline(always)]
    fn updated_counter(self, so_far: u64, second: bool) -> u64 {
        match self {
            Self::AtMost(_) => so_far + 1,
            Self::Combine(_) => so_far | 1 << u8::from(second),
        }
    }

    #[inline(always)]
    fn keeps(self, counter: u64) -> bool {
        match self {
            Self::AtMost(most) => counter <= most,
            Self::Combine(SetOperation::Intersection) => counter == 3,
            Self::Combine(SetOperation::Union) => true,
            Self::Combine(SetOperation::Difference) => counter == 1,
            Self::Combine(SetOperation::SymmetricDifference) => counter != 3,
        }
    }
}

/// The limits and the kind of keys for one job. `skipstone::KeyJob` wraps this, and documents it.
#[derive(Clone, Debug)]
pub struct KeyJob {
    pub memory: usize,
    pub threads: NonZero<usize>,
    pub temp_dir: PathBuf,
    pub integers: bool,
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
}
