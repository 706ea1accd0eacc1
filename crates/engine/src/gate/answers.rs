//! What the gate has learnt about the keys that it lets through. The host keeps it for the length of
//! the read, and gives it to the memtables and the table shim, so that they need not hash a key or
//! probe a filter again.
//!
//! Each answer is a fact about one key and one table. A table never changes, so the answer holds
//! whichever SuperVersion RocksDB goes on to read. A memtable does change, so it is always probed again.

use skipstone_core::filter::hash::KeyHash;

use crate::catalog::table::Table;
use crate::host::Answer;

/// How many tables that ruled a key out are recorded. The shim probes any others again.
const MOST_RULED_OUT: usize = 8;

/// Searching a skip list costs less than hashing a key that is longer than this.
const LONGEST_REHASHED: usize = 512;

/// What the gate has learnt about one key.
#[derive(Clone, Copy)]
pub(super) struct KeyAnswers<'a> {
    pub(super) key: &'a [u8],
    pub(super) hash: KeyHash,
    /// The serial numbers of tables whose filters ruled the key out, and then zeros. It is `None` until
    /// a table passes the key, so that an absent key does not pay for filling it.
    ruled_out: Option<[u64; MOST_RULED_OUT]>,
    /// The serial number of a table whose filter passed the key, or zero.
    passed: u64,
    /// Whether the column family has one memtable, and its filter passed the key.
    pub(super) in_sole_memtable: bool,
}

impl<'a> KeyAnswers<'a> {
    #[inline(always)]
    pub(super) fn new(key: &'a [u8]) -> Self {
        Self { key, hash: KeyHash::of(key), ruled_out: None, passed: 0, in_sole_memtable: false }
    }

    /// Records the tables that ruled the key out, and the `answer` of the table after them.
    #[inline]
    pub(super) fn record<'t>(
        &mut self,
        ruled_out: impl Iterator<Item = &'t Table>,
        last: &Table,
        answer: Answer,
    ) {
        self.ruled_out
            .insert([0; MOST_RULED_OUT])
            .iter_mut()
            .zip(ruled_out)
            .for_each(|(serial, table)| *serial = table.serial());
        self.passed = if answer == Answer::Maybe { last.serial() } else { 0 };
    }
}

/// The answers for the keys of one read, in the order in which the host was asked to read them.
///
/// The host may offer them for any key and table, as when a merge operator starts a read of its own.
/// Every method therefore compares the key's bytes first.
#[derive(Clone, Copy, Default)]
pub struct GateAnswers<'a> {
    keys: &'a [KeyAnswers<'a>],
    all_in_sole_memtable: bool,
}

impl<'a> GateAnswers<'a> {
    #[inline]
    pub(super) fn of(keys: &'a [KeyAnswers<'a>]) -> Self {
        Self {
            keys,
            all_in_sole_memtable: !keys.is_empty() && keys.iter().all(|it| it.in_sole_memtable),
        }
    }

    /// The key's hash, and the table's answer if the gate has it. `place` is the key's index in the read.
    #[inline]
    pub(crate) fn for_table(
        &self,
        place: usize,
        key: &[u8],
        table: &Table,
    ) -> (KeyHash, Option<Answer>) {
        let Some(known) = self.keys.get(place).filter(|known| known.key == key) else {
            return (KeyHash::of(key), None);
        };
        let answer = match table.serial() {
            // The gate's snapshot may still hold a filter that an audit has just contradicted.
            _ if table.is_distrusted() => None,
            serial if known.ruled_out.as_ref().is_some_and(|it| it.contains(&serial)) => {
                Some(Answer::Absent)
            }
            serial => (serial == known.passed).then_some(Answer::Maybe),
        };
        (known.hash, answer)
    }

    /// The hash with which to probe a memtable's filter, or `None` if searching the memtable without
    /// that probe is likely to be cheaper.
    #[inline]
    pub fn hash_for_memtable(&self, key: &[u8]) -> Option<KeyHash> {
        match self.keys {
            _ if self.all_in_sole_memtable => None,
            [known] if known.key == key => Some(known.hash),
            _ => (key.len() <= LONGEST_REHASHED).then(|| KeyHash::of(key)),
        }
    }
}
