//! Asking the filters alone about keys, or about ranges of them.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;

use super::any_filter::AnyFilter;
use super::store::{Table, TableStore};
use super::target::InspectTarget;
use crate::text::{lossy_path, shown};
use skipstone_adapter::offline::live_tables::LiveTableScan;
use skipstone_adapter::offline::manifest::{LiveFamily, LiveTable};
use skipstone_adapter::offline::other_formats::OtherFormat;
use skipstone_core::Error;
use skipstone_core::stats::Unusable;
use skipstone_engine::host::Answer;
use skipstone_engine::host::Order;

pub struct Question {
    pub key: Vec<u8>,
    pub extent: Extent,
    /// Set for a key that is to be shown with each table's answer.
    pub label: Option<String>,
}

/// Which keys a question is about.
#[derive(Clone)]
pub enum Extent {
    Key,
    /// All that start with its key.
    Prefix,
    /// All from its key, and less than this.
    Until(Vec<u8>),
}

impl Question {
    /// Whether no key that it is about is as great as `key`, in bytewise order.
    fn ends_before(&self, key: &[u8]) -> bool {
        match &self.extent {
            Extent::Key => *self.key < *key,
            Extent::Prefix => *self.key < *key && !key.starts_with(&self.key),
            Extent::Until(end) => **end <= *key,
        }
    }

    fn ask(&self, filter: &AnyFilter, order: Option<&Order>) -> Answer {
        match (&self.extent, filter) {
            (Extent::Key, _) => filter.ask(&self.key, order),
            (Extent::Prefix, AnyFilter::Ranges(it)) => {
                Answer::from_probe(it.may_contain_prefix(&self.key))
            }
            (Extent::Until(end), AnyFilter::Ranges(it)) => {
                Answer::from_probe(it.may_contain_range(&self.key, end))
            }
            _ => Answer::Unknown,
        }
    }
}

#[derive(Default)]
pub struct Reply {
    pub maybe: bool,
    pub tables: Vec<TableReply>,
}

#[derive(Serialize)]
pub struct TableReply {
    #[serde(serialize_with = "lossy_path")]
    pub file: PathBuf,
    pub column_family: Option<String>,
    pub level: Option<u32>,
    pub maybe: bool,
    /// Why no filter could answer.
    pub reason: Option<String>,
}

/// One batch of questions, all of one extent. Each filter that they need is read once, and then freed.
struct Batch<'a> {
    questions: &'a [Question],
    /// Their indices, in the order of their keys.
    sorted: Vec<usize>,
    maybe: Vec<AtomicBool>,
}

#[derive(Default)]
struct Asked {
    replies: Vec<(usize, TableReply)>,
    warnings: Vec<String>,
    by_ours: bool,
}

/// Gives a reply to each question, and warnings of what the replies cannot tell. `target` is
/// what `scan.folder` holds.
pub fn probe(
    target: &InspectTarget,
    scan: LiveTableScan<'_>,
    questions: &[Question],
) -> Result<(Vec<Reply>, Vec<String>), Error> {
    let mut sorted = Vec::from_iter(0..questions.len());
    sorted.sort_unstable_by_key(|&question| &questions[question].key);
    let batch =
        Batch { questions, sorted, maybe: questions.iter().map(|_| false.into()).collect() };
    let (path, all) = (scan.folder, &batch.sorted);
    let asked = match target {
        InspectTarget::Database(store) => batch.ask_database(&**store, scan)?,
        InspectTarget::Table(table) => vec![batch.ask_table(path, &**table, all)],
        InspectTarget::Filter(_, filter) => vec![batch.ask(path, filter, None, all)],
    };
    let mut replies: Vec<_> = batch
        .maybe
        .into_iter()
        .map(|maybe| Reply { maybe: maybe.into_inner(), ..Reply::default() })
        .collect();
    let mut warnings = Vec::new();
    for asked in asked {
        asked
            .replies
            .into_iter()
            .for_each(|(question, reply)| replies[question].tables.push(reply));
        warnings.extend(asked.warnings);
    }
    Ok((replies, warnings))
}

