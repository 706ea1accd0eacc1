//! Checking filters: their checksums and structure, and that they pass every stored key.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::any_filter::AnyFilter;
use super::store::{ListingProblem, Properties, Table};
use super::target::InspectTarget;
use crate::text::{escaped, lossy_path};
use skipstone_adapter::offline::live_tables::LiveTableScan;
use skipstone_core::Error;
use skipstone_core::filter::hash::KeyHash;
use skipstone_core::stats::Unusable;
use skipstone_engine::host::Answer;
use skipstone_engine::host::Extractor;
use skipstone_engine::host::Order;
use skipstone_engine::host::files::LocalFiles;
use skipstone_engine::table::block::FilterBlock;
use skipstone_engine::table::sidecar::Sidecar;

#[derive(Serialize)]
pub struct Remark {
    #[serde(serialize_with = "lossy_path")]
    pub file: PathBuf,
    pub message: String,
}

#[derive(Default, Serialize)]
pub struct Verdict {
    pub tables_checked: u64,
    pub blocks_checked: u64,
    pub keys_probed: u64,
    pub problems: Vec<Remark>,
    /// What is not damage, but could not be checked or is not used.
    pub notes: Vec<Remark>,
    #[serde(skip)]
    sidecars: HashSet<PathBuf>,
}

/// `target` is what `scan.folder` holds.
pub fn verify(
    target: &InspectTarget,
    scan: LiveTableScan<'_>,
    deep: bool,
) -> Result<Verdict, Error> {
    let (path, mut verdict) = (scan.folder, Verdict::default());
    match target {
        InspectTarget::Table(table) => verdict.check_table(path, &**table, deep),
        InspectTarget::Filter(_, filter) => {
            verdict.check_filter(path, "", filter);
            if deep {
                verdict.note(path, "a filter file holds no keys to probe it with".to_owned());
            }
        }
        InspectTarget::Database(store) => {
            let sidecars = store.sidecars(path)?;
            let (scanned, passed_over) = store.scan_readable(scan, |_, live, table| {
                let mut verdict = Verdict::default();
                match table {
                    Ok(table) => verdict.check_table(&live.path, &*table, deep),
                    Err(cause) => verdict.problem(&live.path, cause),
                }
                verdict
            })?;
            scanned
                .into_iter()
                .flat_map(|family| family.tables)
                .for_each(|(_, one)| verdict.add(one));
            passed_over.into_iter().for_each(|note| verdict.note(path, note));
            for ListingProblem { file, message, is_damage } in store.listing_problems(path) {
                if is_damage {
                    verdict.problem(&file, message)
                } else {
                    verdict.note(&file, message)
                }
            }
            for path in sidecars.iter().filter(|_| scan.family.is_none()) {
                if !verdict.sidecars.contains(path) {
                    verdict.note(path, "it belongs to no live table, and is ignored".to_owned());
                }
            }
        }
    }
    Ok(verdict)
}

impl Verdict {
    fn add(&mut self, other: Self) {
        self.tables_checked += other.tables_checked;
        self.blocks_checked += other.blocks_checked;
        self.keys_probed += other.keys_probed;
        self.problems.extend(other.problems);
        self.notes.extend(other.notes);
        self.sidecars.extend(other.sidecars);
    }

    fn problem(&mut self, file: &Path, message: String) {
        self.problems.push(Remark { file: file.to_owned(), message });
    }

    fn note(&mut self, file: &Path, message: String) {
        self.notes.push(Remark { file: file.to_owned(), message });
    }

    fn unusable(&mut self, file: &Path, place: &str, problem: &Unusable) {
        if problem.is_damage() {
            self.problem(file, format!("{place}{problem}"));
        } else if *problem != Unusable::Missing {
            self.note(file, format!("{place}{problem}"));
        }
    }

    /// Each block was checked as it was read, so this only counts them and reports what is wrong with them.
    /// `place` starts the message, and says which of a table's filters this is.
    fn check_filter(&mut self, path: &Path, place: &str, filter: &Result<AnyFilter, Unusable>) {
        match filter {
            Err(problem) => self.unusable(path, place, problem),
            Ok(AnyFilter::Ranges(_) | AnyFilter::Other(_)) => self.blocks_checked += 1,
            Ok(AnyFilter::Blocks(filter, _)) => {
                let count = filter.parts().len();
                self.blocks_checked += count as u64;
                for (number, part) in (1..).zip(filter.parts()) {
                    if let Err(problem) = part {
                        self.unusable(path, &format!("partition {number} of {count}: "), problem);
                    }
                }
            }
        }
    }

