//! Sidecars: filters in files of their own, for tables that were written without a good one.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::file::TableFile;
use crate::error::Error;
use crate::filter::aligned::Block;
use crate::format::file::{read_block, read_tail, write_atomically};
use crate::format::filter::Filter;
use crate::format::sidecar::Binding;
use crate::format::trailer::FormatError;
use crate::stats::Unusable;

const EXTENSION: &str = "filter";

/// The one folder of ours inside a database's directory.
pub(crate) fn folder_in(database: &Path) -> PathBuf {
    database.join("skipstone")
}

/// Changes whenever a file is replaced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stamp {
    inode: u64,
    len: u64,
    pub(crate) modified: Option<SystemTime>,
}

impl Stamp {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        Some(Self { inode: file.ino(), len: file.len(), modified: file.modified().ok() })
    }
}

/// Where one table's sidecar belongs, and what it must say of the table.
#[derive(Clone)]
pub(crate) struct Sidecar {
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

    /// `None` if there is no such file.
    pub(crate) fn read(&self) -> Option<Result<Filter<'static>, Unusable>> {
        match File::open(&self.path) {
            Ok(file) => Some(read(&file, Some(self.binding))),
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                None
            }
            Err(error) => Some(Err(error.into())),
        }
    }

    pub(crate) fn write(&self, filter: &Filter<'_>) -> Result<(), Error> {
        let write = || {
            let folder = self.path.parent().ok_or(ErrorKind::InvalidInput)?;
            // Not its parents, since the database may have been deleted meanwhile.
            fs::create_dir(folder).or_else(|error| folder.is_dir().then_some(()).ok_or(error))?;
            // Tells a cleaner that a temporary file may be in use.
            let writing = File::open(folder)?;
            writing.lock_shared()?;
            let block = filter.as_bytes();
            write_atomically(&self.path, &[block, &self.binding.seal(block)])
        };
        write().map_err(|cause| Error::io("write", &self.path, cause))
    }
}

/// Reads a sidecar, which must be for `table` if that is given.
pub(crate) fn read(file: &File, table: Option<Binding>) -> Result<Filter<'static>, Unusable> {
    let (record, block_len) = read_tail(file)?.ok_or(FormatError::NotAFilter)?;
    let binding = Binding::unseal(&record)?;
    if table.is_some_and(|table| table != binding) {
        return Err(Unusable::Damaged("it was made for another table".to_owned()));
    }
    let filter = Filter::parse_block(Block::Owned(read_block(file, block_len)?))?;
    if binding.seal(filter.as_bytes()) != record {
        return Err(Unusable::Damaged(
            "its filter is not the one that its record names".to_owned(),
        ));
    }
    Ok(filter)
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
            extension == EXTENSION && id.len() == 32 && u128::from_str_radix(id, 16).is_ok()
        })
    };
    files_in(database, is_ours).map_err(|cause| Error::io("list", &folder_in(database), cause))
}

/// Removes what a killed backfill left behind, unless another is writing at this moment.
pub(crate) fn remove_leftovers(database: &Path) -> io::Result<()> {
    let leftovers = files_in(database, |name| name.starts_with('.') && name.contains(EXTENSION))?;
    if leftovers.is_empty() {
        return Ok(());
    }
    let cleaning = File::open(folder_in(database))?;
    if cleaning.try_lock().is_ok() {
        leftovers.iter().try_for_each(|path| remove(path))?;
    }
    Ok(())
}

/// For a database that has been destroyed. The folder stays if it holds anything that is not ours.
pub(crate) fn remove_all(database: &Path) -> Result<(), Error> {
    let folder = folder_in(database);
    let removed = list(database)?.iter().try_for_each(|path| remove(path));
    (removed.and_then(|()| remove_leftovers(database)))
        .map_err(|cause| Error::io("clean", &folder, cause))?;
    _ = fs::remove_dir(folder);
    Ok(())
}

/// A file that someone else has just removed is no error.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|error| (error.kind() == ErrorKind::NotFound).then_some(()).ok_or(error))
}
