//! The reads that do not go through `Db`'s own methods: the deref, snapshots, transactions and seeks.

use rocksdb::{DB, OptimisticTransactionDB, Transaction, TransactionDB, TransactionDBOptions};
use skipstone::{OptimisticTransactionDb, TransactionDb};

use crate::lookups::{ROUNDS, present_keys, print_races, race};
use crate::store::{Contender, Filtering, STANDARD, Store, Workload, pin_tables, value};
use crate::timing::{Key, absent_keys, key};

/// Nearly every key has a prefix of its own.
const PREFIX_LEN: usize = 20;

fn found(keys: &[Key], has: impl Fn(&Key) -> bool) -> usize {
    keys.iter().filter(|key| has(key)).count()
}

fn open_all(contenders: &[Contender], workload: Workload) -> Vec<Store> {
    contenders.iter().map(|contender| contender.open(workload)).collect()
}

pub fn lookups_and_scans(contenders: &[Contender]) {
    let stores = open_all(contenders, STANDARD);
    let by_deref = |db: &DB, keys: &[Key]| found(keys, |key| db.get_pinned(key).unwrap().is_some());
    let by_snapshot = |db: &DB, keys: &[Key]| {
        let snapshot = db.snapshot();
        found(keys, |key| snapshot.get_pinned(key).unwrap().is_some())
    };
    let absent = absent_keys(2 * ROUNDS * 200_000);
    let present = present_keys(STANDARD, 2 * ROUNDS * 20_000);
    let reads = [by_deref, by_snapshot];
    let titles = [["absent, `&DB`", "present"], ["absent, snapshot", "present"]];
    let mut columns = Vec::new();
    for (half, (read, titles)) in reads.into_iter().zip(titles).enumerate() {
        for ((keys, hits), title) in [(&absent, 0), (&present, 1)].into_iter().zip(titles) {
            let keys = keys.chunks(keys.len() / 2).nth(half).unwrap();
            let check = |store: &Store, keys: &[Key]| {
                assert_eq!(read(store.inner(), keys), hits * keys.len());
            };
            columns.push((title, race(&stores, keys, check)));
        }
    }
    let scan = |store: &Store, starts: &[Key]| {
        for start in starts {
            let mut rows = store.inner().raw_iterator();
            rows.seek(start);
            (0..10_000).for_each(|_| rows.next());
            rows.status().unwrap();
        }
    };
    columns.push(("scan of 10,000 rows", race(&stores, &present[..ROUNDS * 50], scan)));
    print_races(contenders, &columns);
}

pub fn prefix_seeks(contenders: &[Contender]) {
    let workload = Workload { prefix_len: Some(PREFIX_LEN), ..STANDARD };
    let stores = open_all(contenders, workload);
    let rows = |store: &Store, keys: &[Key]| {
        let under = |key: &Key| store.inner().prefix_iterator(&key[..PREFIX_LEN]).flatten().count();
        keys.iter().map(under).sum::<usize>()
    };
    let (absent, present) = (absent_keys(ROUNDS * 50_000), present_keys(workload, ROUNDS * 10_000));
    let columns = [
        ("absent prefix", race(&stores, &absent, |store, keys| assert_eq!(rows(store, keys), 0))),
        (
            "present",
            race(&stores, &present, |store, keys| assert!(rows(store, keys) >= keys.len())),
        ),
    ];
    print_races(contenders, &columns);
}

pub fn transactions(contenders: &[Contender; 2]) {
    let Filtering::Gate(config) = &contenders[1].filtering else { panic!() };
    let options = || contenders.each_ref().map(|contender| contender.options(STANDARD));
    let copies = || contenders.each_ref().map(|contender| contender.copy(STANDARD));
    {
        let (options, copies) = (options(), copies());
        let _pinned = copies.each_ref().map(|copy| pin_tables(copy.path()));
        let theirs = OptimisticTransactionDB::open(&options[0], &copies[0]).unwrap();
        let ours = OptimisticTransactionDb::open(&options[1], &copies[1], config).unwrap();
        println!("\nOptimistic transactions");
        race_transactions(contenders, [&theirs, &*ours], OptimisticTransactionDB::transaction);
    }
    let (options, copies, locking) = (options(), copies(), TransactionDBOptions::default());
    let _pinned = copies.each_ref().map(|copy| pin_tables(copy.path()));
    let theirs = TransactionDB::open(&options[0], &locking, &copies[0]).unwrap();
    let ours = TransactionDb::open(&options[1], &locking, &copies[1], config).unwrap();
    println!("\nLocking transactions");
    race_transactions(contenders, [&theirs, &*ours], TransactionDB::transaction);
}

/// Each transaction writes one key, and then reads a hundred. A commit has five new keys, and no reads.
fn race_transactions<D>(contenders: &[Contender], dbs: [&D; 2], begin: fn(&D) -> Transaction<D>) {
    let read = |db: &D, keys: &[Key]| {
        let in_one = |keys: &[Key]| {
            let transaction = begin(db);
            transaction.put("own", "write").unwrap();
            found(keys, |key| transaction.get_pinned(key).unwrap().is_some())
        };
        keys.chunks(100).map(in_one).sum::<usize>()
    };
    let commit = |db: &&D, keys: &[Key]| {
        for keys in keys.chunks(5) {
            let transaction = begin(db);
            keys.iter().for_each(|key| transaction.put(key, value(key)).unwrap());
            transaction.commit().unwrap();
        }
    };
    let (absent, present) =
        (absent_keys(ROUNDS * 200_000), present_keys(STANDARD, ROUNDS * 20_000));
    let new = Vec::from_iter((STANDARD.keys..).map(key).take(ROUNDS * 6000));
    let columns = [
        ("absent", race(&dbs, &absent, |db, keys| assert_eq!(read(db, keys), 0))),
        ("present", race(&dbs, &present, |db, keys| assert_eq!(read(db, keys), keys.len()))),
        ("commit, for each key", race(&dbs, &new, commit)),
    ];
    print_races(contenders, &columns);
}
