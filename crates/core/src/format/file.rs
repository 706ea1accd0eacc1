//! Blocks in files of their own.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

/// The last `N` bytes, and how many come before them. `None` if the file is shorter.
pub fn read_tail<const N: usize>(mut file: &File) -> io::Result<Option<([u8; N], u64)>> {
    let Some(before) = file.metadata()?.len().checked_sub(N as u64) else { return Ok(None) };
    let mut tail = [0; N];
    file.seek(SeekFrom::Start(before))?;
    file.read_exact(&mut tail)?;
    Ok(Some((tail, before)))
}

/// A file that takes the name `path` only when it is committed: synced, renamed, and its directory
/// synced. Until then it has no name on Linux, and elsewhere one that starts with a dot.
pub fn create_atomically(path: &Path) -> io::Result<AtomicWriteFile> {
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return Err(io::Error::other("it exists, and is not a regular file"));
    }
    // Through a link, it is the file behind it that is replaced.
    AtomicWriteFile::open(path.canonicalize().as_deref().unwrap_or(path))
}

/// Commits a file that was created for `path`. If that fails on Unix, no temporary file is left.
#[cfg_attr(not(unix), allow(unused_variables))]
pub fn commit(file: AtomicWriteFile, path: &Path) -> io::Result<()> {
    // A failed commit keeps the temporary name, and does not tell it.
    #[cfg(unix)]
    let held = file.as_file().try_clone()?;
    file.commit().inspect_err(|_| {
        #[cfg(unix)]
        let _ = remove_temporary_name(&held, path);
    })
}

#[cfg(unix)]
fn remove_temporary_name(file: &File, path: &Path) -> io::Result<()> {
    use std::os::unix::fs::MetadataExt;
    let identity = |file: std::fs::Metadata| (file.dev(), file.ino());
    let ours = identity(file.metadata()?);
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    for entry in path.parent().unwrap_or(&path).read_dir()? {
        let entry = entry?;
        if Some(&*entry.file_name()) != path.file_name()
            && entry.metadata().is_ok_and(|other| identity(other) == ours)
        {
            return std::fs::remove_file(entry.path());
        }
    }
    Ok(())
}

/// After a crash at any point, `path` has either its old contents or all of `parts`.
pub fn write_atomically(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let mut file = create_atomically(path)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    commit(file, path)
}
