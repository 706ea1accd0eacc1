//! `skipstone load`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use rocksdb::{DEFAULT_COLUMN_FAMILY_NAME, WaitForCompactOptions, WriteBatch};
use serde_json::json;

use super::output::{Output, complain};
use super::{database, key_file, progress};
use crate::{ColumnFamilyDescriptor, Config, Db, KeySource};
use skipstone_adapter::binding::{foreign, saved_options};
use skipstone_adapter::offline::places::is_database;
use skipstone_inspect::text::{count, shown, size};

const BATCH_BYTES: usize = 256 << 10;

/// Write a file of keys into a database, flush, and wait for compaction
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skipstone load seen.db urls.txt
  skipstone load seen.db urls.txt --filter bloom:0.1% --rocksdb 'write_buffer_size=16M'")]
pub(super) struct Load {
    /// The database's directory. A new database is created only in one that is empty or missing
    db: PathBuf,

    /// One key a line, and optionally a tab and a value (- for standard input)
    file: PathBuf,

    /// The filter for new tables, such as auto:10, bloom:0.1%, stock:10, none or 'auto:10;utxo=compact:16'
    #[arg(long, value_name = "SETTING", default_value_t)]
    filter: Config,

    /// A RocksDB options string, applied over the options that the database last ran with
    #[arg(long, value_name = "OPTIONS", default_value = "", hide_default_value = true)]
    rocksdb: String,

    /// The column family, which is created if need be
    #[arg(long, value_name = "NAME", default_value = DEFAULT_COLUMN_FAMILY_NAME)]
    cf: String,

    /// Keys are hex, with or without 0x
    #[arg(long)]
    hex: bool,

    /// Write to a database of an older RocksDB, which may then be unable to open it
    #[arg(long)]
    upgrade: bool,
}

impl Load {
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let expected = self.count_keys()?;
        let mut file = key_file::open(&self.file, self.hex)?;
        let mut entry = file.next_entry()?;
        let db = self.open()?;
        let family = db.cf_handle(&self.cf).context("the column family was not created")?;
        let cannot_write = || format!("cannot write to {}", shown(&self.db));

        let bar = progress::bar("loading", expected);
        let (mut batch, mut keys, mut written) = (WriteBatch::default(), 0, 0);
        while let Some((key, value)) = entry {
            batch.put_cf(&family, key, value);
            keys += 1;
            if batch.size_in_bytes() >= BATCH_BYTES {
                let batch = std::mem::take(&mut batch);
                #[cfg(rocksdb_borrows_batches)]
                let batch = &batch;
                db.write(batch).with_context(cannot_write)?;
                written = keys;
                bar.set_position(keys);
            }
            entry = file
                .next_entry()
                .with_context(|| format!("stopped after writing {written} keys"))?;
        }
        #[cfg(rocksdb_borrows_batches)]
        let batch = &batch;
        db.write(batch).with_context(cannot_write)?;
        drop(bar);

        let bar = progress::bar("flushing and compacting", None);
        db.flush_cf(&family).with_context(cannot_write)?;
        db.wait_for_compact(&WaitForCompactOptions::default()).with_context(cannot_write)?;
        drop(bar);

        let stats = db.stats();
        database::warn_of_unusable_filters(&stats);
        let unmatched = self.filter.unmatched(|name| db.cf_handle(name).is_some());
        unmatched.iter().for_each(|warning| complain("warning", warning));
        let (tables, filter_bytes) = (stats.total.tables, stats.total.filter_bytes);
        if out.json {
            return out
                .object(&json!({ "keys": keys, "tables": tables, "filter_bytes": filter_bytes }));
        }
        out.table(
            &[">keys loaded", ">tables", ">filters"],
            [vec![count(keys), count(tables), size(filter_bytes)]],
        )
    }

    /// Reads a regular file through once, so that a bad line is found before anything is written.
    fn count_keys(&self) -> Result<Option<u64>> {
        if self.file.as_os_str() == "-" || !self.file.is_file() {
            return Ok(None);
        }
        let _bar = progress::bar("checking the keys", None);
        let mut keys = 0;
        KeySource::open(&self.file, self.hex)?.0.for_each(|_| {
            keys += 1;
            Ok(())
        })?;
        Ok(Some(keys))
    }

    /// A new database deletes any file that is named like one of RocksDB's, and that it does not list.
    fn check_folder_is_empty(&self) -> Result<()> {
        let names = self.db.read_dir().into_iter().flatten().flatten().map(|it| it.file_name());
        // The root of an empty file system has this folder.
        match names.filter(|name| name != "lost+found").min() {
            Some(name) => bail!(
                "will not create a database in {}: it has no CURRENT file, but holds other files, such as {}. \
                 Name an empty folder, or run `ldb repair` if this was a database",
                shown(&self.db),
                shown(name.as_ref())
            ),
            None => Ok(()),
        }
    }

    fn open(&self) -> Result<Db> {
        let is_new = !is_database(&self.db);
        let mut families = if is_new {
            self.check_folder_is_empty()?;
            Vec::new()
        } else {
            foreign::for_writing(&self.db, self.upgrade)?
        };
        let mut options = match families.iter().position(|(name, _)| *name == self.cf) {
            Some(place) => families.swap_remove(place).1,
            None => families.first().map(|(_, options)| options.clone()).unwrap_or_default(),
        };
        saved_options::change(&mut options, &self.rocksdb)
            .map_err(anyhow::Error::msg)
            .with_context(|| format!("cannot use --rocksdb '{}'", self.rocksdb))?;
        options.create_if_missing(is_new);
        options.create_missing_column_families(true);
        let others = families.iter().filter(|(_, options)| !saved_options::is_block_based(options));
        let config =
            database::off_for(self.filter.clone(), &Vec::from_iter(others.map(|it| it.0.clone())));
        families.push((self.cf.clone(), options.clone()));
        let families =
            families.into_iter().map(|(name, options)| ColumnFamilyDescriptor::new(name, options));
        Ok(Db::open_cf_descriptors(&options, &self.db, families, &config)?.with_all_filters())
    }
}
