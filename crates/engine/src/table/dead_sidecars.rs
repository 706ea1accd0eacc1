//! Finding and removing the sidecars whose tables have been deleted.
//!
//! A sidecar is dead if no table file in its folder has its id. The MANIFEST is not consulted, because a new
//! table has its sidecars before it is listed there, and a backup may be reading one that is listed no more.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use skipstone_core::Error;

use super::sidecar;
use crate::host::TableSource;
use crate::host::files::Stamp;

type TableId = [u8; 16];

/// The magic numbers that end RocksDB's plain, legacy plain and cuckoo tables.
const OTHER_FORMATS: [u64; 3] =
    [0x8242_2296_63bf_9564, 0x4f34_18eb_7a8f_13b8, 0x9267_89d0_c5f1_7873];

/// Whether the file is a complete table that is not block-based. Such a table has no sidecars.
fn is_of_other_format(source: &dyn TableSource, table: &Path, stamp: Stamp) -> bool {
    let mut magic = [0; 8];
    source.files().read_at(table, stamp.len.saturating_sub(8), &mut magic).is_ok()
        && OTHER_FORMATS.contains(&u64::from_le_bytes(magic))
}

/// What searches of one folder have learnt so far.
#[derive(Default)]
pub struct DeadSidecars {
    /// The id of each table that a search has opened.
    ids: HashMap<PathBuf, (Stamp, TableId)>,
    /// Each sidecar that no readable table owns, with the unreadable tables that might. A table is
    /// unreadable while it is being written.
    suspects: HashMap<PathBuf, HashSet<PathBuf>>,
    has_unsettled: bool,
}

impl DeadSidecars {
    /// `open` has the ids of the tables that are known to be alive. Other tables are looked at only if some
    /// sidecar belongs to none of those.
    pub fn find(
        &mut self,
        source: &dyn TableSource,
        folder: &Path,
        open: impl FnOnce() -> HashMap<PathBuf, TableId>,
    ) -> Result<Vec<PathBuf>, Error> {
        // Sidecars are listed before tables, so the table of each one was created before the second listing.
        let mut sidecars = sidecar::list(source.files(), folder)?;
        let open = if sidecars.is_empty() { HashMap::new() } else { open() };
        let mut alive: HashSet<TableId> = open.values().copied().collect();
        sidecars.retain(|file| sidecar::table_id_of(file).is_some_and(|id| !alive.contains(&id)));
        if sidecars.is_empty() {
            *self = Self::default();
            return Ok(sidecars);
        }

        let names =
            source.files().list(folder).map_err(|cause| Error::io("list", folder, cause))?;
        let is_other_table = |file: &PathBuf| {
            file.extension().is_some_and(|it| it == "sst" || it == "ldb")
                && !open.contains_key(file)
        };
        let (mut known, mut unreadable) = (std::mem::take(&mut self.ids), HashSet::new());
        for table in names.into_iter().map(|name| folder.join(name)).filter(is_other_table) {
            let Some(stamp) = source.files().stamp(&table).transpose() else { continue };
            let stamp = stamp.ok();
            let entry = stamp.and_then(|stamp| {
                let remembered = known.remove(&table).filter(|(then, _)| *then == stamp);
                remembered
                    .or_else(|| Some((stamp, source.open(&table).ok()?.properties().table_id)))
            });
            match entry {
                Some(entry) => _ = (alive.insert(entry.1), self.ids.insert(table, entry)),
                None if stamp.is_some_and(|it| is_of_other_format(source, &table, it)) => {}
                None => _ = unreadable.insert(table),
            }
        }

        let (mut earlier, mut dead, candidates) =
            (std::mem::take(&mut self.suspects), Vec::new(), sidecars.len());
        for file in sidecars
            .into_iter()
            .filter(|file| sidecar::table_id_of(file).is_some_and(|id| !alive.contains(&id)))
        {
            // A table that was created after an earlier search saw the sidecar cannot own it.
            let owners = earlier
                .remove(&file)
                .map_or_else(|| unreadable.clone(), |owners| &owners & &unreadable);
            if owners.is_empty() {
                dead.push(file);
            } else {
                self.suspects.insert(file, owners);
            }
        }
        self.has_unsettled = dead.len() < candidates;
        Ok(dead)
    }

    /// Removes the dead sidecars, and counts them.
    pub fn remove(
        &mut self,
        source: &dyn TableSource,
        folder: &Path,
        open: impl FnOnce() -> HashMap<PathBuf, TableId>,
    ) -> Result<u64, Error> {
        let dead = self.find(source, folder, open)?;
        dead.iter().try_for_each(|file| {
            source.files().remove(file).map_err(|cause| Error::io("remove", file, cause))
        })?;
        Ok(dead.len() as u64)
    }

    /// Whether the last search left a sidecar whose table is not open, and so may be deleted unannounced.
    pub fn has_unsettled(&self) -> bool {
        self.has_unsettled
    }
}
