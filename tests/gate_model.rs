//! Runs the gate's protocol, the very file that ships, under every interleaving and every
//! reordering that the memory model allows. The rest of this file models RocksDB.

#[path = "../src/rocks/gate/protocol.rs"]
#[expect(dead_code, reason = "prefetching and sizes are no part of the model")]
mod protocol;

mod sync {
    pub use loom::sync::atomic::{AtomicBool, AtomicU64};

    pub fn zeroed_words(count: usize) -> Box<[AtomicU64]> {
        (0..count).map(|_| AtomicU64::new(0)).collect()
    }
}

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use loom::sync::Mutex;
use loom::thread;
use protocol::{MemtableFilter, Mirror, Version};
use sync::AtomicU64;

/// A key is its own hash, and these two share no bit of a filter's word.
const X: u64 = 0x04_1041;
const Y: u64 = 0x08_2082;

#[derive(Clone)]
struct SuperVersion {
    number: u64,
    /// The newest comes first.
    memtables: Vec<Arc<MemtableFilter>>,
    /// The keys in tables.
    tables: Vec<u64>,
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
    /// Stands for the `ArcSwap`, with an index into `mirrors`.
    published: AtomicU64,
    mirrors: std::sync::Mutex<Vec<Arc<Mirror<Vec<u64>>>>>,
}

impl Engine {
    fn new() -> Arc<Self> {
        let memtables = vec![Arc::new(MemtableFilter::new(1))];
        let engine = Self {
            current: Mutex::new(SuperVersion { number: 1, memtables, tables: Vec::new() }),
            live_number: AtomicU64::new(1),
            sequence: AtomicU64::new(0),
            published: AtomicU64::new(0),
            mirrors: Default::default(),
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
        keys.iter().for_each(|&key| memtable.add(key));
        self.sequence.store(self.sequence.load(Relaxed) + 1, Release);
    }

    fn seal(&self) {
        self.install(|version| version.memtables.insert(0, Arc::new(MemtableFilter::new(1))));
    }

    fn flush(&self, key: u64) {
        self.install(|version| {
            version.memtables.pop();
            version.tables.push(key);
        });
    }

    fn catch_up(&self) {
        let held = self.current.lock().unwrap().clone();
        let mirror = Mirror::capture(&held, |version| Some(version.tables.clone())).unwrap();
        let index = {
            let mut mirrors = self.mirrors.lock().unwrap();
            mirrors.push(Arc::new(mirror));
            mirrors.len() as u64 - 1
        };
        self.published.store(index, Release);
    }

    /// The mirror that rules `key` out, if one does.
    fn rejection(&self, key: u64) -> Option<Arc<Mirror<Vec<u64>>>> {
        let index = self.published.load(Acquire) as usize;
        let mirror = self.mirrors.lock().unwrap()[index].clone();
        let absent = mirror.is_live(self.live_number.load(SeqCst))
            && !mirror.memtables_may_hold(key)
            && !mirror.tables.contains(&key);
        absent.then_some(mirror)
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
fn an_ingested_key_is_found() {
    let write = |engine: &Engine| {
        engine.install(|version| version.tables.push(X));
        engine.sequence.store(1, Release);
    };
    check(write, a_visible_write_is_not_rejected);
}

#[test]
fn a_batch_read_does_not_tear_an_atomic_write() {
    let read = |engine: &Engine| {
        let Some(mirror) = engine.rejection(X) else { return };
        let found_y = engine.sequence.load(Acquire) > 0;
        let kept = mirror.still_rules_out(engine.live_number.load(SeqCst), [X].into_iter());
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
