//! Removing the sidecars of a database that RocksDB has destroyed. Every binding does it through here.

use std::path::Path;

use skipstone_core::Error;
use skipstone_engine::host::TableSource;
use skipstone_engine::table::dead_sidecars::DeadSidecars;
use skipstone_engine::table::sidecar;

use crate::ffi::{Bytes, Sink, collect};
use crate::options::Options;
use crate::table::source::{Source, sk_source_new};

unsafe extern "C" {
    /// Gives each of `db_paths`.
    safe fn sk_table_folders(options: &Options, folders: &Sink<Bytes<'_>>);
}

/// Works through the options' `Env`. A sidecar stays if its table does. One folder's failure does not stop
/// the others, and the first is returned.
pub(crate) fn remove_sidecars(options: &Options, path: &Path) -> Result<(), Error> {
    let (mut folders, ()) = collect(
        |folder: &Bytes<'_>| folder.path().to_owned(),
        |sink| sk_table_folders(options, sink),
    );
    folders.push(path.to_owned());
    // An empty name would stand for the working directory here, which it does not in RocksDB.
    folders.retain(|folder| !folder.as_os_str().is_empty());
    // RocksDB removes them in this order too, and so leaves a folder that held another of them.
    folders.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    let source = Source::new(sk_source_new(Some(options)));
    let outcomes = Vec::from_iter(folders.iter().map(|folder| clear(&source, folder)));
    outcomes.into_iter().collect()
}

/// Removes the dead sidecars in `folder`, and then `folder` itself if only ours kept RocksDB from doing so.
fn clear(source: &Source, folder: &Path) -> Result<(), Error> {
    let (files, ours) = (source.files(), sidecar::folder_in(folder));
    // RocksDB, too, passes over a folder that it cannot list.
    let names = files.list(folder).unwrap_or_default();
    if !names.iter().any(|name| Some(name.as_os_str()) == ours.file_name()) {
        return Ok(());
    }
    DeadSidecars::default().remove(source, folder, Default::default)?;
    sidecar::remove_empty_folder(files, folder);
    if files.list(folder).is_ok_and(|names| names.is_empty()) {
        _ = files.remove_folder(folder);
    }
    Ok(())
}
