//! Sidecars: filters in files of their own, beside their table. It may have one of keys, and one of ranges.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use crate::host::TableProperties;
use crate::host::files::{FileSystem, LocalFiles};
use skipstone_core::Error;
use skipstone_core::filter::aligned::{AlignedBytes, Block};
use skipstone_core::format::filter::Filter;
use skipstone_core::format::ranges::RangeFilter;
use skipstone_core::format::sidecar::{RECORD_LEN, SidecarOwner};
use skipstone_core::format::trailer::{FormatError, TRAILER_LEN};
use skipstone_core::stats::Unusable;

const EXTENSION: &str = "filter";
pub const RANGES_EXTENSION: &str = "ranges";

/// The one folder of ours inside a database's directory.
pub fn folder_in(database: &Path) -> PathBuf {
    database.join("skipstone")
}

/// Where one table's sidecars belong, and what they must say of the table.
#[derive(Clone)]
pub struct Sidecar {
    /// That of its filter of keys.
    pub path: PathBuf,
    table: PathBuf,
    owner: SidecarOwner,
}

impl Sidecar {
    /// `None` if the table has no lasting identity.
    pub fn of(table: &Path, properties: &TableProperties) -> Option<Self> {
        let owner = SidecarOwner {
            table_id: Some(properties.table_id).filter(|id| *id != [0; 16])?,
            table_bytes: properties.identity.file_bytes,
            entries: properties.entries,
            timestamp_size: properties.timestamp_size,
        };
        let name = format!("{:032x}.{EXTENSION}", u128::from_be_bytes(owner.table_id));
        Some(Self { path: folder_in(table.parent()?).join(name), table: table.to_owned(), owner })
    }

    pub fn ranges_path(&self) -> PathBuf {
        self.path.with_extension(RANGES_EXTENSION)
    }

    fn read_block(
        &self,
        files: &dyn FileSystem,
        path: &Path,
    ) -> Option<Result<Block<'static>, Unusable>> {
        let stamp = files.stamp(path).transpose()?;
        Some(stamp.map_err(Into::into).and_then(|it| read(files, path, it.len, Some(self.owner))))
    }

    /// `None` if there is no such file.
    pub fn read(&self, files: &dyn FileSystem) -> Option<Result<Filter<'static>, Unusable>> {
        Some(self.read_block(files, &self.path)?.and_then(|block| Ok(Filter::parse_block(block)?)))
    }

    /// `None` if there is no such file.
    pub fn read_ranges(
        &self,
        files: &dyn FileSystem,
    ) -> Option<Result<RangeFilter<'static>, Unusable>> {
        let block = self.read_block(files, &self.ranges_path())?;
        Some(block.and_then(|block| Ok(RangeFilter::parse_block(block)?)))
    }

    /// Returns the size of the file.
    pub(super) fn write(
        &self,
        files: &dyn FileSystem,
        path: &Path,
        block: &[u8],
    ) -> Result<u64, Error> {
        let written = files.write(path, &[block, &self.owner.seal(block)], &self.table);
        written.map_err(|cause| Error::io("write", path, cause))?;
        Ok((block.len() + RECORD_LEN) as u64)
    }
}

/// Reads a sidecar of that length, which must be for `table` if that is given. Its block is not parsed.
pub fn read(
    files: &dyn FileSystem,
    path: &Path,
    len: u64,
    table: Option<SidecarOwner>,
) -> Result<Block<'static>, Unusable> {
    // The read comes first, so that a file which cannot be opened is reported as that, whatever its length.
    let (block_len, mut record) = (len.saturating_sub(RECORD_LEN as u64), [0; RECORD_LEN]);
    files.read_at(path, block_len, &mut record[..(len - block_len) as usize])?;
    if block_len < TRAILER_LEN as u64 {
        return Err(FormatError::NotAFilter.into());
    }
    let owner = SidecarOwner::unseal(&record)?;
    if table.is_some_and(|table| table != owner) {
        return Err(Unusable::Damaged("it was made for another table".to_owned()));
    }
    let block_len =
        u32::try_from(block_len).map_err(|_| io::Error::other("a filter must be under 4 GiB"))?;
    let mut block = AlignedBytes::zeroed(block_len as usize);
    files.read_at(path, 0, &mut block)?;
    if owner.seal(&block) != record {
        return Err(Unusable::Damaged(
            "its filter is not the one that its record names".to_owned(),
        ));
    }
    Ok(Block::Owned(block))
}

/// The id of the table that a sidecar is named for. Its temporary file has the same name after a dot, and
/// perhaps more at the end.
pub fn table_id_of(file: &Path) -> Option<[u8; 16]> {
    let name = file.file_name()?.to_str()?;
    let (id, rest) = name.strip_prefix('.').unwrap_or(name).split_once('.')?;
    let extension = if is_temporary(file) { rest.split('.').next()? } else { rest };
    let is_ours = id.len() == 32 && [EXTENSION, RANGES_EXTENSION].contains(&extension);
    u128::from_str_radix(id, 16).ok().filter(|_| is_ours).map(u128::to_be_bytes)
}

pub fn is_temporary(file: &Path) -> bool {
    file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Every sidecar and temporary file for the tables in `folder`, whether or not its table still lives.
pub fn list(files: &dyn FileSystem, folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let folder = folder_in(folder);
    let names = files.list(&folder).map_err(|cause| Error::io("list", &folder, cause))?;
    Ok(names
        .into_iter()
        .map(|name| folder.join(name))
        .filter(|file| table_id_of(file).is_some())
        .collect())
}

/// Removes what a killed backfill left behind on the local disk, unless another is writing at this moment.
pub fn remove_temporary_files(folder: &Path) -> Result<(), Error> {
    let (mut temporary, ours) = (list(&LocalFiles, folder)?, folder_in(folder));
    // A writer that goes through an `Env` takes no lock, and its temporary file keeps the sidecar's extension.
    let is_locked_while_written =
        |file: &Path| file.extension().is_some_and(|it| it != EXTENSION && it != RANGES_EXTENSION);
    temporary.retain(|file| is_temporary(file) && is_locked_while_written(file));
    let remove = || {
        let cleaning = File::open(&ours)?;
        temporary
            .iter()
            .filter(|_| cleaning.try_lock().is_ok())
            .try_for_each(|file| LocalFiles.remove(file))
    };
    if temporary.is_empty() {
        Ok(())
    } else {
        remove().map_err(|cause| Error::io("clean", &ours, cause))
    }
}

/// Removes our folder if nothing is left in it, so that RocksDB's own `DestroyDB` leaves nothing behind.
pub fn remove_empty_folder(files: &dyn FileSystem, folder: &Path) {
    let ours = folder_in(folder);
    if files.list(&ours).is_ok_and(|names| names.is_empty()) {
        _ = files.remove_folder(&ours);
    }
}
