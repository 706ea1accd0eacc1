//! Sidecars: filters in files of their own, beside their table. It may have one of keys, and one of ranges.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::file::TableFile;
use super::files::{Files, Reader};
use crate::error::Error;
use crate::filter::aligned::{AlignedBytes, Block};
use crate::format::filter::Filter;
use crate::format::ranges::RangeFilter;
use crate::format::sidecar::{Binding, RECORD_LEN};
use crate::format::trailer::{FormatError, TRAILER_LEN};
use crate::stats::Unusable;

const EXTENSION: &str = "filter";
pub(crate) const RANGES_EXTENSION: &str = "ranges";

/// The one folder of ours inside a database's directory.
pub(crate) fn folder_in(database: &Path) -> PathBuf {
    database.join("skipstone")
}

/// Where one table's sidecars belong, and what they must say of the table.
#[derive(Clone)]
pub(crate) struct Sidecar {
    /// That of its filter of keys.
    pub(crate) path: PathBuf,
    binding: Binding,
}

impl Sidecar {
    /// `None` if the table has no lasting identity.
    pub(crate) fn of(table: &Path, file: &TableFile) -> Option<Self> {
        let binding = file.binding()?;
        let name = format!("{:032x}.{EXTENSION}", u128::from_be_bytes(binding.table_id));
        Some(Self { path: folder_in(table.parent()?).join(name), binding })
    }

    pub(crate) fn ranges_path(&self) -> PathBuf {
        self.path.with_extension(RANGES_EXTENSION)
    }

    fn read_block(
        &self,
        files: Files<'_>,
        path: &Path,
    ) -> Option<Result<Block<'static>, Unusable>> {
        let file = files.open(path).transpose()?;
        Some(file.map_err(Into::into).and_then(|file| read(&file, Some(self.binding))))
    }

    /// `None` if there is no such file.
    pub(crate) fn read(&self, files: Files<'_>) -> Option<Result<Filter<'static>, Unusable>> {
        Some(self.read_block(files, &self.path)?.and_then(|block| Ok(Filter::parse_block(block)?)))
    }

    /// `None` if there is no such file.
    pub(crate) fn read_ranges(
        &self,
        files: Files<'_>,
    ) -> Option<Result<RangeFilter<'static>, Unusable>> {
        let block = self.read_block(files, &self.ranges_path())?;
        Some(block.and_then(|block| Ok(RangeFilter::parse_block(block)?)))
    }

    /// Returns the size of the file.
    pub(super) fn write(&self, files: Files<'_>, path: &Path, block: &[u8]) -> Result<u64, Error> {
        let written = files.write(path, &[block, &self.binding.seal(block)]);
        written.map_err(|cause| Error::io("write", path, cause))?;
        Ok((block.len() + RECORD_LEN) as u64)
    }
}

/// Reads a sidecar of that length, which must be for `table` if that is given. Its block is not parsed.
pub(crate) fn read(
    (file, len): &(Reader<'_>, u64),
    table: Option<Binding>,
) -> Result<Block<'static>, Unusable> {
    let block_len = len.checked_sub(RECORD_LEN as u64).filter(|&len| len >= TRAILER_LEN as u64);
    let block_len = block_len.ok_or(FormatError::NotAFilter)?;
    let mut record = [0; RECORD_LEN];
    file.read_at(block_len, &mut record)?;
    let binding = Binding::unseal(&record)?;
    if table.is_some_and(|table| table != binding) {
        return Err(Unusable::Damaged("it was made for another table".to_owned()));
    }
    let block_len =
        u32::try_from(block_len).map_err(|_| io::Error::other("a filter must be under 4 GiB"))?;
    let mut block = AlignedBytes::zeroed(block_len as usize);
    file.read_at(0, &mut block)?;
    if binding.seal(&block) != record {
        return Err(Unusable::Damaged(
            "its filter is not the one that its record names".to_owned(),
        ));
    }
    Ok(Block::Owned(block))
}

fn files_in(database: &Path, wanted: impl Fn(&str) -> bool) -> io::Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder_in(database)) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?.collect::<io::Result<Vec<_>>>()?,
    };
    let chosen = entries.iter().filter(|entry| entry.file_name().to_str().is_some_and(&wanted));
    Ok(chosen.map(fs::DirEntry::path).collect())
}

/// Every file that is named as a sidecar is, whether or not its table still lives.
pub(crate) fn list(database: &Path) -> Result<Vec<PathBuf>, Error> {
    let is_ours = |name: &str| {
        name.split_once('.').is_some_and(|(id, extension)| {
            [EXTENSION, RANGES_EXTENSION].contains(&extension)
                && id.len() == 32
                && u128::from_str_radix(id, 16).is_ok()
        })
    };
    files_in(database, is_ours).map_err(|cause| Error::io("list", &folder_in(database), cause))
}

/// Removes what a killed backfill left behind, unless another is writing at this moment.
pub(crate) fn remove_leftovers(database: &Path) -> io::Result<()> {
    let is_ours = |name: &str| [EXTENSION, RANGES_EXTENSION].iter().any(|it| name.contains(it));
    let leftovers = files_in(database, |name| name.starts_with('.') && is_ours(name))?;
    if leftovers.is_empty() {
        return Ok(());
    }
    let cleaning = File::open(folder_in(database))?;
    if cleaning.try_lock().is_ok() {
        leftovers.iter().try_for_each(|path| Files::Local.remove(path))?;
    }
    Ok(())
}

/// For a database that has been destroyed. The folder stays if it holds anything that is not ours.
pub(crate) fn remove_all(database: &Path) -> Result<(), Error> {
    let folder = folder_in(database);
    let removed = list(database)?.iter().try_for_each(|path| Files::Local.remove(path));
    (removed.and_then(|()| remove_leftovers(database)))
        .map_err(|cause| Error::io("clean", &folder, cause))?;
    _ = fs::remove_dir(folder);
    Ok(())
}
