//! The file system that a database's tables and sidecars are in.

use std::ffi::OsString;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, fchown};
use std::path::Path;
use std::time::SystemTime;

use atomic_write_file::AtomicWriteFile;
use skipstone_core::format::file::commit;

/// Either [`LocalFiles`], or the file system of an application's `Env`, which may be encrypted or in memory.
pub trait FileSystem: Send + Sync {
    /// `None` if there is no such file.
    fn stamp(&self, path: &Path) -> io::Result<Option<Stamp>>;

    fn read_at(&self, path: &Path, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Makes the file's folder if need be, but not the parents of that, which may have been deleted on
    /// purpose. After a crash the file is old or whole, and a temporary file that starts with a dot may be left.
    /// The file gets the owner and mode of the file `like`, where the file system has such things.
    fn write(&self, path: &Path, parts: &[&[u8]], like: &Path) -> io::Result<()>;

    /// A file that is already gone is no error.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// For a folder that has been found empty.
    fn remove_folder(&self, folder: &Path) -> io::Result<()>;

    /// The names in a folder, or none if there is no such folder.
    fn list(&self, folder: &Path) -> io::Result<Vec<OsString>>;
}

/// Changes whenever a file is replaced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    /// Zero in a file system that has no inodes.
    pub inode: u64,
    pub len: u64,
    pub modified: Option<SystemTime>,
}

/// RocksDB's default file system, which other processes can share.
pub struct LocalFiles;

fn unless_missing<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

impl FileSystem for LocalFiles {
    fn stamp(&self, path: &Path) -> io::Result<Option<Stamp>> {
        let stamp = |file: fs::Metadata| Stamp {
            inode: file.ino(),
            len: file.len(),
            modified: file.modified().ok(),
        };
        unless_missing(path.metadata().map(stamp))
    }

    fn read_at(&self, path: &Path, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        File::open(path)?.read_exact_at(buffer, offset)
    }

    fn write(&self, path: &Path, parts: &[&[u8]], like: &Path) -> io::Result<()> {
        let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
        // The shared lock keeps another process from removing the folder, or taking this writer's temporary file
        // for a killed one's.
        let _writing = lock_folder(folder).or_else(|_| lock_folder(folder))?;
        let mut file = AtomicWriteFile::open(path)?;
        // A new table may have been deleted already, and its sidecar will then be found dead.
        unless_missing(like.metadata())?
            .inspect(|like| copy_ownership(like, file.as_file(), 0o666));
        parts.iter().try_for_each(|part| file.write_all(part))?;
        commit(file, path)
    }

    fn remove_folder(&self, folder: &Path) -> io::Result<()> {
        let removing = File::open(folder)?;
        removing.try_lock().map_err(io::Error::from)?;
        fs::remove_dir(folder)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        unless_missing(fs::remove_file(path)).map(drop)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        let entries = unless_missing(fs::read_dir(folder))?;
        entries.into_iter().flatten().map(|entry| Ok(entry?.file_name())).collect()
    }
}

/// Makes the folder if need be, with the owner and mode of its parent, and takes a shared lock on it. It
/// fails if another process removes the folder meanwhile.
fn lock_folder(folder: &Path) -> io::Result<File> {
    let made = fs::create_dir(folder)
        .map(|()| true)
        .or_else(|error| folder.is_dir().then_some(false).ok_or(error))?;
    let opened = File::open(folder)?;
    opened.lock_shared()?;
    let (held, named) = (opened.metadata()?, folder.symlink_metadata()?);
    let parent = folder.join("..").metadata()?;
    // A link may lead anywhere, so the folder behind one is left as it is.
    if (held.dev(), held.ino()) == (named.dev(), named.ino())
        && (made || held.uid() != parent.uid())
    {
        copy_ownership(&parent, &opened, 0o7777);
    }
    Ok(opened)
}

/// Only root can give a file away, and not every file system has modes, so this does what it can.
fn copy_ownership(from: &Metadata, to: &File, mode_bits: u32) {
    _ = fchown(to, Some(from.uid()), Some(from.gid()))
        .or_else(|_| fchown(to, None, Some(from.gid())));
    _ = to.set_permissions(Permissions::from_mode(from.mode() & mode_bits));
}
