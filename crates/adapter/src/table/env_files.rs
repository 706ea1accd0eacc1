//! Sidecars in the file system of an application's `Env`, which may be encrypted or in memory.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::{Duration, SystemTime};

use skipstone_engine::host::files::{FileSystem, Stamp};

use super::source::TableSource;
use crate::ffi::{Bytes, Sink, Text, attempt, collect};

#[repr(C)]
struct FileStatus {
    exists: bool,
    len: u64,
    /// In seconds since 1970, or zero.
    modified: u64,
}

unsafe extern "C" {
    safe fn sk_file_status(source: &TableSource, path: Bytes<'_>, error: &mut Text) -> FileStatus;
    fn sk_file_read(
        source: &TableSource,
        path: Bytes<'_>,
        offset: u64,
        buffer: *mut u8,
        len: usize,
        error: &mut Text,
    );
    /// Makes `folder` if need be, writes and syncs `temporary`, and renames that to `path`.
    safe fn sk_file_write(
        source: &TableSource,
        folder: Bytes<'_>,
        temporary: Bytes<'_>,
        path: Bytes<'_>,
        contents: Bytes<'_>,
        error: &mut Text,
    );
    safe fn sk_file_remove(
        source: &TableSource,
        path: Bytes<'_>,
        is_folder: bool,
        error: &mut Text,
    );
    safe fn sk_folder_list(
        source: &TableSource,
        folder: Bytes<'_>,
        names: &Sink<Bytes<'_>>,
        error: &mut Text,
    );
}

fn attempt_io<T>(call: impl FnOnce(&mut Text) -> T) -> io::Result<T> {
    attempt(call).map_err(io::Error::other)
}

impl FileSystem for TableSource {
    fn stamp(&self, path: &Path) -> io::Result<Option<Stamp>> {
        let status = attempt_io(|error| sk_file_status(self, Bytes::of_path(path), error))?;
        let modified = SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(status.modified));
        Ok(status.exists.then_some(Stamp { inode: 0, len: status.len, modified }))
    }

    fn read_at(&self, path: &Path, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let path = Bytes::of_path(path);
        // SAFETY: the pointer and the length are those of one buffer.
        attempt_io(|error| unsafe {
            sk_file_read(self, path, offset, buffer.as_mut_ptr(), buffer.len(), error)
        })
    }

    /// The `Env` gives the file the owner and mode that it gives to tables.
    fn write(&self, path: &Path, parts: &[&[u8]], _: &Path) -> io::Result<()> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        let (temporary, contents) = (folder.join(format!(".{}", name.display())), parts.concat());
        let [folder, temporary, path] = [folder, &temporary, path].map(Bytes::of_path);
        attempt_io(|error| {
            sk_file_write(self, folder, temporary, path, Bytes::of(&contents), error)
        })
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        attempt_io(|error| sk_file_remove(self, Bytes::of_path(path), false, error))
    }

    fn remove_folder(&self, folder: &Path) -> io::Result<()> {
        attempt_io(|error| sk_file_remove(self, Bytes::of_path(folder), true, error))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<OsString>> {
        let list =
            |names: &_, error: &mut _| sk_folder_list(self, Bytes::of_path(folder), names, error);
        attempt_io(|error| {
            collect(|name: &Bytes<'_>| name.path().into(), |names| list(names, error)).0
        })
    }
}
