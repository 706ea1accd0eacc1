//! The same random operations, under random configurations, must give the answers of plain RocksDB
//! that is run with the same options.

mod operations;
mod scans;
mod setup;

use std::fs;
use std::path::PathBuf;

use fastrand::Rng;
use rocksdb::{
    DB, DBCompactionStyle, IteratorMode, OptimisticTransactionDB, ReadOptions, TransactionDB,
    TransactionDBOptions,
};
use skipstone::{
    Backfill, ColumnFamilyDescriptor, Db, OptimisticTransactionDb, Stats, TransactionDb, Unusable,
    install,
};

use self::operations::{Driver, Subject};
use self::scans::Cursors;
use self::setup::{FAMILIES, Setup, random_bytes, random_setting};
use crate::fixture::*;
use crate::trial;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Engine {
    Gated,
    Shim,
    Stock,
    Pessimistic,
    Optimistic,
    GatedPessimistic,
    GatedOptimistic,
}

/// Proof that the answers which agreed came through the filters.
#[derive(Debug, Default)]
struct Tally {
    opens: u64,
    writes: u64,
    reads: u64,
    rejected_by_gate: u64,
    rejected_in_transactions: u64,
    seeks_rejected: u64,
    ranges_rejected: u64,
    ranges_skipped: u64,
    reads_skipped: u64,
    seeks_skipped: u64,
    sidecars_in_use: u64,
    tables_short_of_room: u64,
}

impl Tally {
    fn add(&mut self, stats: &Stats) {
        let gate = stats.gate.unwrap_or_default();
        assert_eq!(gate.mismatches, 0);
        self.rejected_by_gate += gate.rejected;
        self.rejected_in_transactions += gate.reads.transaction.rejected;
        self.seeks_rejected += gate.reads.prefix_seek.rejected;
        self.ranges_rejected += gate.reads.range_seek.rejected;
        self.ranges_skipped += stats.total.range_seeks_skipped;
        self.reads_skipped += stats.total.reads_skipped;
        self.seeks_skipped += stats.total.prefix_seeks_skipped;
        for table in stats.tables() {
            assert!(
                matches!(table.unusable, None | Some(Unusable::Missing | Unusable::NoRoom)),
                "{stats}"
            );
            self.sidecars_in_use += u64::from(table.from_sidecar);
            let shrunk = (1..table.counts.filter_bytes + table.counts.range_filter_bytes)
                .contains(&table.counts.memory_bytes);
            self.tables_short_of_room +=
                u64::from(shrunk || table.unusable == Some(Unusable::NoRoom));
        }
    }
}

/// One opening of a database.
struct Life<'a> {
    driver: Driver<'a>,
    path: PathBuf,
    steps: u32,
}