impl Batch<'_> {
    fn is_about_ranges(&self) -> bool {
        self.questions.first().is_some_and(|first| !matches!(first.extent, Extent::Key))
    }

    /// Has `ask` put the questions that fall in the table's range, if any do.
    fn ask_within(
        &self,
        family: &LiveFamily,
        table: &LiveTable,
        ask: impl FnOnce(&[usize]) -> Asked,
    ) -> Asked {
        let (key, mut within) = (|&question: &usize| &self.questions[question].key, &*self.sorted);
        let narrowed: Vec<usize>;
        if family.order().is_some() {
            // Both of the orders that are known keep a range of keys together when sorted by bytes.
            let (low, high) =
                ((&table.smallest).min(&table.largest), (&table.smallest).max(&table.largest));
            within = &within[..within.partition_point(|question| key(question) <= high)];
            if self.is_about_ranges() {
                let reaches = |&question: &usize| !self.questions[question].ends_before(low);
                narrowed = within.iter().copied().filter(reaches).collect();
                within = &narrowed;
            } else {
                within = &within[within.partition_point(|question| key(question) < low)..];
            }
        }
        let mut asked = if within.is_empty() { Asked::default() } else { ask(within) };
        for (_, reply) in &mut asked.replies {
            (reply.column_family, reply.level) = (Some(family.name.clone()), Some(table.level));
        }
        asked
    }

    fn ask_database(
        &self,
        store: &dyn TableStore,
        scan: LiveTableScan<'_>,
    ) -> Result<Vec<Asked>, Error> {
        // Before the scan, so that a flush during it cannot hide the writes from both.
        let mut warnings = Vec::from_iter(store.unflushed_writes(scan.folder).map(str::to_owned));
        let torn =
            store.listing_problems(scan.folder).into_iter().filter(|problem| problem.is_damage);
        warnings
            .extend(torn.map(|problem| format!("{}: {}", shown(&problem.file), problem.message)));
        let families = store.scan(scan, |family, live, open| {
            self.ask_within(family, live, |within| match open() {
                Ok(table) => self.ask_table(&live.path, &*table, within),
                Err(_) if store.was_replaced(scan, live) => Asked::default(),
                Err(cause) => {
                    let problem = match OtherFormat::of(&live.path, &cause) {
                        Some(format) => Unusable::Unknown(format!("the table is {format}")),
                        None => Unusable::Unreadable(cause),
                    };
                    self.ask(&live.path, &Err(problem), None, within)
                }
            })
        })?;
        let (mut all, last_run) = (Vec::new(), store.last_run(scan.folder));
        for scanned in families {
            let LiveFamily { name, comparator, .. } = &scanned.family;
            let is_stock =
                last_run.as_ref().is_some_and(|run| run.family(name).skipstone == Some(false));
            if is_stock && scanned.tables.iter().any(|(_, asked)| asked.by_ours) {
                warnings.push(format!(
                    "column family {name:?} last ran without Skipstone, so its own lookups do not get these answers"
                ));
            }
            if scanned.family.order().is_none() {
                warnings.push(format!(
                    "column family {name:?} sorts by {comparator:?}, so every table was asked, and only about these exact bytes"
                ));
            }
            all.extend(scanned.tables.into_iter().map(|(_, asked)| asked));
        }
        all.push(Asked { warnings, ..Asked::default() });
        Ok(all)
    }

    fn ask_table(&self, path: &Path, table: &dyn Table, questions: &[usize]) -> Asked {
        let properties = table.properties();
        if properties.keyless {
            return Asked::default();
        }
        let (filter, order, sidecar_problem, extra_block_problem) = if self.is_about_ranges() {
            let ranges = table.chosen_range_filter(path);
            (
                ranges.filter.map(AnyFilter::Ranges),
                None,
                ranges.sidecar_problem,
                ranges.extra_block_problem,
            )
        } else {
            let keys = table.chosen_filter(path);
            (keys.filter, properties.order, keys.sidecar_problem, keys.extra_block_problem)
        };
        let mut asked = self.ask(path, &filter, order, questions);
        for (part, problem) in
            [("the sidecar", sidecar_problem), ("an extra block", extra_block_problem)]
        {
            asked.warnings.extend(
                problem.map(|it| format!("{part} of {} is ignored: {}", shown(path), it.cause())),
            );
        }
        asked
    }

    fn ask(
        &self,
        path: &Path,
        filter: &Result<AnyFilter, Unusable>,
        order: Option<Order>,
        questions: &[usize],
    ) -> Asked {
        let problem = filter.as_ref().map_or_else(Some, AnyFilter::problem);
        let mut asked =
            Asked { by_ours: filter.as_ref().is_ok_and(AnyFilter::is_ours), ..Asked::default() };
        let damage = problem.filter(|problem| problem.is_damage());
        asked.warnings.extend(damage.map(|problem| format!("{}: {problem}", shown(path))));
        let reason = match problem {
            None | Some(Unusable::Missing) if self.is_about_ranges() => {
                "it has no range filter".to_owned()
            }
            None => "its filter holds only prefixes".to_owned(),
            Some(problem) => problem.to_string(),
        };
        for &index in questions {
            let question = &self.questions[index];
            let answer = filter
                .as_ref()
                .map_or(Answer::Unknown, |filter| question.ask(filter, order.as_ref()));
            let maybe = answer != Answer::Absent;
            if maybe {
                self.maybe[index].store(true, Ordering::Relaxed);
            }
            if question.label.is_some() {
                let (file, reason) =
                    (path.to_owned(), (answer == Answer::Unknown).then(|| reason.clone()));
                asked.replies.push((
                    index,
                    TableReply { file, column_family: None, level: None, maybe, reason },
                ));
            }
        }
        asked
    }
}
