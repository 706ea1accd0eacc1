//! Blocks in files of their own.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

#[cfg(feature = "rocksdb")]
use crate::filter::aligned::AlignedBytes;

/// The last `N` bytes, and how many come before them. `None` if the file is shorter.
pub(crate) fn read_tail<const N: usize>(mut file: &File) -> io::Result<Option<([u8; N], u64)>> {
    let Some(before) = file.metadata()?.len().checked_sub(N as u64) else { return Ok(None) };
    let mut tail = [0; N];
    file.seek(SeekFrom::Start(before))?;
    file.read_exact(&mut tail)?;
    Ok(Some((tail, before)))
}

/// The first `len` bytes, in aligned memory.
#[cfg(feature = "rocksdb")]
pub(crate) fn read_block(mut file: &File, len: u64) -> io::Result<AlignedBytes> {
    let len = u32::try_from(len).map_err(|_| io::Error::other("a filter must be under 4 GiB"))?;
    let mut block = AlignedBytes::zeroed(len as usize);
    file.rewind()?;
    file.read_exact(&mut block)?;
    Ok(block)
}

/// A file that takes the name `path` only when it is committed: synced, renamed, and its directory
/// synced. Until then it has no name on Linux, and elsewhere one that starts with a dot.
pub(crate) fn create_atomically(path: &Path) -> io::Result<AtomicWriteFile> {
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return Err(io::Error::other("it exists, and is not a regular file"));
    }
    // Through a link, it is the file behind it that is replaced.
    AtomicWriteFile::open(path.canonicalize().as_deref().unwrap_or(path))
}

/// After a crash at any point, `path` has either its old contents or all of `parts`.
pub(crate) fn write_atomically(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let mut file = create_atomically(path)?;
    parts.iter().try_for_each(|part| file.write_all(part))?;
    file.commit()
}
