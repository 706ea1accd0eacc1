//! Runs the gate's protocol, the very files that ship, under every interleaving and every
//! reordering that the memory model allows. The rest of this file models RocksDB.

#[path = "../src/catalog/false_positives.rs"]
#[expect(dead_code, reason = "sizes are no part of the model")]
mod false_positives;
#[path = "../src/memtable/filter.rs"]
#[expect(dead_code, reason = "names and sizes are no part of the model")]
mod memtable;
#[path = "../src/gate/snapshot.rs"]
mod snapshot;

/// What the included files need of the engine's `host`. The engine's own `Version` cannot serve, as its
/// memtable filters are not built on loom's atomics.
mod host {
    use std::sync::Arc;

    pub use skipstone_engine::host::Answer;

    use crate::memtable::MemtableFilter;

    pub trait Version {
        fn number(&self) -> u64;
        fn memtables(&self) -> Option<Vec<Arc<MemtableFilter>>>;
    }
}

/// Takes the place of `src/memtable/atomics.rs`.
mod atomics {
    pub use loom::sync::atomic::AtomicU64;

    pub type Words = Box<[AtomicU64]>;

    pub fn zeroed_words(count: usize) -> Words {
        (0..count).map(|_| AtomicU64::new(0)).collect()
    }
}

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use atomics::AtomicU64;
use false_positives::{FalsePositives, TableLookup};
use host::Version;
use loom::sync::Mutex;
use loom::thread;
use memtable::MemtableFilter;
use snapshot::FilterSnapshot;

/// A key is its own hash, and none of these passes for another.
const X: u64 = 0x4104_1041;
const Y: u64 = 0x4208_2082;
/// This one is also in the sample that a filter counts, and fills a stage of one word.
const FILLING: u64 = 0x030c_30c3;

#[derive(Clone)]
struct SuperVersion {
    number: u64,
    /// The newest comes first.
    memtables: Vec<Arc<MemtableFilter>>,
    tables: Vec<Table>,
}

/// Its filter passes `X`, whether or not it has that.
#[derive(Clone, Copy)]
struct Table {
    number: u64,
    /// Its one key, as a value or a tombstone, and the sequence number of that.
    entry: (u64, u64),
}

impl Table {
    fn lookup_of(&self) -> TableLookup<'static> {
        TableLookup { table: self.number, key: b"X", hash: X }
    }
}

impl SuperVersion {
    fn add_table(&mut self, key: u64) {
        self.tables.push(Table { number: self.number, entry: (key, 1) });
    }
}

impl Version for SuperVersion {
    fn number(&self) -> u64 {
        self.number
    }

    fn memtables(&self) -> Option<Vec<Arc<MemtableFilter>>> {
        Some(self.memtables.clone())
    }
}

struct Engine {
    current: Mutex<SuperVersion>,
    live_number: AtomicU64,
    /// How many writes readers can see.
    sequence: AtomicU64,
    /// Stands for the `ArcSwap`, with an index into `snapshots`.
    published: AtomicU64,
    false_positives: FalsePositives,
    snapshots: std::sync::Mutex<Vec<Arc<FilterSnapshot<Vec<Table>>>>>,
}

impl Engine {
    fn new() -> Arc<Self> {
        let memtables = vec![Arc::new(MemtableFilter::new(1, None))];
        let engine = Self {
            current: Mutex::new(SuperVersion { number: 1, memtables, tables: Vec::new() }),
            live_number: AtomicU64::new(1),
            sequence: AtomicU64::new(0),
            published: AtomicU64::new(0),
            false_positives: Default::default(),
            snapshots: Default::default(),
        };
        engine.catch_up();
        Arc::new(engine)
    }

    fn install(&self, change: impl FnOnce(&mut SuperVersion)) {
        let mut version = self.current.lock().unwrap();
        change(&mut version);
        version.number += 1;
        self.live_number.store(version.number, SeqCst);
    }

    fn write(&self, keys: &[u64]) {
        let memtable = self.current.lock().unwrap().memtables[0].clone();
        for &key in keys {
            if memtable.add(key, true) {
                memtable.grow(1, 2);
            }
        }
        self.sequence.store(self.sequence.load(Relaxed) + 1, Release);
    }

    fn seal(&self) {
        self.install(|version| version.memtables.insert(0, Arc::new(MemtableFilter::new(1, None))));
    }

    fn flush(&self, key: u64) {
        self.install(|version| {
            version.memtables.pop();
            version.add_table(key);
        });
    }

    fn catch_up(&self) {
        let held = self.current.lock().unwrap().clone();
        let snapshot =
            FilterSnapshot::capture(&held, |version| Some(version.tables.clone())).unwrap();
        let index = {
            let mut snapshots = self.snapshots.lock().unwrap();
            snapshots.push(Arc::new(snapshot));
            snapshots.len() as u64 - 1
        };
        self.published.store(index, Release);
    }

    /// What the table shim does for a lookup of `X` that sees entries up to `snapshot`.
    fn look_in_tables(&self, snapshot: u64) {
        let tables = self.current.lock().unwrap().tables.clone();
        for table @ Table { entry: (key, sequence), .. } in tables {
            let found = key == X && sequence <= snapshot;
            if !found && self.false_positives.note_false_positive(table.lookup_of()) && key != X {
                self.false_positives.remember(table.lookup_of());
            }
        }
    }

    /// The snapshot that rules `key` out, if one does.
    fn rejection(&self, key: u64) -> Option<Arc<FilterSnapshot<Vec<Table>>>> {
        let index = self.published.load(Acquire) as usize;
        let snapshot = self.snapshots.lock().unwrap()[index].clone();
        let absent = snapshot.is_live(self.live_number.load(SeqCst))
            && !snapshot.memtables_may_hold(key)
            && snapshot.tables.iter().all(|table| self.false_positives.has(table.lookup_of()));
        absent.then_some(snapshot)
    }
}

