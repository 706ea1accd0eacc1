//! A `tracing` subscriber is the user's code, and Skipstone calls it from inside RocksDB.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use rocksdb::Options;
use skipstone::{Db, install};

use crate::fixture::*;
use crate::trial;

/// The subscriber is the whole process's.
fn subscribe(on_event: impl Fn() + Send + Sync + 'static) {
    let writer = move || {
        on_event();
        std::io::sink()
    };
    tracing_subscriber::fmt().with_writer(writer).init();
}

#[test]
fn a_subscriber_may_call_back_into_the_database() {
    if trial::job().is_none() {
        return drop(trial::output_of_child(&["timeout", "60"], "alone"));
    }
    let (folder, outside) = (folder(), folder());
    let mut writing: Options = options();
    install(&mut writing, &bloom()).unwrap();
    let files = Vec::from_iter((0..40).map(|table| outside.path().join(format!("{table:02}.sst"))));
    for (table, file) in (0..40u32).zip(&files).rev() {
        write_table(&writing, file, table * 50..table * 50 + 50);
        damage_first_filter(outside.path());
    }
    let (shared, (events, logged)) = (Arc::new(OnceLock::<Db>::new()), mpsc::channel());
    subscribe({
        let shared = shared.clone();
        move || events.send(shared.get().map(|db| db.stats().total.tables)).unwrap()
    });

    let mut options = uncompacted(options());
    options.set_max_open_files(20);
    let db = shared.get_or_init(|| Db::open(&options, &folder, &bloom()).unwrap());
    db.ingest_external_file(files).unwrap();
    eventually(|| db.stats().total.unusable_tables == 40);
    assert!((0..40).all(|_| logged.recv_timeout(Duration::from_secs(60)).unwrap().is_some()));
}

#[test]
fn a_panic_inside_a_hook_stops_at_the_boundary_and_loses_no_key() {
    if trial::job().is_none() {
        return drop(trial::output_of_child(&[], "alone"));
    }
    static PANICS: AtomicU32 = AtomicU32::new(0);
    let folder = folder();
    flush_tables(&Db::open(&options(), &folder, &bloom()).unwrap(), 2, 1000);
    damage_first_filter(folder.path());
    subscribe(|| panic!("panic {}", PANICS.fetch_add(1, Ordering::Relaxed)));

    let mut options = options();
    let filters = install(&mut options, &bloom()).unwrap();
    let db = rocksdb::DB::open(&options, &folder).unwrap();
    check_keys(2000, plain(&db));
    let stats = filters.stats();
    assert!(PANICS.load(Ordering::Relaxed) > 0 && stats.total.reads_skipped > 900);
    assert_eq!(stats.total.tables, 1, "the other table is read with no filter");
}
