//! `TransactionDb` and `OptimisticTransactionDb`.

use fastrand::Rng;
use rocksdb::{
    ErrorKind, OptimisticTransactionDB, Transaction, TransactionDB, TransactionDBOptions,
};
use skipstone::{OptimisticTransactionDb, Stats, TransactionDb};

use crate::fixture::*;

fn impatient() -> TransactionDBOptions {
    let mut locks = TransactionDBOptions::default();
    locks.set_txn_lock_timeout(0);
    locks.set_default_lock_timeout(0);
    locks
}

/// Runs `$body` on a new gated database of each kind.
macro_rules! on_each_kind {
    ($options:expr, |$db:ident| $body:block) => {{
        let folders = [folder(), folder()];
        #[allow(unused_mut, reason = "only some tests create column families")]
        let mut $db = TransactionDb::open(&$options, &impatient(), &folders[0], &bloom()).unwrap();
        $body
        #[allow(unused_mut, reason = "as above")]
        let mut $db = OptimisticTransactionDb::open(&$options, &folders[1], &bloom()).unwrap();
        $body
    }};
}

#[track_caller]
fn assert_rejects(stats: impl Fn() -> Stats, has: impl Fn(&str) -> bool) {
    let before = stats().gate.unwrap().rejected;
    check_keys(1000, has);
    assert!(stats().gate.unwrap().rejected - before > 900, "{}", stats());
}

#[test]
fn reads_inside_and_outside_a_transaction_are_gated() {
    on_each_kind!(with_prefixes(options(), 11), |db| {
        (0..400).for_each(|index| db.put(stored(index), "").unwrap());
        #[cfg(not(rocksdb_before_11))]
        db.flush().unwrap();
        (400..1000).for_each(|index| db.put(stored(index), "").unwrap());
        let (txn, snapshot) = (db.transaction(), db.snapshot());
        let reads: [&dyn Fn(&str) -> bool; 8] = [
            &|key| db.get(key).unwrap().is_some(),
            &|key| db.multi_get([key])[0].as_ref().unwrap().is_some(),
            &|key| snapshot.get(key).unwrap().is_some(),
            &|key| db.prefix_iterator(key).next().is_some(),
            &|key| txn.get(key).unwrap().is_some(),
            &|key| txn.multi_get([key])[0].as_ref().unwrap().is_some(),
            &|key| txn.get_for_update(key, true).unwrap().is_some(),
            &|key| txn.prefix_iterator(key).next().is_some(),
        ];
        reads.into_iter().for_each(|read| assert_rejects(|| db.stats(), read));
        let reads = db.stats().gate.unwrap().reads.transaction;
        assert_eq!(reads.rejected + reads.passed, 6000);
    });
}

#[test]
fn a_transaction_sees_its_own_writes_of_keys_that_the_gate_rules_out() {
    let mut options = with_prefixes(options(), 3);
    options.set_merge_operator_associative("first", |_, _, new: &rocksdb::MergeOperands| {
        new.iter().next().map(<[u8]>::to_vec)
    });
    on_each_kind!(options, |db| {
        let txn = db.transaction();
        txn.put("put", "1").and_then(|()| txn.merge("merged", "2")).unwrap();
        assert_eq!(db.keys_may_exist(&["put", "merged"]), [false; 2]);
        let values = [Some(b"1".to_vec()), Some(b"2".to_vec()), None].map(Ok);
        assert_eq!(txn.multi_get(["put", "merged", "other"]), values);
        assert_eq!(txn.prefix_iterator("put").count(), 1);
        let reads = db.stats().gate.unwrap().reads;
        assert_eq!((reads.transaction.rejected, reads.prefix_seek.rejected), (2, 1));
        txn.commit().unwrap();
        assert_eq!(db.multi_get(["put", "merged", "other"]), values);
    });
}

#[test]
fn write_skew_over_absent_keys_is_caught() {
    on_each_kind!(options(), |db| {
        // Each writes its own key only if the other's is absent.
        let (first, second) = (db.transaction(), db.transaction());
        assert_eq!(first.get_for_update("b", false), Ok(None));
        assert_eq!(second.get_for_update("a", false), Ok(None));
        let outcomes = [(first, "a"), (second, "b")]
            .map(|(txn, key)| txn.put(key, "").and_then(|()| txn.commit()));
        assert_eq!(outcomes.iter().filter(|outcome| outcome.is_ok()).count(), 1);
        assert_eq!(db.stats().gate.unwrap().reads.transaction.rejected, 2);
    });
}

#[test]
fn a_column_family_that_is_created_later_is_gated() {
    on_each_kind!(options(), |db| {
        db.create_cf("later", &options()).unwrap();
        {
            let (family, txn) = (db.cf_handle("later").unwrap(), db.transaction());
            (0..1000).for_each(|index| db.put_cf(&family, stored(index), "").unwrap());
            #[cfg(not(rocksdb_before_11))]
            db.flush_cf(&family).unwrap();
            assert_rejects(|| db.stats(), |key| txn.get_cf(&family, key).unwrap().is_some());
        }
        db.drop_cf("later").unwrap();
        assert_eq!(db.stats().total.tables, 0);
    });
}

/// Interleaves three transactions over a few keys, which start absent, and logs every outcome.
fn interleave<'db, D>(
    begin: impl Fn() -> Transaction<'db, D>,
) -> Vec<Result<Option<Vec<u8>>, ErrorKind>>
where
    D: 'db,
{
    let (mut rng, mut open) = (Rng::with_seed(1), [(); 3].map(|()| begin()));
    let step = |step: u32| {
        let (txn, key) = (&mut open[rng.usize(0..3)], stored(step / 10 + rng.u32(0..3)));
        let outcome = match rng.u8(0..10) {
            0..4 => txn.get_for_update(&key, rng.bool()),
            4 => txn.get(&key),
            5..7 => txn.put(&key, step.to_string()).map(|()| None),
            7 => txn.delete(&key).map(|()| None),
            _ => std::mem::replace(txn, begin()).commit().map(|()| None),
        };
        outcome.map_err(|error| error.kind())
    };
    (0..10_000).map(step).collect()
}

#[test]
fn interleaved_transactions_wait_and_conflict_exactly_as_on_stock() {
    let folders = [(); 4].map(|()| folder());
    let stock: TransactionDB = TransactionDB::open(&options(), &impatient(), &folders[0]).unwrap();
    let locking = TransactionDb::open(&options(), &impatient(), &folders[1], &bloom()).unwrap();
    let log = interleave(|| stock.transaction());
    assert!(log.contains(&Err(ErrorKind::TimedOut)) && log == interleave(|| locking.transaction()));

    let stock: OptimisticTransactionDB =
        OptimisticTransactionDB::open(&options(), &folders[2]).unwrap();
    let optimistic = OptimisticTransactionDb::open(&options(), &folders[3], &bloom()).unwrap();
    let log = interleave(|| stock.transaction());
    assert!(log.contains(&Err(ErrorKind::Busy)) && log == interleave(|| optimistic.transaction()));
    for stats in [locking.stats(), optimistic.stats()] {
        assert!(stats.gate.unwrap().reads.transaction.rejected > 1000, "{stats}");
    }
}
