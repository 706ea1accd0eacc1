//! The options that a database last ran with. The crate's `load_latest` hides them in descriptors.

use std::path::Path;

use rocksdb::Options;
use skipstone_core::Error;

use super::raw;
use crate::ffi::{Bytes, Sink, Text, attempt, collect};
use crate::offline::last_run::LastRun;
use crate::options;

#[repr(C)]
struct SavedFamily<'a> {
    name: Bytes<'a>,
    options: &'a options::Options,
}

unsafe extern "C" {
    safe fn sk_options_assign(options: &mut options::Options, from: &options::Options);
    safe fn sk_options_share_block_cache(options: &mut options::Options, with: &options::Options);
    safe fn sk_options_change(options: &mut options::Options, changes: Bytes<'_>, error: &mut Text);
    safe fn sk_options_load(
        folder: Bytes<'_>,
        whole: bool,
        families: &Sink<SavedFamily<'_>>,
        error: &mut Text,
    );
}

pub type Families = Vec<(String, Options)>;

/// Each column family's name and options, or RocksDB's reason why they cannot be had. Comparators
/// and merge operators that belong to the application are left at their defaults, or with `whole`
/// are a reason.
pub fn load(folder: &Path, whole: bool) -> Result<Families, String> {
    raw::check().map_err(|error| error.to_string())?;
    let convert = |saved: &SavedFamily<'_>| {
        let mut options = Options::default();
        sk_options_assign(raw::options_mut(&mut options), saved.options);
        (saved.name.text(), options)
    };
    attempt(|error| {
        collect(convert, |sink| sk_options_load(Bytes::of_path(folder), whole, sink, error)).0
    })
}

/// Applies a RocksDB options string, or gives RocksDB's reason why not.
pub fn change(options: &mut Options, changes: &str) -> Result<(), String> {
    raw::check().map_err(|error| error.to_string())?;
    attempt(|error| {
        sk_options_change(raw::options_mut(options), Bytes::of(changes.as_bytes()), error)
    })
}

/// Whether the options, which must have come from this module, have tables that can have filters.
pub fn is_block_based(options: &Options) -> bool {
    raw::options(options).family().summary().other_table_format.is_none()
}

/// Gives the options the block cache of others, if the tables of both are block-based. Both must have come
/// from this module.
pub fn share_block_cache(options: &mut Options, with: &Options) {
    sk_options_share_block_cache(raw::options_mut(options), raw::options(with));
}

/// The database's options, and each column family's.
pub fn for_opening(folder: &Path, whole: bool) -> Result<(Options, Families), Error> {
    let unusable =
        |cause| Error::unreadable(folder, format!("its saved options cannot be used: {cause}"));
    let mut families = load(folder, whole).map_err(unusable)?;
    // A policy that the user never set would let scans skip tables.
    let run = LastRun::of(folder);
    for (name, options) in &mut families {
        if run.family(name).made_up_policy {
            change(options, "block_based_table_factory={filter_policy=nullptr}")
                .map_err(unusable)?;
        }
    }
    let database = families.first().map(|(_, options)| options.clone()).unwrap_or_default();
    Ok((database, families))
}
