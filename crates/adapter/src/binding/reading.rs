//! Opening another program's database for reading, beside a writer that may be running.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rocksdb::{
    DB, DBPath, DBRecoveryMode, DEFAULT_COLUMN_FAMILY_NAME, MergeOperands, Options, ReadOptions,
};
use skipstone_core::Error;

use super::foreign::{FamilyToOpen, families, sk_open_file_limit};
use super::private_copy::{CopyPlan, PrivateCopy};
use super::saved_options::{Families, change, is_block_based, share_block_cache};
use super::{raw, transactions};
use crate::offline::manifest::{self, LiveFamily};

/// RocksDB's limit on `db_paths`.
const MOST_PATHS: usize = 4;

/// A live writer may delete a table between our reading of its list and our opening of it.
const ATTEMPTS: usize = 10;

/// How many tables a private copy may hold open. RocksDB opens each again, perhaps three times.
pub fn most_held_files() -> usize {
    sk_open_file_limit() / 5
}

impl FamilyToOpen {
    /// Gives the options what only the application has. A stand-in for its comparator has the right name
    /// and the wrong order, so it can list keys but not look them up. Without `values`, merges give empty ones.
    fn add_stand_ins(&mut self, values: bool) -> Result<(), String> {
        let Self { live, options } = self;
        if live.order().is_some() {
            // There may be no OPTIONS file to say so.
            change(options, &format!("comparator={}", live.comparator))?;
        } else {
            options.set_comparator(&live.comparator, Box::new(<[u8]>::cmp));
            change(options, "force_consistency_checks=false")?;
        }
        // A log with a merge in it cannot be replayed without one.
        if !raw::options(options).family().has_merge_operator() {
            let merge =
                move |_: &[u8], _: Option<&[u8]>, _: &MergeOperands| (!values).then(Vec::new);
            options.set_merge_operator_associative("stand-in", merge);
        }
        Ok(())
    }
}

/// Has a replay of the log fail at a record that it cannot apply. By default it would stop there quietly,
/// and under a stand-in comparator a range deletion may seem to end before it begins.
fn refuse_partial_replay(families: &mut [FamilyToOpen]) {
    if families.iter().any(|family| family.live.order().is_none()) {
        for FamilyToOpen { options, .. } in families {
            options.set_paranoid_checks(true);
            options.set_wal_recovery_mode(DBRecoveryMode::TolerateCorruptedTailRecords);
        }
    }
}

/// Every column family of a private copy, or of a duplicate of one, with options that keep RocksDB inside
/// that folder. It may be opened `opens` times at once. Values matter only in the column family `values_of`.
pub fn families_of_copy(
    copy: &Path,
    values_of: Option<&str>,
    opens: usize,
) -> Result<Vec<FamilyToOpen>, Error> {
    let mut all = families(copy, false, opens + 1)?;
    let prepare = |family: &mut FamilyToOpen| -> Result<(), String> {
        family.add_stand_ins(values_of == Some(&family.live.name))?;
        let paths = (0..MOST_PATHS).map(|_| DBPath::new(copy, u64::MAX));
        family.options.set_db_paths(&paths.collect::<Result<Vec<_>, _>>()?);
        family.options.set_wal_dir("");
        family.options.set_db_log_dir("");
        // RocksDB 9 does not have this option.
        _ = change(&mut family.options, "track_and_verify_wals=false");
        change(&mut family.options, "track_and_verify_wals_in_manifest=false")
    };
    all.iter_mut().try_for_each(prepare).map_err(|cause| Error::unreadable(copy, cause))?;
    refuse_partial_replay(&mut all);
    Ok(all)
}

/// Makes a copy's write-prepared or write-unprepared transactions readable. Those that have not committed
/// are rolled back, which goes wrong in a column family that needs the application's comparator.
pub fn end_transactions(
    original: &Path,
    copy: &PrivateCopy,
    values_of: Option<&str>,
) -> Result<(), Error> {
    let all = families_of_copy(&copy.path(), values_of, 1)?;
    transactions::end_all(
        &copy.path(),
        all.into_iter().map(|it| (it.live.name, it.options)).collect(),
    )
    .map_err(|cause| {
        Error::unreadable(
            original,
            format!("the transactions in its log cannot be replayed: {cause}"),
        )
    })
}

/// Whether the database needs [`end_transactions`], though it might open without.
pub fn may_have_transactions(folder: &Path) -> bool {
    transactions::has_one_sequence_number_a_batch(folder)
}

/// Whether an open failed because the database needs [`end_transactions`].
pub fn failed_on_transactions(failure: &impl ToString) -> bool {
    transactions::are_cause_of(&failure.to_string())
}

/// What it takes to open one column family for reading.
pub struct Reading {
    /// The database's directory, or that of a private copy.
    pub folder: PathBuf,
    _copy: Option<PrivateCopy>,
    pub options: Options,
    /// The column family, and then the others and the default one, without which RocksDB opens no other.
    pub families: Families,
    pub live: LiveFamily,
    /// The names of those in `families` whose tables are not block-based.
    pub other_formats: Vec<String>,
}

