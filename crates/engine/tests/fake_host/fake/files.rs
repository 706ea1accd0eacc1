//! A file system in memory.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use skipstone_engine::host::files::{FileSystem, Stamp};
use skipstone_engine::sync::lock;

use super::hook::Hook;

#[derive(Default)]
pub struct MemoryFiles {
    /// Each file's inode and bytes.
    files: Mutex<BTreeMap<PathBuf, (u64, Vec<u8>)>>,
    next_inode: AtomicU64,
    pub reads: Hook,
    pub writes: Hook,
    pub removals: Hook,
}

/// A test's own access, which goes through no hook.
impl MemoryFiles {
    pub fn contents(&self, path: &Path) -> Option<Vec<u8>> {
        lock(&self.files).get(path).map(|(_, bytes)| bytes.clone())
    }

    pub fn exists(&self, path: &Path) -> bool {
        lock(&self.files).contains_key(path)
    }

    pub fn put(&self, path: &Path, bytes: Vec<u8>) {
        lock(&self.files).insert(path.to_owned(), (self.next_inode.fetch_add(1, SeqCst), bytes));
    }

    pub fn delete(&self, path: &Path) {
        lock(&self.files).remove(path);
    }
}

impl FileSystem for MemoryFiles {
    fn stamp(&self, path: &Path) -> io::Result<Option<Stamp>> {
        let files = lock(&self.files);
        Ok(files.get(path).map(|(inode, bytes)| Stamp {
            inode: *inode,
            len: bytes.len() as u64,
            modified: None,
        }))
    }

    fn read_at(&self, path: &Path, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.reads.enter_io()?;
        let bytes = self.contents(path).ok_or(ErrorKind::NotFound)?;
        let wanted = offset as usize..offset as usize + buffer.len();
        buffer.copy_from_slice(bytes.get(wanted).ok_or(ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write(&self, path: &Path, parts: &[&[u8]], _: &Path) -> io::Result<()> {
        self.writes.enter_io().map(|()| self.put(path, parts.concat()))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.removals.enter_io().map(|()| self.delete(path))
    }

    fn remove_folder(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        let files = lock(&self.files);
        let inside = files.keys().filter(|path| path.parent() == Some(folder));
        Ok(inside.filter_map(|path| path.file_name()).map(OsString::from).collect())
    }
}
