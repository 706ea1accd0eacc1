//! [`KeyJob`] and [`KeySource`]: exact answers about sets of keys that are too large for memory.

use std::io::{self, Read};
use std::num::NonZero;
use std::path::{Path, PathBuf};

use skipstone_core::filter::bloom::BloomShape;
use skipstone_keys::source::{self, StopReason};
use skipstone_keys::{self as jobs, SetOperation, integers};

use crate::error::Error;
use crate::standalone::SALT;
use crate::standalone::bloom::BloomFilter;

/// Keys for a [`KeyJob`] to read once.
///
/// A key file has one key a line, and anything from a tab on is ignored. LF and CRLF, a byte-order
/// mark, blank lines and a missing last newline all give the same keys. A line may have up to 64 MiB.
#[derive(Debug)]
pub struct KeySource(pub(crate) source::KeySource);

impl KeySource {
    /// A key file. The path `-` is standard input.
    pub fn file(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open(path.as_ref(), false)
    }

    /// A key file whose keys are hex, with or without `0x`.
    pub fn hex_file(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::open(path.as_ref(), true)
    }

    pub(crate) fn open(path: &Path, hex: bool) -> Result<Self, Error> {
        Ok(Self(source::KeySource::open(path, hex)?))
    }

    #[cfg(feature = "cli")]
    pub(crate) fn of_file(opened: skipstone_keys::file::KeyFile, path: &Path) -> Self {
        Self(source::KeySource::of_file(opened, path))
    }

    /// The contents of a key file. Errors call it `name`.
    pub fn reader(name: impl Into<PathBuf>, reader: impl Read + 'static) -> Self {
        Self(source::KeySource::reader(name, reader))
    }

    /// Keys that the program has at hand, which may hold any bytes.
    pub fn items<I>(keys: I) -> Self
    where
        I: IntoIterator<Item: Into<Vec<u8>> + 'static, IntoIter: 'static>,
    {
        Self(source::KeySource::items(keys))
    }

    /// The live keys of a column family in a RocksDB directory, which is opened read-only.
    #[cfg(feature = "rocksdb")]
    pub fn database(path: impl Into<PathBuf>, column_family: impl Into<String>) -> Self {
        use skipstone_adapter::binding::key_listing::for_each_key;
        let (path, family) = (path.into(), column_family.into());
        Self(source::KeySource::listed(
            path.clone(),
            Box::new(move |visit| for_each_key(&path, &family, visit)),
        ))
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
pub struct KeyJob(jobs::KeyJob);

impl KeyJob {
    /// Jobs that use about this many bytes, which very long keys may exceed.
    ///
    /// # Errors
    /// If that is less than 1 MiB.
    pub fn new(memory: usize) -> Result<Self, Error> {
        Ok(Self(jobs::KeyJob::new(memory)?))
    }

    /// The most threads to use. The default is one a core.
    #[must_use]
    pub fn threads(self, threads: NonZero<usize>) -> Self {
        Self(jobs::KeyJob { threads, ..self.0 })
    }

    /// Where temporary files go. They take about twice the size of the input, or more with very
    /// little memory.
    #[must_use]
    pub fn temp_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self(jobs::KeyJob { temp_dir: folder.into(), ..self.0 })
    }

    /// Takes every key for a 32-bit unsigned integer in decimal, and refuses any that is not.
    /// Results are then sorted by value. It is far faster, and with 1 GiB of memory nothing spills,
    /// except for [`top`](Self::top) and for counts above two.
    #[must_use]
    pub fn integers(self, integers: bool) -> Self {
        Self(jobs::KeyJob { integers, ..self.0 })
    }

    /// The `count` most frequent keys, and how often each came. Ties go to the smaller key. The
    /// result is held outside the limit on memory.
    pub fn top(&self, keys: KeySource, count: usize) -> Result<Vec<(Vec<u8>, u64)>, Error> {
        Ok(self.0.top(keys.0, count)?)
    }

    /// The distinct keys, or only those that come at most `at_most` times.
    pub fn unique(
        &self,
        keys: KeySource,
        at_most: Option<u64>,
        output: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<(), Error> {
        Ok(self.0.unique(keys.0, at_most, output)?)
    }

    /// The distinct keys that `operation` keeps.
    pub fn combine(
        &self,
        operation: SetOperation,
        first: KeySource,
        second: KeySource,
        output: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<(), Error> {
        Ok(self.0.combine(operation, first.0, second.0, output)?)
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
        let useful =
            first.0.most_keys().map_or(usize::MAX, |keys| (keys as usize).saturating_mul(8));
        let filter =
            BloomFilter::empty(BloomShape::for_bytes(self.0.memory.min(useful), PROBES), SALT, 0);
        let each = |keys: KeySource, visit: &mut dyn FnMut(&[u8]) -> Result<(), StopReason>| {
            keys.0.for_each(|key| match self.0.integers {
                true => integers::parse(key)?
                    .map_or(Ok(()), |value| visit(value.to_string().as_bytes())),
                false => visit(key),
            })
        };
        each(first, &mut |key| {
            filter.insert(key);
            Ok(())
        })?;
        each(second, &mut |key| match filter.may_contain(key) {
            true => Ok(output(key).map_err(|cause| skipstone_core::Error::Output { cause })?),
            false => Ok(()),
        })?;
        Ok(filter.estimated_fp_rate())
    }
}
