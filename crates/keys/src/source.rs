//! The sources of a job's keys: a file, an iterator or a callback.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use skipstone_core::Error;

use super::file::KeyFile;

/// Keys for a job to read once. `skipstone::KeySource` wraps this, and documents it.
pub struct KeySource(Origin);

enum Origin {
    File(Box<KeyFile>, Option<u64>),
    Items(Box<dyn Iterator<Item = Vec<u8>>>),
    Listed(PathBuf, Box<Listing>),
}

/// Gives each key to a visitor.
pub type Listing =
    dyn FnOnce(&mut dyn FnMut(&[u8]) -> Result<(), StopReason>) -> Result<(), StopReason>;

/// Why a visitor has stopped taking keys.
pub enum StopReason {
    /// A key is invalid, for this reason. The source adds the file and line to the message.
    BadKey(String),
    Failed(Error),
}

impl From<Error> for StopReason {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl StopReason {
    /// Converts this to an error. `place` adds the location of an invalid key.
    fn into_error(self, place: impl FnOnce(String) -> Error) -> Error {
        match self {
            Self::BadKey(cause) => place(cause),
            Self::Failed(error) => error,
        }
    }
}

impl KeySource {
    pub fn open(path: &Path, hex: bool) -> Result<Self, Error> {
        Ok(Self::of_file(KeyFile::open(path, hex)?, path))
    }

    pub fn of_file(opened: KeyFile, path: &Path) -> Self {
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

    /// Keys that only a callback can give, such as those of a database. Errors name `path`.
    pub fn listed(path: PathBuf, listing: Box<Listing>) -> Self {
        Self(Origin::Listed(path, listing))
    }

    /// An upper bound on the number of keys, if one is known.
    pub fn most_keys(&self) -> Option<u64> {
        match &self.0 {
            Origin::File(_, len) => len.map(|len| len / 2 + 1),
            Origin::Items(keys) => keys.size_hint().1.map(|most| most as u64),
            Origin::Listed(..) => None,
        }
    }

    #[inline(always)]
    pub fn for_each(
        self,
        mut visit: impl FnMut(&[u8]) -> Result<(), StopReason>,
    ) -> Result<(), Error> {
        match self.0 {
            Origin::File(mut file, _) => {
                while let Some((key, _)) = file.next_entry()? {
                    visit(key).map_err(|halt| halt.into_error(|cause| file.refuse(cause)))?;
                }
                Ok(())
            }
            Origin::Items(mut keys) => keys.try_for_each(|key| visit(&key)).map_err(|halt| {
                halt.into_error(|cause| Error::unreadable(Path::new("the keys"), cause))
            }),
            Origin::Listed(path, listing) => listing(&mut visit)
                .map_err(|halt| halt.into_error(|cause| Error::unreadable(&path, cause))),
        }
    }
}

impl fmt::Debug for KeySource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeySource").finish_non_exhaustive()
    }
}
