//! A copy of another program's database, in a temporary folder. Its tables are links, so it takes little room.
//!
//! The copy may be written to, and the original does not change. RocksDB never writes to an existing table,
//! unless an `SstFileManager` has a rate for deletions, which saved options cannot give it. A new sidecar
//! replaces a link, and is not written through it. Every other file is really copied.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use skipstone_core::Error;
use skipstone_engine::table::sidecar;
use tempfile::TempDir;

use crate::offline::last_run::{LastRun, logs_in, newest_options};
use crate::offline::manifest::{self, LiveFamily, TablePlace};

/// A live writer may delete a file between our reading of its name and our opening of it.
const ATTEMPTS: usize = 10;

/// What to copy.
pub struct CopyPlan<'a> {
    pub original: &'a Path,
    /// More folders that its tables may be in.
    pub elsewhere: &'a [PathBuf],
    /// Gives the file numbers of the tables to leave out.
    pub leave_out: &'a mut dyn FnMut(&[LiveFamily]) -> HashSet<u64>,
    /// A longer write-ahead log is left out.
    pub most_log_bytes: u64,
    /// With more tables than this, none is held open, and a live writer may delete them.
    pub most_held_files: usize,
}

pub struct PrivateCopy {
    folder: TempDir,
    /// The links name these descriptors, and so outlast the files' own names.
    held: Vec<File>,
    /// Whether the write-ahead log was left out.
    pub lacks_log: bool,
}

impl PrivateCopy {
    pub fn new(mut plan: CopyPlan<'_>) -> Result<Self, Error> {
        manifest::check_is_database(plan.original)?;
        let vanished = |outcome: &Result<Self, Error>| matches!(outcome, Err(Error::Io { cause, .. }) if cause.kind() == io::ErrorKind::NotFound);
        let first = Self::attempt(&mut plan);
        (1..ATTEMPTS)
            .fold(first, |last, _| if vanished(&last) { Self::attempt(&mut plan) } else { last })
    }

    /// The copy's directory.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("copy")
    }

    /// A folder for other temporary files, which go with the copy.
    pub fn scratch(&self) -> &Path {
        self.folder.path()
    }

    /// Makes a second directory of links to the copy's files, which can have sidecars of its own.
    pub fn duplicate(&self, name: &str) -> Result<PathBuf, Error> {
        let other = self.folder.path().join(name);
        link_all(&self.path(), &other)
            .and_then(|()| link_all(&sidecar::folder_in(&self.path()), &sidecar::folder_in(&other)))
            .map_err(|cause| Error::io("link files into", &other, cause))?;
        Ok(other)
    }

    fn attempt(plan: &mut CopyPlan<'_>) -> Result<Self, Error> {
        let folder = tempfile::Builder::new().prefix("skipstone-").tempdir();
        let folder =
            folder.map_err(|cause| Error::io("make a folder in", &std::env::temp_dir(), cause))?;
        let mut copy = Self { folder, held: Vec::new(), lacks_log: false };
        let (original, path) = (plan.original, copy.path());
        fs::create_dir(&path).map_err(|cause| Error::io("make", &path, cause))?;
        let copy_in = |file: &Path, from: io::Result<File>| {
            let to = path.join(file.file_name().unwrap_or_default());
            let copied = from.and_then(|mut from| io::copy(&mut from, &mut File::create(&to)?));
            copied.map(|_| to).map_err(|cause| Error::io("copy", file, cause))
        };
        let bring = |file: &Path| copy_in(file, File::open(file));

        // The logs are opened before the MANIFEST is copied, so that a flush cannot take their writes away. They
        // are read after it, so that they have the start of every transaction whose data is in a table.
        let run = LastRun::of(original);
        let open_logs =
            || logs_in(run.log_folder(original)).map(|log| (log.clone(), File::open(log)));
        let opened_before = Vec::from_iter(open_logs());
        newest_options(original).map(|options| bring(&options)).transpose()?;
        let current = bring(&original.join("CURRENT"))?;
        let name =
            fs::read_to_string(&current).map_err(|cause| Error::io("read", &current, cause))?;
        let listing =
            bring(&original.join(Path::new(name.trim_end()).file_name().unwrap_or_default()))?;
        let logs = BTreeMap::from_iter(open_logs().chain(opened_before));
        let log_bytes: u64 =
            logs.values().flatten().filter_map(|log| Some(log.metadata().ok()?.len())).sum();
        copy.lacks_log = log_bytes > plan.most_log_bytes;
        logs.into_iter()
            .filter(|_| !copy.lacks_log)
            .try_for_each(|(log, file)| copy_in(&log, file).map(drop))?;

        let families = manifest::read_copy(&path, original, plan.elsewhere)?.families;
        let left_out = (plan.leave_out)(&families);
        let (mut files, mut removed) = (Vec::new(), Vec::new());
        for family in &families {
            for (&number, table) in &family.tables {
                if left_out.contains(&number) {
                    removed.push(TablePlace { family: family.id, level: table.level, number });
                } else {
                    files.push((table.path.clone(), path.join(format!("{number:06}.sst"))));
                }
            }
        }
        let folders = HashSet::<PathBuf>::from_iter(
            files.iter().filter_map(|it| Some(it.0.parent()?.into())),
        );
        let searched = folders.iter().map(PathBuf::as_path).chain([original]);
        let beside = searched.flat_map(|folder| folder.read_dir().into_iter().flatten().flatten());
        let blobs = BTreeMap::from_iter(
            beside.filter_map(|entry| Some((blob_number(&entry.path())?, entry.path()))),
        );
        files.extend(
            blobs.into_iter().map(|(number, blob)| (blob, path.join(format!("{number:06}.blob")))),
        );
        for (file, link) in &files {
            let hold = files.len() <= plan.most_held_files;
            copy.link(file, link, hold).map_err(|cause| Error::io("link to", file, cause))?;
        }
        for sidecars in folders.iter().map(|folder| sidecar::folder_in(folder)) {
            link_all(&sidecars, &sidecar::folder_in(&path))
                .map_err(|cause| Error::io("link to", &sidecars, cause))?;
        }
        manifest::remove_tables(&path, &listing, &removed)?;
        Ok(copy)
    }

    fn link(&mut self, file: &Path, link: &Path, hold: bool) -> io::Result<()> {
        if !hold {
            return symlink(std::path::absolute(file)?, link);
        }
        let opened = File::open(file)?;
        symlink(format!("/dev/fd/{}", opened.as_raw_fd()), link)?;
        self.held.push(opened);
        Ok(())
    }
}

/// Links each file of `from`, if there is such a folder, into `to`. A file that is there already stays.
fn link_all(from: &Path, to: &Path) -> io::Result<()> {
    for entry in
        from.read_dir().into_iter().flatten().flatten().filter(|entry| entry.path().is_file())
    {
        let link = to.join(entry.file_name());
        fs::create_dir_all(to)?;
        if !link.is_symlink() {
            symlink(std::path::absolute(entry.path())?, link)?;
        }
    }
    Ok(())
}

/// In a backup, the number is followed by an underscore and a checksum.
fn blob_number(file: &Path) -> Option<u64> {
    file.file_name()?.to_str()?.strip_suffix(".blob")?.split('_').next()?.parse().ok()
}
