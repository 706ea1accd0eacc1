//! A forked child has the database's memory, and none of its threads.

use std::ffi::c_int;

use rocksdb::DB;
use skipstone::{Db, MemoryLimit, install};

use crate::fixture::*;
use crate::trial;

unsafe extern "C" {
    fn fork() -> c_int;
    fn waitpid(child: c_int, status: &mut c_int, options: c_int) -> c_int;
    safe fn alarm(seconds: u32) -> u32;
    safe fn _exit(code: c_int) -> !;
}

/// Runs `work` on `value` in a child, and gives `value` back in the parent.
fn in_child<T>(value: T, work: impl FnOnce(T)) -> T {
    // SAFETY: the test has this process to itself, and the child never returns.
    let (child, mut status) = (unsafe { fork() }, 0);
    if child == 0 {
        alarm(60);
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| work(value)));
        _exit(outcome.is_err().into());
    }
    // SAFETY: the place outlives the call.
    assert_eq!((unsafe { waitpid(child, &mut status, 0) }, status), (child, 0));
    value
}

#[test]
fn a_child_can_read_and_drop_a_database_and_harms_nothing() {
    if trial::job().is_none() {
        return drop(trial::output_of_child(&[], "alone"));
    }
    let (folder, mut installed) = (folder(), options());
    let config = bloom().backfill(1 << 20).memory_limit(&MemoryLimit::new(1 << 20));
    let db = Db::open(&options(), &folder, &config).unwrap();
    flush_keys(&db, 0..1000);
    db.wait_for_compact(&Default::default()).unwrap();
    let db = in_child(db, |db| assert_gated(&db, 1000, gated(&db)));
    flush_keys(&db, 1000..2000);
    assert_gated(&db, 2000, gated(&db));
    drop(db);

    install(&mut installed, &config).unwrap();
    let db = DB::open_for_read_only(&installed, &folder, false).unwrap();
    let db = in_child(db, |db| {
        drop(db);
        // A database of the child's own gets threads of its own.
        let _own = Db::open_for_read_only(&options(), &folder, false, &bloom()).unwrap();
        eventually(|| our_threads() == 2);
    });
    assert_filtered(2000, plain(&db));
}

#[test]
fn a_child_can_open_and_close_a_database_with_options_that_its_parent_installed() {
    if trial::job().is_none() {
        return drop(trial::output_of_child(&[], "alone"));
    }
    let (folder, mut installed, limit) = (folder(), options(), MemoryLimit::new(1 << 20));
    flush_keys(&DB::open(&options(), &folder).unwrap(), 0..1000);
    let filters = install(&mut installed, &bloom().memory_limit(&limit)).unwrap();
    flush_keys(&DB::open(&installed, &folder).unwrap(), 1000..2000);
    in_child((), |()| {
        let db = DB::open_for_read_only(&installed, &folder, false).unwrap();
        assert!(limit.used() > 0);
        eventually(|| our_threads() == 1);
        drop(db);
        assert_eq!((limit.used(), filters.stats().total.tables), (0, 0));
    });
}
