//! Opening a database that belongs to another program, as the tool and key jobs do.

use std::path::Path;

use rocksdb::{DEFAULT_COLUMN_FAMILY_NAME, Options};

use super::saved_options::{Families, change, load};
use crate::error::Error;
use crate::rocks::offline::manifest;

/// Each live column family with its saved options, or the defaults if the database saved none.
pub(crate) fn families(folder: &Path) -> Result<Families, Error> {
    let live = manifest::read(folder)?.families;
    let mut saved = match load(folder, false) {
        Err(cause) if !cause.starts_with("NotFound") => {
            return Err(Error::unreadable(folder, cause));
        }
        saved => saved.unwrap_or_default(),
    };
    let with_options = |name: String| match saved.iter().position(|(other, _)| *other == name) {
        Some(place) => saved.swap_remove(place),
        None => (name, Options::default()),
    };
    Ok(live.into_iter().map(|family| family.name).map(with_options).collect())
}

/// What it takes to open one column family for reading, with `changes` made to its options.
pub(crate) fn for_reading(
    folder: &Path,
    family: &str,
    changes: &str,
) -> Result<(Options, Families), Error> {
    let mut families = families(folder)?;
    let names: Vec<_> = families.iter().map(|(name, _)| name.clone()).collect();
    let Some((_, options)) = families.iter_mut().find(|(name, _)| name == family) else {
        return Err(Error::unreadable(
            folder,
            format!("it has no column family {family:?}, only {names:?}"),
        ));
    };
    change(options, changes).map_err(|cause| Error::unreadable(folder, cause))?;
    let options = options.clone();
    families.retain(|(name, _)| name == family || name == DEFAULT_COLUMN_FAMILY_NAME);
    Ok((options, families))
}

/// A live writer may delete a table between our reading of its list and our opening of it.
pub(crate) fn open_beside_writer<T, E: ToString>(open: impl Fn() -> Result<T, E>) -> Result<T, E> {
    const ATTEMPTS: usize = 10;
    let vanished = |outcome: &Result<T, E>| {
        outcome.as_ref().is_err_and(|error| error.to_string().contains("No such file"))
    };
    (1..ATTEMPTS).fold(open(), |last, _| if vanished(&last) { open() } else { last })
}
