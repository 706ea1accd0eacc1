//! The calls that only C++ can make on a `Db`. `cpp_calls.cc` makes them.

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::Path;
use std::process::Command;
use std::ptr::{null, null_mut};

use rocksdb::AsColumnFamilyRef;
use skipstone::{Db, GateReads, ReadCounts};

use crate::fixture::*;

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> Option<Call>;
}

/// Says whether the key was found, given a pointer to the database's pointer.
type Call = unsafe extern "C" fn(*mut c_void, *const c_char) -> bool;

/// Builds a shared library from one file of this tree. It uses the RocksDB that this process has loaded.
fn compile(source: &str, flags: &[&str], library: &Path) {
    let loaded = std::fs::read_to_string("/proc/self/maps").unwrap();
    assert!(loaded.contains("librocksdb.so"), "RocksDB is linked statically");
    let (root, rocksdb) = (env!("CARGO_MANIFEST_DIR"), env!("SKIPSTONE_BUILT_ROCKSDB_SOURCE"));
    let mut compile = Command::new("c++");
    compile.args("-std=c++20 -shared -fPIC -fno-rtti -DNDEBUG -Wall -Wextra -Werror".split(' '));
    compile.args(["-isystem", rocksdb, "-isystem", &format!("{rocksdb}/include")]).args(flags);
    assert!(
        compile.arg(format!("{root}/{source}")).arg("-o").arg(library).status().unwrap().success()
    );
}

fn function(library: &Path, name: &str) -> Call {
    let [library, name] = [library.to_str().unwrap(), name].map(|it| CString::new(it).unwrap());
    // SAFETY: both are C strings, and each function in the library has this type.
    unsafe { dlsym(dlopen(library.as_ptr(), 1), name.as_ptr()).unwrap() }
}

/// With assertions, RocksDB's classes have more members.
#[test]
#[cfg_attr(not(rocksdb_shared), ignore = "it needs RocksDB as a shared library")]
fn the_layout_check_refuses_a_library_of_the_same_version_and_other_flags() {
    let scratch = folder();
    for (flag, refused) in [("-DAS_BUILT", false), ("-UNDEBUG", true)] {
        let library = scratch.path().join(format!("layout{flag}.so"));
        let flags = [
            flag,
            "-fvisibility-inlines-hidden",
            "-I",
            env!("SKIPSTONE_BUILT_GENERATED"),
            "-I",
            concat!(env!("CARGO_MANIFEST_DIR"), "/crates/adapter"),
        ];
        compile("tests/rocks/cpp_layout.cc", &flags, &library);
        // SAFETY: it reads neither argument.
        assert_eq!(unsafe { function(&library, "refused")(null_mut(), null()) }, refused, "{flag}");
    }
}

#[test]
#[cfg_attr(not(rocksdb_shared), ignore = "it needs RocksDB as a shared library")]
fn reads_and_column_families_from_cpp_are_gated() {
    let (folder, scratch) = (folder(), folder());
    let library = scratch.path().join("calls.so");
    compile("tests/rocks/cpp_calls.cc", &[], &library);

    let db = Db::open(&with_prefixes(options(), 11), &folder, &bloom()).unwrap();
    flush_keys(&db, 0..500);
    (500..1000).for_each(|index| db.put(stored(index), "value").unwrap());
    let family = db.cf_handle("default").unwrap();
    // SAFETY: the C API's handle starts with RocksDB's, whose third word points to the database.
    let database = unsafe { family.inner().cast::<*mut usize>().read().add(2) };
    // SAFETY: the database is open, and the key is a C string.
    let call = |name: &str, key: &str| unsafe {
        function(&library, name)(database.cast(), CString::new(key).unwrap().as_ptr())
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

    assert!(call("later_range_deletion_is_reported", &absent(3)));
    let before = gate_stats(&db).rejected;
    assert!(call("new_families", "key") && gate_stats(&db).rejected == before + 3);
    assert!(call("exception_reaches_the_caller", "key"));

    // Such a batch becomes a memtable that has no filter.
    if !cfg!(rocksdb_before_10_4) {
        assert!(call("ingest_batch", &stored(1000)) && gated(&db)(&stored(1000)));
        db.flush().unwrap();
        assert_gated(&db, 1001, gated(&db));
    }
}
