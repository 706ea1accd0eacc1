//! The live keys of a column family.

use std::path::Path;

use super::foreign::{for_reading, open_beside_writer};
use crate::error::Error;

/// Opens the database read-only.
pub(crate) fn for_each_key<E: From<Error>>(
    path: &Path,
    family: &str,
    visit: &mut dyn FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let cannot_read = |cause: rocksdb::Error| Error::unreadable(path, cause);
    // Open tables outlast a live writer's compactions. A scan needs no filter, and one index at a time.
    let lean = "max_open_files=-1;block_based_table_factory=\
                {filter_policy=nullptr;no_block_cache=false;block_cache=8M;cache_index_and_filter_blocks=true}";
    let (options, families) = for_reading(path, family, lean)?;
    let open =
        || rocksdb::DB::open_cf_with_opts_for_read_only(&options, path, families.clone(), false);
    let db = open_beside_writer(open).map_err(cannot_read)?;
    let handle = db
        .cf_handle(family)
        .ok_or_else(|| Error::unreadable(path, "the column family has gone"))?;
    let mut whole = rocksdb::ReadOptions::default();
    whole.set_total_order_seek(true);
    whole.fill_cache(false);
    let mut entries = db.raw_iterator_cf_opt(&handle, whole);
    entries.seek_to_first();
    while let Some(key) = entries.key() {
        visit(key)?;
        entries.next();
    }
    Ok(entries.status().map_err(cannot_read)?)
}
