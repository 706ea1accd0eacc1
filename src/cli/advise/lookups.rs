//! Which column families a database's absent keys fall on, and where in them, from lookups that the user
//! gives: a trace, or a sample of absent keys.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rocksdb::DB;

use crate::cli::progress;
use crate::cli::traced_reads::{Key, Read, TracedReads};
use skipstone_adapter::binding::key_states::{KeyState, key_states};
use skipstone_adapter::binding::reading::{Reading, ReadingPlan};
use skipstone_adapter::offline::manifest::LiveFamily;
use skipstone_inspect::report::Samples;
use skipstone_inspect::text::shown;

/// About this many keys are looked up in the database, over all column families.
const MOST_LOOKED_UP: usize = 50_000;

/// How many of a column family's lookups are in each state. They are estimates, from a part of them.
#[derive(Clone, Copy, Default)]
pub(super) struct Outcomes {
    pub(super) present: f64,
    pub(super) deleted: f64,
    pub(super) never_stored: f64,
}

impl Outcomes {
    pub(super) fn absent(self) -> f64 {
        self.deleted + self.never_stored
    }
}

#[derive(Default)]
pub(super) struct Lookups {
    pub(super) outcomes: HashMap<String, Outcomes>,
    /// The keys that were never stored, which are the only ones that a filter can rule out.
    pub(super) samples: Samples,
    pub(super) notes: Vec<String>,
}

impl Lookups {
    pub(super) fn of_trace(
        db: &Path,
        families: &[&LiveFamily],
        trace: TracedReads,
    ) -> Result<Self> {
        let mut by_id: HashMap<u32, Vec<&[u8]>> = HashMap::new();
        for (id, read) in trace.reads.iter().filter(|(_, read)| !matches!(read, Read::Seek(_))) {
            by_id.entry(*id).or_default().extend(read.keys().iter().map(Key::as_ref));
        }
        let each = Vec::from_iter(
            families.iter().filter_map(|&family| Some((family, &**by_id.get(&family.id)?))),
        );
        ensure!(!each.is_empty(), "the trace has no lookups of keys in {}", shown(db));
        let mut lookups = Self::of(db, &each)?;
        lookups.notes.extend(trace.notes);
        Ok(lookups)
    }

    /// Every column family is taken to be asked for the keys.
    pub(super) fn of_sample(
        db: &Path,
        families: &[&LiveFamily],
        sample: &[Vec<u8>],
    ) -> Result<Self> {
        let keys = Vec::from_iter(sample.iter().map(Vec::as_slice));
        let with_tables = families.iter().filter(|family| !family.tables.is_empty());
        Self::of(db, &Vec::from_iter(with_tables.map(|&family| (family, &*keys))))
    }

    fn of(db: &Path, each: &[(&LiveFamily, &[&[u8]])]) -> Result<Self> {
        let (mut lookups, bar) =
            (Self::default(), progress::bar("looking keys up", Some(each.len() as u64)));
        // The others take the application's comparator or its timestamps.
        let readable =
            each.iter().filter(|(family, _)| family.order().is_some() && !family.has_timestamps());
        let names = Vec::from_iter(readable.map(|(family, _)| &*family.name));
        let table_options = "filter_policy=bloomfilter:10;no_block_cache=false;block_cache=64M;cache_index_and_filter_blocks=false";
        let open = |(family, others)| {
            ReadingPlan { folder: db, family, others, table_options, values: false }.open()
        };
        let opened =
            names.split_first().map(|(&family, others)| open((family, others))).transpose()?;
        for &(family, keys) in each {
            let most = (MOST_LOOKED_UP / each.len()).max(100);
            // Sorted first, so that a pattern in their order cannot skew the part that is kept.
            let mut part = keys.to_vec();
            part.sort_unstable();
            part = part.into_iter().step_by(keys.len().div_ceil(most)).collect();
            let can_look_up = |(_, reading): &&(_, Reading)| {
                names.contains(&&*family.name) && !reading.other_formats.contains(&family.name)
            };
            let states = opened
                .as_ref()
                .filter(can_look_up)
                .map(|(opened, _)| states_of(opened, family, &part));
            let states = states.transpose().with_context(|| format!("cannot look keys up in {}", shown(db)))?.unwrap_or_else(|| {
                let name = &family.name;
                lookups.notes.push(format!("Keys cannot be looked up in column family {name:?}, so all are taken never to have been stored."));
                vec![KeyState::NeverStored; part.len()]
            });
            let estimate = |state| {
                states.iter().filter(|&&it| it == state).count() as f64 * keys.len() as f64
                    / part.len() as f64
            };
            let [present, deleted, never_stored] =
                [KeyState::Present, KeyState::Deleted, KeyState::NeverStored].map(estimate);
            lookups
                .outcomes
                .insert(family.name.clone(), Outcomes { present, deleted, never_stored });
            let absent =
                part.iter().zip(&states).filter(|(_, state)| **state == KeyState::NeverStored);
            lookups
                .samples
                .insert(family.name.clone(), absent.map(|(key, _)| key.to_vec()).collect());
            bar.inc(1);
        }
        Ok(lookups)
    }
}

fn states_of(db: &DB, family: &LiveFamily, keys: &[&[u8]]) -> Result<Vec<KeyState>> {
    let handle = db.cf_handle(&family.name).context("the column family was not opened")?;
    key_states(db, &handle, keys).map_err(anyhow::Error::msg)
}
