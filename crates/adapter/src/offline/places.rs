//! Where databases are, and the tables that are not in their database's directory.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::last_run::LastRun;

/// How far down a folder is searched. A folder of backup directories needs all of it.
const DEPTH: usize = 3;

pub fn is_database(folder: &Path) -> bool {
    folder.join("CURRENT").is_file()
}

/// RocksDB also reads a table under LevelDB's name for it.
pub(super) fn is_table(file: &Path) -> bool {
    file.extension().is_some_and(|it| it == "sst" || it == "ldb")
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The databases and backups under a folder that is not itself one, with numbers in rising order.
pub fn databases_in(folder: &Path) -> Vec<PathBuf> {
    let (mut found, mut others) =
        (Vec::new(), Vec::from_iter((!is_database(folder)).then(|| folder.to_owned())));
    for _ in 0..DEPTH {
        let inside = others.iter().flat_map(|other| entries(other)).filter(|path| path.is_dir());
        let (databases, rest): (Vec<_>, _) = inside.partition(|path| is_database(path));
        found.extend(databases);
        others = rest;
    }
    let number = |path: &Path| path.file_name()?.to_str()?.parse::<u64>().ok();
    found
        .sort_by_cached_key(|path| (path.parent().map(Path::to_owned), number(path), path.clone()));
    found
}

/// For a backup's own folder, `private/N`: the backup directory, and the list of the backup's files.
pub fn backup(folder: &Path) -> Option<(PathBuf, String)> {
    let whole = folder.canonicalize().ok()?;
    whole.parent().filter(|parent| parent.ends_with("private"))?;
    let root = if folder.ancestors().nth(1).is_some_and(|it| it.ends_with("private")) {
        folder
    } else {
        &whole
    };
    let root = root.ancestors().nth(2)?;
    Some((
        root.to_owned(),
        std::fs::read_to_string(root.join("meta").join(whole.file_name()?)).ok()?,
    ))
}

/// The table files of the database's other folders, by number. `told` are those that the user knows of.
pub(super) fn tables_elsewhere(folder: &Path, told: &[PathBuf]) -> HashMap<u64, PathBuf> {
    let mut files = Vec::from_iter(told.iter().flat_map(|other| entries(other)));
    if let Some((root, list)) = backup(folder) {
        files.extend(
            list.lines().filter_map(|line| line.split(' ').next()).map(|file| root.join(file)),
        );
    }
    // A lone folder in the LOG is, in a copy, the original's. A table that the copy has lost must show.
    let LastRun { table_folders: logged, family_folders, .. } = LastRun::of(folder);
    files.extend(family_folders.iter().flat_map(|other| entries(other)));
    if logged.len() > 1
        || (!entries(folder).any(|it| is_table(&it)) && !logged.iter().any(|it| is_database(it)))
    {
        files.extend(logged.iter().flat_map(|other| entries(other)));
    }
    let number = |file: &Path| file.file_stem()?.to_str()?.split('_').next()?.parse().ok();
    files
        .into_iter()
        .rev()
        .filter(|file| is_table(file))
        .filter_map(|file| Some((number(&file)?, file)))
        .collect()
}