/// How to read one column family.
#[derive(Clone, Copy)]
pub struct ReadingPlan<'a> {
    pub folder: &'a Path,
    pub family: &'a str,
    /// More column families to open. They share the first one's block cache.
    pub others: &'a [&'a str],
    /// Changes to the table options of those that are block-based.
    pub table_options: &'a str,
    /// Whether values matter. If not, a merge that needs the application's operator gives an empty one.
    pub values: bool,
}

impl ReadingPlan<'_> {
    /// Opens it as stock RocksDB.
    pub fn open(self) -> Result<(DB, Reading), Error> {
        self.open_with(|it| {
            DB::open_cf_with_opts_for_read_only(&it.options, &it.folder, it.families.clone(), false)
        })
    }

    /// `open` may be called several times. The result must be dropped before the [`Reading`] is.
    pub fn open_with<T, E: ToString>(
        self,
        open: impl Fn(&mut Reading) -> Result<T, E>,
    ) -> Result<(T, Reading), Error> {
        let mut reading = self.prepare(may_have_transactions(self.folder))?;
        let mut outcome = open(&mut reading);
        if outcome.as_ref().is_err_and(failed_on_transactions) {
            reading = self.prepare(true)?;
            outcome = open(&mut reading);
        }
        for _ in 1..ATTEMPTS {
            if outcome.as_ref().is_err_and(|error| error.to_string().contains("No such file")) {
                outcome = open(&mut reading);
            }
        }
        Ok((outcome.map_err(|cause| Error::unreadable(self.folder, cause))?, reading))
    }

    fn prepare(self, has_transactions: bool) -> Result<Reading, Error> {
        let Self { folder, family, others, values, .. } = self;
        let values_of = values.then_some(family);
        let unreadable = |cause: String| Error::unreadable(folder, cause);
        let listed = manifest::read(folder)?.families;
        let Some(wanted) = listed.iter().find(|other| other.name == family) else {
            let names = Vec::from_iter(listed.iter().map(|other| &other.name));
            return Err(unreadable(format!("it has no column family {family:?}, only {names:?}")));
        };
        if let Some(format) = wanted.other_format().filter(|format| !format.opens_in_rocksdb()) {
            return Err(unreadable(format!("its tables are {format}")));
        }

        if has_transactions && wanted.order().is_none() {
            let comparator = &wanted.comparator;
            return Err(unreadable(format!(
                "its log has write-prepared transactions, and only the application can replay those under {comparator:?}"
            )));
        }

        // The tables of a backup, or of a database with `db_paths`, must be gathered into one folder.
        let mut tables = listed.iter().flat_map(|family| family.tables.values());
        let is_scattered = tables.any(|table| table.path.parent() != Some(folder));
        let copy = (is_scattered || has_transactions).then(|| {
            PrivateCopy::new(CopyPlan {
                original: folder,
                elsewhere: &[],
                leave_out: &mut |_| HashSet::new(),
                most_log_bytes: u64::MAX,
                most_held_files: most_held_files(),
            })
        });
        let copy = copy.transpose()?;
        let mut all = match &copy {
            Some(copy) => {
                has_transactions.then(|| end_transactions(folder, copy, values_of)).transpose()?;
                families_of_copy(&copy.path(), values_of, 1)?
            }
            None => families(folder, true, 1)?,
        };
        let wanted = HashSet::<&str>::from_iter(
            [family, DEFAULT_COLUMN_FAMILY_NAME].iter().chain(others).copied(),
        );
        all.retain(|other| wanted.contains(&*other.live.name));
        all.sort_by_key(|other| other.live.name != family);
        if copy.is_none() {
            all.iter_mut().try_for_each(|it| it.add_stand_ins(values)).map_err(unreadable)?;
            refuse_partial_replay(&mut all);
        }
        let (changes, mut first) =
            (format!("block_based_table_factory={{{}}}", self.table_options), None);
        for FamilyToOpen { options, .. } in all.iter_mut().filter(|it| is_block_based(&it.options))
        {
            change(options, &changes).map_err(unreadable)?;
            let first = first.get_or_insert_with(|| options.clone());
            share_block_cache(options, first);
        }

        let families =
            Vec::from_iter(all.iter().map(|it| (it.live.name.clone(), it.options.clone())));
        let not_block_based = all.iter().filter(|it| !is_block_based(&it.options));
        let other_formats = not_block_based.map(|it| it.live.name.clone()).collect();
        let FamilyToOpen { live, options } = all.swap_remove(0);
        let folder = copy.as_ref().map_or(folder.to_owned(), PrivateCopy::path);
        Ok(Reading { folder, _copy: copy, options, families, live, other_formats })
    }
}

/// Options that read the newest version of each of the column family's keys.
pub fn read_options(family: &LiveFamily) -> ReadOptions {
    let mut options = ReadOptions::default();
    if family.has_timestamps() {
        options.set_timestamp(u64::MAX.to_le_bytes());
    }
    options
}
