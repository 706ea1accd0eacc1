//! The file system that a database's tables are in, and so its sidecars.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::format::file::write_atomically;
use crate::rocks::sys::{self, Bytes, FileFacts, TableSource, Text};

#[derive(Clone, Copy)]
pub(crate) enum Files<'a> {
    /// RocksDB's default, which other processes can share.
    Local,
    /// That of an `Env` of the application's, which may be encrypted or in memory.
    OfEnv(&'a TableSource),
}

/// Changes whenever a file is replaced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    inode: u64,
    len: u64,
    pub(crate) modified: Option<SystemTime>,
}

pub(crate) enum Reader<'a> {
    Local(File),
    OfEnv(&'a TableSource, &'a Path),
}

fn attempt(call: impl FnOnce(&mut Text) -> bool) -> io::Result<()> {
    let mut error = Text::default();
    call(&mut error).then_some(()).ok_or_else(|| io::Error::other(error.bytes().text()))
}

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

impl<'a> Files<'a> {
    pub(super) fn of(source: &'a TableSource) -> Self {
        // SAFETY: the source is alive.
        if unsafe { sys::sk_files_are_local(source) } { Self::Local } else { Self::OfEnv(source) }
    }

    /// `None` if there is no such file.
    pub(crate) fn stamp(self, path: &Path) -> io::Result<Option<Stamp>> {
        let Self::OfEnv(source) = self else {
            let stamp = |file: fs::Metadata| Stamp {
                inode: file.ino(),
                len: file.len(),
                modified: file.modified().ok(),
            };
            return unless_missing(path.metadata().map(stamp));
        };
        let (path, mut facts) = (Bytes::of_path(path), FileFacts::default());
        // SAFETY: the source is alive.
        attempt(|error| unsafe { sys::sk_file_facts(source, path, &mut facts, error) })?;
        let modified = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(facts.modified));
        Ok(facts.exists.then_some(Stamp { inode: 0, len: facts.len, modified }))
    }

    /// The file and its length, or `None` if there is none.
    pub(crate) fn open(self, path: &'a Path) -> io::Result<Option<(Reader<'a>, u64)>> {
        match self {
            Self::Local => unless_missing(File::open(path).and_then(Reader::local)),
            Self::OfEnv(source) => {
                Ok(self.stamp(path)?.map(|stamp| (Reader::OfEnv(source, path), stamp.len)))
            }
        }
    }

    /// Makes the file's folder if need be, but not the parents of that, which may have been deleted
    /// on purpose. After a crash the file is old or whole, and one that starts with a dot may be left.
    pub(super) fn write(self, path: &Path, parts: &[&[u8]]) -> io::Result<()> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        let Self::OfEnv(source) = self else {
            fs::create_dir(folder).or_else(|error| folder.is_dir().then_some(()).ok_or(error))?;
            // Tells a cleaner that a temporary file may be in use.
            let writing = File::open(folder)?;
            writing.lock_shared()?;
            return write_atomically(path, parts);
        };
        let (draft, contents) = (folder.join(format!(".{}", name.display())), parts.concat());
        let [folder, draft, path] = [folder, &draft, path].map(Bytes::of_path);
        // SAFETY: the source is alive.
        attempt(|error| unsafe {
            sys::sk_file_write(source, folder, draft, path, Bytes::of(&contents), error)
        })
    }

    /// A file that someone else has just removed is no error.
    pub(crate) fn remove(self, path: &Path) -> io::Result<()> {
        match self {
            Self::Local => unless_missing(fs::remove_file(path)).map(drop),
            Self::OfEnv(source) => {
                // SAFETY: the source is alive.
                attempt(|error| unsafe { sys::sk_file_remove(source, Bytes::of_path(path), error) })
            }
        }
    }
}

impl Reader<'_> {
    /// With the file's length.
    pub(crate) fn local(file: File) -> io::Result<(Self, u64)> {
        let len = file.metadata()?.len();
        Ok((Self::Local(file), len))
    }

    pub(super) fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        match *self {
            Self::Local(ref file) => file.read_exact_at(buffer, offset),
            // SAFETY: the source is alive, and the buffer has this length.
            Self::OfEnv(source, path) => attempt(|error| unsafe {
                let path = Bytes::of_path(path);
                sys::sk_file_read(source, path, offset, buffer.as_mut_ptr(), buffer.len(), error)
            }),
        }
    }
}
