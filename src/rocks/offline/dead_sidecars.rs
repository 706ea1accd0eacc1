//! Sidecars whose tables have gone.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::live_tables::LiveTableScan;
use super::manifest;
use crate::error::Error;
use crate::rocks::sst::file::OpenTableFile;
use crate::rocks::sst::files::Files;
use crate::rocks::sst::sidecar::{self, Sidecar};

/// Tables are opened only if there is a sidecar that is not `known_to_live`.
pub(crate) fn list(
    scan: LiveTableScan<'_>,
    known_to_live: impl Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>, Error> {
    // Listed before the tables are, so that a sidecar for a table born in between is not among them.
    let mut dead = HashSet::<PathBuf>::from_iter(sidecar::list(scan.folder)?);
    dead.retain(|path| !known_to_live(path));
    if dead.is_empty() {
        return Ok(Vec::new());
    }
    // A new table has its sidecars before the MANIFEST has the table.
    let (unlisted, _) = manifest::unlisted_tables(scan.folder)?;
    let unlisted = unlisted.iter().filter_map(|path| {
        let sidecar = OpenTableFile::at(path).map(|file| Sidecar::of(path, &file));
        (sidecar.is_ok() || path.exists()).then_some(sidecar)
    });
    let mut sidecars = Vec::from_iter(unlisted);
    let scanned = LiveTableScan { family: None, ..scan }
        .run(|_, table| table.open().map(|file| Sidecar::of(&table.path, &file)))?;
    sidecars.extend(scanned.into_iter().flat_map(|family| family.tables).map(|(_, it)| it));
    for sidecar in sidecars {
        // Any of the sidecars might belong to a table that cannot be read just now.
        let Ok(sidecar) = sidecar else { return Ok(Vec::new()) };
        for path in sidecar.iter().flat_map(|it| [it.path.clone(), it.ranges_path()]) {
            dead.remove(&path);
        }
    }
    Ok(dead.into_iter().collect())
}

/// Removes them and any temporary files, and counts the former.
pub(crate) fn remove(
    scan: LiveTableScan<'_>,
    known_to_live: impl Fn(&Path) -> bool,
) -> Result<u64, Error> {
    let cannot_clean = |cause| Error::io("clean", &sidecar::folder_in(scan.folder), cause);
    sidecar::remove_leftovers(scan.folder).map_err(cannot_clean)?;
    let dead = list(scan, known_to_live)?;
    dead.iter().try_for_each(|path| Files::Local.remove(path)).map_err(cannot_clean)?;
    Ok(dead.len() as u64)
}
