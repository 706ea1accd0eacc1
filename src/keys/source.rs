//! Where a job's keys come from.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::file::KeyFile;
use crate::error::Error;
#[cfg(feature = "rocksdb")]
use crate::rocks::binding::key_listing::for_each_key;

/// Keys for a [`KeyJob`](crate::KeyJob) to read once.
///
/// A key file has one key a line, and anything from a tab on is ignored. LF and CRLF, a byte-order
/// mark, blank lines and a missing last newline all give the same keys. A line may have up to 64 MiB.
pub struct KeySource(Origin);

enum Origin {
    File(Box<KeyFile>, Option<u64>),
    Items(Box<dyn Iterator<Item = Vec<u8>>>),
    #[cfg(feature = "rocksdb")]
    Database(PathBuf, String),
}

/// Why a visitor will take no more keys.
pub(crate) enum Halt {
    /// The source adds where the key was.
    BadKey(String),
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Halt {
    fn placed(self, place: impl FnOnce(String) -> Error) -> Error {
        match self {
            Self::BadKey(cause) => place(cause),
            Self::Failed(error) => error,
        }
    }
}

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
        Ok(Self::of_file(KeyFile::open(path, hex)?, path))
    }

    pub(crate) fn of_file(opened: KeyFile, path: &Path) -> Self {
        let len = path.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
        Self(Origin::File(Box::new(opened), len))
    }

    /// The contents of a key file. Errors call it `name`.
    pub fn reader(name: impl Into<PathBuf>, reader: impl Read + 'static) -> Self {
        Self(Origin::File(Box::new(KeyFile::new(name.into(), reader, false)), None))
    }

    /// Keys that the program has at hand, which may hold any bytes.
    pub fn items<I>(keys: I) -> Self
    where
        I: IntoIterator<Item: Into<Vec<u8>> + 'static, IntoIter: 'static>,
    {
        Self(Origin::Items(Box::new(keys.into_iter().map(Into::into))))
    }

    /// The live keys of a column family in a RocksDB directory, which is opened read-only.
    #[cfg(feature = "rocksdb")]
    pub fn database(path: impl Into<PathBuf>, column_family: impl Into<String>) -> Self {
        Self(Origin::Database(path.into(), column_family.into()))
    }

    /// No more keys than this will come, if that is known.
    pub(super) fn most_keys(&self) -> Option<u64> {
        match &self.0 {
            Origin::File(_, len) => len.map(|len| len / 2 + 1),
            Origin::Items(keys) => keys.size_hint().1.map(|most| most as u64),
            #[cfg(feature = "rocksdb")]
            Origin::Database(..) => None,
        }
    }

    #[inline(always)]
    pub(crate) fn for_each(
        self,
        mut visit: impl FnMut(&[u8]) -> Result<(), Halt>,
    ) -> Result<(), Error> {
        match self.0 {
            Origin::File(mut file, _) => {
                while let Some((key, _)) = file.next_entry()? {
                    visit(key).map_err(|halt| halt.placed(|cause| file.refuse(cause)))?;
                }
                Ok(())
            }
            Origin::Items(mut keys) => keys.try_for_each(|key| visit(&key)).map_err(|halt| {
                halt.placed(|cause| Error::unreadable(Path::new("the keys"), cause))
            }),
            #[cfg(feature = "rocksdb")]
            Origin::Database(path, family) => for_each_key(&path, &family, &mut visit)
                .map_err(|halt| halt.placed(|cause| Error::unreadable(&path, cause))),
        }
    }
}

impl fmt::Debug for KeySource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeySource").finish_non_exhaustive()
    }
}