impl Life<'_> {
    fn backfill(&mut self) {
        let report = Backfill::new(&random_setting(&mut self.driver.rng)).run(&self.path).unwrap();
        assert!(report.failed.is_empty(), "{report:?}");
    }

    fn open_and_work(&mut self, engine: Engine, mut setup: Setup, tally: &mut Tally) {
        let mut installed = Vec::new();
        setup.stock = matches!(engine, Engine::Stock);
        if matches!(engine, Engine::Shim | Engine::Pessimistic | Engine::Optimistic) {
            for (_, options) in &mut setup.families {
                installed.push(install(options, &setup.config).unwrap());
            }
        }
        let mut count = || installed.iter().for_each(|filters| tally.add(&filters.stats()));
        let (options, path, families) = (setup.database_options(), &self.path, setup.descriptors());
        macro_rules! transact {
            ($db:expr) => {
                for _ in 0..self.steps / 2 {
                    let name = self.driver.rng.choice(FAMILIES).unwrap();
                    self.driver.transact($db.transaction(), name, $db.cf_handle(name).unwrap());
                }
            };
        }
        let ours = setup.families.clone().map(|(name, it)| ColumnFamilyDescriptor::new(name, it));
        let (locks, config) = (TransactionDBOptions::default(), &setup.config);
        match engine {
            Engine::GatedPessimistic => {
                let db = TransactionDb::open_cf_descriptors(options, &locks, path, ours, config)
                    .unwrap();
                transact!(db);
                tally.add(&db.stats());
            }
            Engine::GatedOptimistic => {
                let db = OptimisticTransactionDb::open_cf_descriptors(options, path, ours, config)
                    .unwrap();
                transact!(db);
                tally.add(&db.stats());
            }
            Engine::Gated => {
                let db = Db::open_cf_descriptors(options, path, ours, config).unwrap();
                self.work(&db, &setup, |enabled| db.set_gate_enabled(enabled));
                tally.add(&db.stats());
            }
            Engine::Shim | Engine::Stock => {
                let db = DB::open_cf_descriptors(options, path, families).unwrap();
                self.work(&db, &setup, |_| {});
                count();
            }
            Engine::Pessimistic => {
                let db: TransactionDB =
                    TransactionDB::open_cf_descriptors(options, &locks, path, families).unwrap();
                transact!(db);
                count();
            }
            Engine::Optimistic => {
                let db: OptimisticTransactionDB =
                    OptimisticTransactionDB::open_cf_descriptors(options, path, families).unwrap();
                transact!(db);
                count();
            }
        }
    }

    fn work(&mut self, subject: &impl Subject, setup: &Setup, set_gate: impl Fn(bool)) {
        let (db, oracle, now) = (subject.inner(), self.driver.oracle, ReadOptions::default());
        let snapshots = [db.snapshot(), oracle.snapshot()];
        let then = snapshots.each_ref().map(|snapshot| {
            let mut then = ReadOptions::default();
            then.set_snapshot(snapshot);
            then
        });
        let reshape_one_in = 100 << self.driver.rng.u32(0..4);
        let mut lasting = Cursors::random(&mut self.driver, db, setup, snapshots.each_ref());
        for _ in 0..self.steps {
            self.driver.write(db);
            if self.driver.rng.u32(0..reshape_one_in) == 0 {
                self.driver.reshape(db);
            }
            match self.driver.rng.u32(0..2000) {
                0 => self.backfill(),
                1..4 => setup.limit.set(random_bytes(&mut self.driver.rng)),
                4..8 => set_gate(self.driver.rng.u8(0..8) > 0),
                8..12 => {
                    lasting = Cursors::random(&mut self.driver, db, setup, snapshots.each_ref())
                }
                12..20 => lasting.refresh(),
                20..200 => lasting.scan(&mut self.driver),
                200..800 => {
                    Cursors::random(&mut self.driver, db, setup, snapshots.each_ref())
                        .scan(&mut self.driver);
                }
                800..1100 => self.driver.look_up(subject, then.each_ref()),
                _ => self.driver.look_up(subject, [&now; 2]),
            }
        }
        for name in FAMILIES {
            let [ours, theirs] = [db, oracle]
                .map(|db| db.full_iterator_cf(&db.cf_handle(name).unwrap(), IteratorMode::Start));
            assert!(ours.eq(theirs), "the contents of {name} differ");
        }
    }
}

fn live(seed: u64, style: DBCompactionStyle, tally: &mut Tally) {
    use Engine::*;
    let (folder, mut rng) = (folder(), Rng::with_seed(seed));
    let mut engines = vec![Gated, Gated, Gated, Gated, Shim, Shim, Stock];
    engines.extend([Pessimistic, Optimistic, GatedPessimistic, GatedOptimistic]);
    rng.shuffle(&mut engines);
    for engine in engines {
        // The same draw is made twice, so that the two share no block cache.
        let [theirs, ours] =
            [rng.u64(..); 2].map(|draw| Setup::random(&mut Rng::with_seed(draw), style));
        let (options, path) = (theirs.database_options(), folder.path().join("oracle"));
        let oracle = &DB::open_cf_descriptors(options, path, theirs.descriptors()).unwrap();
        let (scratch, range_deletes) = (folder.path(), seed % 2 == 1);
        let driver =
            Driver { rng: rng.fork(), oracle, scratch, range_deletes, writes: 0, reads: 0 };
        let steps = rng.u32(500..trial::length(1500, 10_000));
        let mut life = Life { driver, path: folder.path().join("subject"), steps };
        life.open_and_work(engine, ours, tally);
        match rng.u8(0..6) {
            0 => _ = fs::remove_dir_all(life.path.join("skipstone")),
            1..4 => life.backfill(),
            _ => {}
        }
        tally.opens += 1;
        tally.writes += life.driver.writes;
        tally.reads += life.driver.reads;
    }
}

fn agrees(style: DBCompactionStyle) {
    let (mut tally, mut seed) = (Tally::default(), trial::seed() + (style as u64) * 1_000_000);
    while tally.writes + tally.reads < trial::length(300_000, 50_000_000) {
        println!("{style:?}, seed {seed}");
        live(seed, style, &mut tally);
        seed += 1;
    }
    println!("{style:?}: {tally:?}");
    assert!(
        tally.rejected_by_gate > 2000 && tally.reads_skipped > 20_000 && tally.seeks_skipped > 0
    );
    assert!(tally.rejected_in_transactions > 100 && tally.seeks_rejected > 10);
    assert!(tally.ranges_rejected > 10 && tally.ranges_skipped > 100);
    assert!(tally.sidecars_in_use > 0 && tally.tables_short_of_room > 0);
}

#[test]
fn levelled_compaction_agrees_with_plain_rocksdb() {
    agrees(DBCompactionStyle::Level);
}

#[test]
fn universal_compaction_agrees_with_plain_rocksdb() {
    agrees(DBCompactionStyle::Universal);
}
