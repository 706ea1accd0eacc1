//! Blocks in files of their own.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use crate::filter::aligned::AlignedBytes;

/// Starts the name of a file that is still being written.
pub(crate) const TEMPORARY_PREFIX: &str = ".skipstone-";

/// The last `N` bytes, and how many come before them. `None` if the file is shorter.
pub(crate) fn read_tail<const N: usize>(mut file: &File) -> io::Result<Option<([u8; N], u64)>> {
    let Some(before) = file.metadata()?.len().checked_sub(N as u64) else { return Ok(None) };
    let mut tail = [0; N];
    file.seek(SeekFrom::Start(before))?;
    file.read_exact(&mut tail)?;
    Ok(Some((tail, before)))
}

/// The first `len` bytes, in aligned memory.
pub(crate) fn read_block(mut file: &File, len: u64) -> io::Result<AlignedBytes> {
    let len = u32::try_from(len).map_err(|_| io::Error::other("a filter must be under 4 GiB"))?;
    let mut block = AlignedBytes::zeroed(len as usize);
    file.rewind()?;
    file.read_exact(&mut block)?;
    Ok(block)
}

/// After a crash at any point, `path` has either its old contents or all of `parts`.
pub(crate) fn write_atomically(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    // Made as any other file is, so that the umask decides who may read it.
    let create = |path: &Path| File::create_new(path);
    let mut temporary =
        tempfile::Builder::new().prefix(TEMPORARY_PREFIX).make_in(folder, create)?;
    parts.iter().try_for_each(|part| temporary.as_file_mut().write_all(part))?;
    temporary.as_file().sync_all()?;
    temporary.persist(path)?;
    File::open(folder)?.sync_all()
}
