//! Checking filters: their checksums and structure, and that they pass every stored key.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::any_filter::AnyFilter;
use super::target::InspectTarget;
use crate::error::Error;
use crate::filter::hash::KeyHash;
use crate::rocks::offline::live_tables::LiveTableScan;
use crate::rocks::sst::block::{Answer, FilterBlock};
use crate::rocks::sst::file::{OpenTableFile, TableFile};
use crate::rocks::sst::filter::TableFilter;
use crate::rocks::sst::order::Order;
use crate::rocks::sst::prefix::Extractor;
use crate::rocks::sst::sidecar::{self, Sidecar};
use crate::stats::Unusable;
use crate::text::{escaped, lossy_path};

#[derive(Serialize)]
pub(crate) struct Remark {
    #[serde(serialize_with = "lossy_path")]
    pub(crate) file: PathBuf,
    pub(crate) message: String,
}

#[derive(Default, Serialize)]
pub(crate) struct Verdict {
    pub(crate) tables_checked: u64,
    pub(crate) blocks_checked: u64,
    pub(crate) keys_probed: u64,
    pub(crate) problems: Vec<Remark>,
    /// What is not damage, but could not be checked or is not used.
    pub(crate) notes: Vec<Remark>,
    #[serde(skip)]
    sidecars: HashSet<PathBuf>,
}

/// `target` is what `scan.folder` holds.
pub(crate) fn verify(
    target: &InspectTarget,
    scan: LiveTableScan<'_>,
    deep: bool,
) -> Result<Verdict, Error> {
    let (path, mut verdict) = (scan.folder, Verdict::default());
    match target {
        #[cfg(feature = "slatedb")]
        InspectTarget::Slate(database) => return super::slate::verify(database, scan, deep),
        InspectTarget::Table(file) => verdict.check_table(path, file, deep),
        InspectTarget::Filter(_, filter) => {
            verdict.check_any(path, filter);
            if deep {
                verdict.note(path, "a filter file holds no keys to probe it with".to_owned());
            }
        }
        InspectTarget::Database => {
            let sidecars = sidecar::list(path)?;
            let scanned = scan.run(|_, table| {
                let mut verdict = Verdict::default();
                match OpenTableFile::at(&table.path) {
                    Ok(file) => verdict.check_table(&table.path, &file, deep),
                    Err(failure) => verdict.problem(&table.path, failure.cause()),
                }
                verdict
            })?;
            scanned
                .into_iter()
                .flat_map(|family| family.tables)
                .for_each(|(_, one)| verdict.add(one));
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

    fn flaw(&mut self, file: &Path, place: &str, flaw: &Unusable) {
        if flaw.is_damage() {
            self.problem(file, format!("{place}{flaw}"));
        } else if *flaw != Unusable::Missing {
            self.note(file, format!("{place}{flaw}"));
        }
    }

    fn check_blocks(
        &mut self,
        path: &Path,
        filter: Result<TableFilter, Unusable>,
    ) -> Option<TableFilter> {
        let filter = filter.inspect_err(|flaw| self.flaw(path, "", flaw)).ok()?;
        let count = filter.parts().len();
        self.blocks_checked += count as u64;
        for (number, part) in (1..).zip(filter.parts()) {
            if let Err(flaw) = part {
                self.flaw(path, &format!("partition {number} of {count}: "), flaw);
            }
        }
        Some(filter)
    }

    fn check_table(&mut self, path: &Path, file: &TableFile, deep: bool) {
        self.tables_checked += 1;
        let mut filters = Vec::new();
        filters.extend(self.check_blocks(path, TableFilter::read(file)).map(|own| (path, own)));
        let sidecar = Sidecar::of(path, file);
        if let Some(sidecar) = &sidecar
            && let Some(filter) = sidecar.read()
        {
            self.sidecars.insert(sidecar.path.clone());
            let filter = self.check_blocks(&sidecar.path, filter.map(Into::into));
            filters.extend(filter.map(|filter| (&*sidecar.path, filter)));
        }
        if deep && !filters.is_empty() {
            self.probe_stored_keys(path, file, &filters);
        }
    }

    fn probe_stored_keys(
        &mut self,
        path: &Path,
        file: &TableFile,
        filters: &[(&Path, TableFilter)],
    ) {
        let facts = file.facts();
        let order = Order::named(&facts.comparator.text());
        let extractor = Extractor::named(&facts.prefix_extractor.text()).filter(|_| facts.prefixes);
        if facts.prefixes && extractor.is_none() {
            let name = facts.prefix_extractor.text();
            self.note(
                path,
                format!("its prefixes were not probed: only the application has {name:?}"),
            );
        }
        let mut checks: Vec<_> = (filters.iter())
            .map(|(_, filter)| KeyCheck {
                filter,
                order,
                extractor,
                part: 0,
                lost: 0,
                first_lost: None,
            })
            .collect();
        let scanned = file.scan(|key| {
            self.keys_probed += 1;
            checks.iter_mut().for_each(|check| check.probe(key));
            true
        });
        self.conclude_scan(path, scanned.err().map(|failure| failure.cause()));
        for ((path, _), KeyCheck { lost, first_lost, .. }) in filters.iter().zip(checks) {
            self.report_lost(path, lost, first_lost);
        }
    }

    /// For a filter of one block, which was checked as it was read.
    pub(super) fn check_any(&mut self, path: &Path, filter: &Result<AnyFilter, Unusable>) {
        match filter {
            Ok(_) => self.blocks_checked += 1,
            Err(flaw) => self.flaw(path, "", flaw),
        }
    }

    pub(super) fn conclude_scan(&mut self, path: &Path, failure: Option<String>) {
        if let Some(cause) = failure {
            self.problem(path, format!("it cannot be read to its end: {cause}"));
        }
    }

    pub(super) fn report_lost(&mut self, path: &Path, lost: u64, example: Option<String>) {
        if let Some(key) = example {
            self.problem(
                path,
                format!("its filter rules out {lost} stored keys, such as \"{key}\""),
            );
        }
    }
}

/// Asks one filter about a table's keys, which come in order.
struct KeyCheck<'a> {
    filter: &'a TableFilter,
    order: Option<Order>,
    extractor: Option<Extractor>,
    /// With no order to search by, the partition that passed the last key.
    part: usize,
    lost: u64,
    first_lost: Option<String>,
}

impl KeyCheck<'_> {
    fn probe(&mut self, key: &[u8]) {
        if !self.passes(key) {
            self.lost += 1;
            self.first_lost.get_or_insert_with(|| escaped(&key[..key.len().min(100)]));
        }
    }

    fn passes(&mut self, key: &[u8]) -> bool {
        let (filter, hash) = (self.filter, KeyHash::of(key));
        let prefix = self.extractor.and_then(|extractor| extractor.of(key));
        if let Some(order) = self.order {
            return filter.ask_key(key, hash, || order) != Answer::Absent
                && prefix.is_none_or(|prefix| {
                    filter.ask_prefix(key, prefix, || order) != Answer::Absent
                });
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
