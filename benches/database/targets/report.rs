//! Racing two databases, and printing the result beside its target.

use crate::lookups::ROUNDS;
use crate::store::{Contender, Store};
use crate::timing::{Rounds, interleave, thread_time};

#[derive(Clone, Copy)]
pub enum Target {
    /// At least this many times the peer's speed.
    Speed(f64),
    /// At most this many times the peer's CPU, memory or bytes read.
    Cost(f64),
    /// The peer's speed, within 5%.
    Equal,
}

/// Which type's methods a lookup calls.
#[derive(Clone, Copy)]
pub enum Route {
    /// `skipstone::Db`, where the store has one.
    Own,
    /// `rocksdb::DB`. Lookups reach the gate through RocksDB's interface, as those of C and C++ do.
    Deref,
}

impl Route {
    pub const BOTH: [Self; 2] = [Self::Own, Self::Deref];

    pub fn name(self) -> &'static str {
        match self {
            Self::Own => "`Db`",
            Self::Deref => "`&DB`",
        }
    }

    /// How many of `keys` are found.
    pub fn found<K: AsRef<[u8]>>(self, store: &Store, keys: &[K], batched: bool) -> usize {
        match (self, batched) {
            (Self::Own, false) => store.get(keys),
            (Self::Own, true) => store.get_in_batches(keys),
            (Self::Deref, false) => {
                keys.iter().filter(|key| store.inner().get_pinned(key).unwrap().is_some()).count()
            }
            (Self::Deref, true) => {
                let (db, batches) = (store.inner(), keys.chunks(crate::store::BATCH));
                let family = db.cf_handle("default").unwrap();
                let values =
                    batches.flat_map(|batch| db.batched_multi_get_cf(&family, batch, false));
                values.filter(|value| value.as_ref().unwrap().is_some()).count()
            }
        }
    }
}

pub fn print_header() {
    println!("\n| Group | Work | Peer | Peer's | Skipstone's | Ratio | Target | |");
    println!("|---|---|---|---|---|---|---|---|");
}

pub struct Row<'a> {
    pub group: &'a str,
    pub work: &'a str,
    pub peer: &'a Contender,
    pub target: Target,
}

impl Row<'_> {
    /// `rounds` and `trees` have the peer first. A tree is its count of tables and of sorted runs.
    pub fn print(&self, rounds: &[Rounds], unit: &str, trees: [(usize, usize); 2]) {
        let [theirs, ours] = rounds else { panic!("a row compares two contenders") };
        let (speed, cost) = (ours.speedup_over(theirs), theirs.speedup_over(ours));
        let (met, ratio, target) = match self.target {
            Target::Speed(least) => (speed.median >= least, speed, format!("speed ≥ {least}")),
            Target::Cost(most) => (cost.median <= most, cost, format!("cost ≤ {most}")),
            Target::Equal => ((speed.median - 1.0).abs() <= 0.05, speed, "1 ± 0.05".to_owned()),
        };
        // Filters differ a little in size, which can move the boundaries between tables.
        let [(tables, runs), (our_tables, our_runs)] = trees;
        let verdict = if runs != our_runs || tables.abs_diff(our_tables) * 20 > tables {
            format!("INVALID: the trees' (tables, runs) differ: {trees:?}")
        } else {
            if met { "met" } else { "MISSED" }.to_owned()
        };
        let digits = usize::from(unit != "ns");
        println!(
            "| {} | {} | {} | {:.digits$} {unit} | {:.digits$} {unit} | {ratio} | {target} | {verdict} |",
            self.group,
            self.work,
            self.peer.name(),
            theirs.median(),
            ours.median(),
        );
    }

    /// Times `read` by the thread's CPU, with the peer's store first. Each turn draws `each` new
    /// items for both stores. A store that runs twice in a row finds the CPU's caches warmer, so a round
    /// is two turns, one in each order. The first turn is not counted, as it loads filters and fills caches.
    pub fn race<T>(
        &self,
        stores: [&Store; 2],
        each: usize,
        mut draw: impl FnMut(usize) -> T,
        read: impl Fn(&Store, &[T]),
    ) {
        let items = Vec::from_iter((0..(2 * ROUNDS + 1) * each).map(&mut draw));
        let (warm_up, timed) = items.split_at(each);
        stores.iter().for_each(|store| read(store, warm_up));
        let turns = interleave(2 * ROUNDS, 2, |side, turn| {
            thread_time(each, || read(stores[side], &timed[turn * each..][..each]))
        });
        let in_pairs = |side: &Rounds| {
            Rounds(side.0.chunks(2).map(|pair| (pair[0] + pair[1]) / 2.0).collect())
        };
        let rounds = Vec::from_iter(turns.iter().map(in_pairs));
        self.print(&rounds, "ns", stores.map(Store::shape));
    }
}

pub fn batching(batched: bool) -> &'static str {
    if batched { "batches of 32" } else { "single" }
}
