//! The calls that only C++ can make on a `Db`. `cpp_calls.cc` makes them.

use std::ffi::{CString, c_char, c_int, c_void};
use std::process::Command;

use rocksdb::AsRawPtr;
use skipstone::{Db, GateReads, ReadCounts};

use crate::fixture::*;

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> Option<Call>;
}

/// Says whether the key was found, given the C API's database.
type Call = unsafe extern "C" fn(*mut c_void, *const c_char) -> bool;

#[test]
fn reads_and_column_families_from_cpp_are_gated() {
    if !std::fs::read_to_string("/proc/self/maps").unwrap().contains("librocksdb.so") {
        return eprintln!("left out: RocksDB is linked statically");
    }
    let (folder, scratch) = (folder(), folder());
    let library = scratch.path().join("calls.so");
    let mut compile = Command::new("c++");
    compile.args([
        "-std=c++20",
        "-shared",
        "-fPIC",
        "-fno-rtti",
        "-DNDEBUG",
        "-Wall",
        "-Wextra",
        "-Werror",
    ]);
    compile.args(["-isystem", env!("SKIPSTONE_ROCKSDB_HEADERS")]);
    compile.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rocks/cpp_calls.cc"));
    assert!(compile.arg("-o").arg(&library).status().unwrap().success());

    let db = Db::open(&with_prefixes(options(), 11), &folder, &bloom()).unwrap();
    flush_keys(&db, 0..500);
    (500..1000).for_each(|index| db.put(stored(index), "value").unwrap());
    let call = |name: &str, key: &str| {
        let [library, name, key] =
            [library.to_str().unwrap(), name, key].map(|it| CString::new(it).unwrap());
        // SAFETY: each function in the library has this type, and the database is open.
        unsafe {
            dlsym(dlopen(library.as_ptr(), 1), name.as_ptr()).unwrap()(
                db.as_raw_ptr().cast(),
                key.as_ptr(),
            )
        }
    };
    type Kind = fn(GateReads) -> ReadCounts;
    let calls: [(&str, Kind); 7] = [
        ("entity", |reads| reads.entity),
        ("entities", |reads| reads.entity),
        ("entities_by_family", |reads| reads.entity),
        ("merge_operands", |reads| reads.merge_operands),
        ("strings", |reads| reads.multi_get),
        ("indexed_batch", |reads| reads.transaction),
        ("auto_prefix", |reads| reads.prefix_seek),
    ];
    for (name, kind) in calls {
        let before = kind(gate_stats(&db).reads).rejected;
        check_keys(1000, |key| call(name, key));
        assert!(kind(gate_stats(&db).reads).rejected - before > 900, "{name}: {}", db.stats());
    }

    let before = gate_stats(&db).rejected;
    assert!(call("new_families", "key") && gate_stats(&db).rejected == before + 3);
    assert!(call("exception_reaches_the_caller", "key"));

    // Such a batch becomes a memtable that has no filter.
    assert!(call("ingest_batch", &stored(1000)) && gated(&db)(&stored(1000)));
    db.flush().unwrap();
    assert_gated(&db, 1001, gated(&db));
}