/// Runs `write` and the gate's keeper beside `read`.
fn check(write: fn(&Engine), read: fn(&Engine)) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(4);
    model.check(move || {
        let engine = Engine::new();
        assert!(engine.rejection(X).is_some(), "a gate that never rejects would pass any test");
        let threads = [write, Engine::catch_up].map(|job| {
            let engine = engine.clone();
            thread::spawn(move || job(&engine))
        });
        // Lets the others get ahead, so that the reader meets every stage of their work.
        thread::yield_now();
        read(&engine);
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

fn a_visible_write_is_not_rejected(engine: &Engine) {
    if engine.sequence.load(Acquire) > 0 {
        assert!(engine.rejection(X).is_none(), "the gate lost a key");
    }
}

#[test]
fn a_key_is_found_while_its_memtable_is_sealed_and_flushed() {
    let write = |engine: &Engine| {
        engine.write(&[X]);
        engine.seal();
        engine.flush(X);
    };
    check(write, a_visible_write_is_not_rejected);
}

#[test]
fn a_key_is_found_in_a_memtable_that_the_gate_has_not_met() {
    let write = |engine: &Engine| {
        engine.seal();
        engine.write(&[X]);
    };
    check(write, a_visible_write_is_not_rejected);
}

#[test]
fn a_key_is_found_while_its_memtables_filter_grows() {
    check(|engine| engine.write(&[FILLING, X]), a_visible_write_is_not_rejected);
    check(|engine| engine.write(&[X, FILLING]), a_visible_write_is_not_rejected);
}

/// The other tests probe their first memtable before they write to it, which stops the postponing.
#[test]
fn a_key_is_found_while_its_bits_are_postponed() {
    for keys in [[X, Y, FILLING], [FILLING, X, Y]] {
        loom::model(move || {
            let shared = Arc::new((MemtableFilter::new(1, None), AtomicU64::new(0)));
            let writer = thread::spawn({
                let shared = shared.clone();
                move || {
                    for (key, written) in keys.into_iter().zip(1..) {
                        if shared.0.add(key, true) {
                            shared.0.grow(1, 2);
                        }
                        shared.1.store(written, Release);
                    }
                }
            });
            thread::yield_now();
            let written = shared.1.load(Acquire) as usize;
            assert_eq!(shared.0.may_hold_each(&keys[..written]), (1 << written) - 1);
            writer.join().unwrap();
            assert_eq!(shared.0.may_hold_each(&keys), 0b111);
        });
    }
}

#[test]
fn a_key_is_found_when_another_writer_grows_the_filter() {
    loom::model(|| {
        let filter = Arc::new(MemtableFilter::new(1, None));
        let grower = thread::spawn({
            let filter = filter.clone();
            move || assert!(filter.add(FILLING, false) && filter.grow(1, 2) > 0)
        });
        filter.add(X, false);
        assert!(filter.may_hold(X) && !filter.may_hold(Y));
        grower.join().unwrap();
        assert!(filter.may_hold(X) && filter.may_hold(FILLING));
    });
}

/// `X` stands for a prefix here. An iterator goes on seeing its key after compaction has dropped it.
#[test]
fn a_seek_is_not_ruled_out_by_a_version_later_than_its_iterators() {
    let write = |engine: &Engine| {
        engine.install(|version| version.add_table(X));
        engine.install(|version| version.tables.clear());
    };
    check(write, |engine| {
        let made_after = engine.live_number.load(SeqCst);
        let seen = !engine.current.lock().unwrap().tables.is_empty();
        thread::yield_now();
        let ruled_out =
            engine.rejection(X).is_some_and(|snapshot| snapshot.covers_iterator(made_after));
        assert!(!(seen && ruled_out), "the iterator lost a key");
    });
}

#[test]
fn an_ingested_key_is_found() {
    let write = |engine: &Engine| {
        engine.install(|version| version.add_table(X));
        engine.sequence.store(1, Release);
    };
    check(write, a_visible_write_is_not_rejected);
}

#[test]
fn a_batch_read_does_not_tear_an_atomic_write() {
    let read = |engine: &Engine| {
        let Some(snapshot) = engine.rejection(X) else { return };
        let found_y = engine.sequence.load(Acquire) > 0;
        let kept = snapshot.still_rules_out(engine.live_number.load(SeqCst), [X].into_iter());
        assert!(!(found_y && kept), "Y was read without X");
    };
    check(|engine| engine.write(&[X, Y]), read);
    check(
        |engine| {
            engine.seal();
            engine.write(&[X, Y]);
        },
        read,
    );
}

#[test]
fn a_remembered_false_positive_does_not_hide_a_racing_write() {
    let write = |engine: &Engine| {
        engine.install(|version| version.add_table(Y));
        engine.write(&[X]);
        engine.seal();
        engine.flush(X);
    };
    check(write, |engine| {
        (0..2).for_each(|_| engine.look_in_tables(0));
        a_visible_write_is_not_rejected(engine);
    });
}

/// The entry may be a value that is too new for the snapshot, or a tombstone over one that is not.
#[test]
fn only_a_key_that_its_table_lacks_in_every_version_is_remembered() {
    for (stored, snapshot) in [(Y, 1), (X, 0), (X, 1)] {
        loom::model(move || {
            let engine = Engine::new();
            engine.install(|version| version.add_table(stored));
            engine.catch_up();
            assert!(engine.rejection(X).is_none());
            (0..2).for_each(|_| engine.look_in_tables(snapshot));
            assert_eq!(engine.rejection(X).is_some(), stored != X);
        });
    }
}
