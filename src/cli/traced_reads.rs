//! The reads in a RocksDB trace, as `advise` and `bench` take them.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};

use super::progress;
use crate::KeyHash;
use skipstone_adapter::binding::trace::{self, TracedKey, TracedKind};
use skipstone_adapter::offline::last_run::LastRun;
use skipstone_adapter::offline::manifest::LiveFamily;
use skipstone_inspect::text::{count, percent, shown};

/// Only the start of a longer trace is read.
const MOST_KEYS: usize = 1_000_000;
const MOST_KEY_BYTES: usize = 64 << 20;

/// A note tells of keys that are put after they are read, if they are this share of the keys.
const MANY_PUT_LATER: f64 = 0.05;

pub(super) type Key = Box<[u8]>;

/// One call, in one column family.
#[derive(Clone)]
pub(super) enum Read {
    Get(Key),
    MultiGet(Vec<Key>),
    Seek(Box<Seek>),
}

#[derive(Clone)]
pub(super) struct Seek {
    pub(super) target: Key,
    /// An empty bound is not set.
    pub(super) bounds: [Key; 2],
    pub(super) backwards: bool,
}

impl Read {
    /// The keys that it looks up, or the target of its seek.
    pub(super) fn keys(&self) -> &[Key] {
        match self {
            Self::Get(key) => std::slice::from_ref(key),
            Self::MultiGet(keys) => keys,
            Self::Seek(seek) => std::slice::from_ref(&seek.target),
        }
    }
}

pub(super) struct TracedReads {
    /// Each with the id of its column family. A `MultiGet` is split where its column family changes.
    pub(super) reads: Vec<(u32, Read)>,
    pub(super) notes: Vec<String>,
}

impl TracedReads {
    /// The trace is of the database in `folder`, which has these column families.
    pub(super) fn of(path: &Path, folder: &Path, families: &[LiveFamily]) -> Result<Self> {
        let _bar = progress::bar("reading the trace", None);
        let ids = HashSet::<u32>::from_iter(families.iter().map(|family| family.id));
        let (mut reads, mut read_keys) = (Vec::new(), HashSet::new());
        let (mut keys, mut bytes, mut strays, mut put_later) = (0, 0, 0u64, 0usize);
        let cut_short = trace::read(
            path,
            |&TracedKey { ref key, ref lower_bound, ref upper_bound, family, kind }| {
                let identity = (family, KeyHash::of(&**key));
                if kind == TracedKind::Put {
                    put_later += usize::from(read_keys.remove(&identity));
                    return true;
                }
                (keys, bytes) =
                    (keys + 1, bytes + key.len() + lower_bound.len() + upper_bound.len());
                let key = Key::from(&**key);
                match (kind, reads.last_mut()) {
                    _ if !ids.contains(&family) => strays += 1,
                    (TracedKind::Get, _) => reads.push((family, Read::Get(key))),
                    (TracedKind::NextOfBatch, Some((last, Read::MultiGet(batch))))
                        if *last == family =>
                    {
                        batch.push(key)
                    }
                    (TracedKind::FirstOfBatch | TracedKind::NextOfBatch, _) => {
                        reads.push((family, Read::MultiGet(vec![key])))
                    }
                    _ => {
                        let bounds = [lower_bound, upper_bound].map(|bound| Key::from(&**bound));
                        let backwards = kind == TracedKind::SeekForPrev;
                        reads.push((
                            family,
                            Read::Seek(Box::new(Seek { target: key, bounds, backwards })),
                        ));
                    }
                }
                read_keys.insert(identity);
                keys < MOST_KEYS && bytes < MOST_KEY_BYTES
            },
        )?;
        ensure!(keys > 0, "the trace {} has no reads", shown(path));
        ensure!(
            !reads.is_empty(),
            "the trace {} reads none of this database's column families",
            shown(path)
        );

        let mut notes = Vec::new();
        if keys >= MOST_KEYS || bytes >= MOST_KEY_BYTES {
            notes.push(format!(
                "Only the first {} keys of the trace were read.",
                count(keys as u64)
            ));
        }
        if cut_short {
            let keys = count(keys as u64);
            notes.push(format!(
                "The trace breaks off after {keys} keys. It is still being written, or is damaged."
            ));
        }
        let run = LastRun::of(folder);
        if families.iter().any(|family| run.family(&family.name).skipstone == Some(true)) {
            let note = "A trace lacks the lookups that Skipstone answers itself. Take it on stock RocksDB, or with skipstone.gate=false.";
            notes.push(note.to_owned());
        }
        if strays > 0 {
            let strays = count(strays);
            notes.push(format!("The trace reads {strays} keys in column families that this database lacks. They are left out."));
        }
        let put_later = put_later as f64 / keys as f64;
        if put_later >= MANY_PUT_LATER {
            notes.push(format!(
                "The trace puts {} of its keys after it reads them, so some that were absent then may be present now. \
                 Use a checkpoint from before the trace began.",
                percent(put_later)
            ));
        }
        Ok(Self { reads, notes })
    }
}