    fn check_table(&mut self, path: &Path, table: &dyn Table, deep: bool) {
        self.tables_checked += 1;
        let sidecar = table.sidecar(path);
        let ranges_path = sidecar.as_ref().map(Sidecar::ranges_path);
        let mut filters = vec![(path, "", table.filter())];
        filters.extend(table.extra_filter().map(|it| (path, "its extra block of keys: ", it)));
        let ranges = table.range_filter().map(|filter| filter.map(AnyFilter::Ranges));
        filters.extend(ranges.map(|it| (path, "its range filter: ", it)));
        if let Some((sidecar, ranges_path)) = sidecar.as_ref().zip(ranges_path.as_deref()) {
            self.sidecars.extend([sidecar.path.clone(), ranges_path.to_owned()]);
            filters.extend(
                sidecar
                    .read(&LocalFiles)
                    .map(|filter| (&*sidecar.path, "", filter.map(Into::into))),
            );
            filters.extend(
                sidecar
                    .read_ranges(&LocalFiles)
                    .map(|filter| (ranges_path, "", filter.map(AnyFilter::Ranges))),
            );
        }
        let mut checks = Vec::new();
        for (path, place, filter) in filters {
            self.check_filter(path, place, &filter);
            checks.extend(filter.map(|filter| KeyCheck {
                path,
                filter,
                part: 0,
                lost: 0,
                first_lost: None,
            }));
        }
        if deep && !checks.is_empty() {
            self.probe_stored_keys(path, table, checks);
        }
    }

    fn probe_stored_keys(&mut self, path: &Path, table: &dyn Table, mut checks: Vec<KeyCheck<'_>>) {
        let Properties { order, prefix_extractor, .. } = table.properties();
        let extractor = prefix_extractor.as_deref().and_then(Extractor::named);
        if let (Some(name), None) = (prefix_extractor, &extractor) {
            let note = format!("its prefixes were not probed: only the application has {name:?}");
            self.note(path, note);
        }
        let scanned = table.for_each_key(&mut |key| {
            self.keys_probed += 1;
            let prefix = extractor.as_ref().and_then(|extractor| extractor.prefix_of(key));
            checks.iter_mut().for_each(|check| check.probe(key, prefix, order.as_ref()));
        });
        match scanned {
            // RocksDB says so of a compression that it was built without.
            Err(cause) if cause.starts_with("Not implemented") => {
                self.note(path, format!("its keys were not probed: {cause}"))
            }
            Err(cause) => self.problem(path, format!("it cannot be read to its end: {cause}")),
            Ok(()) => {}
        }
        for KeyCheck { path, lost, first_lost, .. } in checks {
            let Some(key) = first_lost else { continue };
            self.problem(
                path,
                format!("its filter rules out {lost} stored keys, such as \"{key}\""),
            );
        }
    }
}

/// Asks one filter about a table's keys, which come in order.
struct KeyCheck<'a> {
    path: &'a Path,
    filter: AnyFilter,
    /// With no order to search by, the partition that passed the last key.
    part: usize,
    lost: u64,
    first_lost: Option<String>,
}

impl KeyCheck<'_> {
    fn probe(&mut self, key: &[u8], prefix: Option<&[u8]>, order: Option<&Order>) {
        if !self.passes(key, prefix, order) {
            self.lost += 1;
            self.first_lost.get_or_insert_with(|| escaped(&key[..key.len().min(100)]));
        }
    }

    fn passes(&mut self, key: &[u8], prefix: Option<&[u8]>, order: Option<&Order>) -> bool {
        let filter = match &self.filter {
            AnyFilter::Blocks(filter, _) => filter,
            // Every range that has the key meets the same leaf as this narrowest one.
            AnyFilter::Ranges(filter) => {
                return filter.may_contain_range(key, [key, &[0]].concat());
            }
            AnyFilter::Other(filter) => return (filter.passes)(key),
        };
        let hash = KeyHash::of(key);
        if let Some(order) = order {
            return filter.ask_key(key, hash, order) != Answer::Absent
                && prefix
                    .is_none_or(|prefix| filter.ask_prefix(key, prefix, order) != Answer::Absent);
        }
        let holds = |block: &FilterBlock<'_>| {
            (!filter.claims_whole_keys() || block.ask_key(key, hash) != Answer::Absent)
                && prefix.is_none_or(|prefix| block.ask_prefix(prefix) != Answer::Absent)
        };
        let mut later = filter.parts()[self.part..].iter();
        later
            .position(|part| part.as_ref().map_or(true, holds))
            .map(|skipped| self.part += skipped)
            .is_some()
    }
}
