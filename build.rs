//! Tells the tool and the tests which RocksDB, and which crate for it, the adapter was built with.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    println!("cargo:rustc-check-cfg=cfg(rocksdb_borrows_batches, rocksdb_shared)");
    let from_adapter =
        |name: &str| std::env::var(format!("DEP_SKIPSTONE_ADAPTER_{name}")).unwrap_or_default();
    for name in ["ROCKSDB_VERSION", "ROCKSDB_SOURCE", "GENERATED"] {
        println!("cargo:rustc-env=SKIPSTONE_BUILT_{name}={}", from_adapter(name));
    }
    // The older versions lack some calls and formats.
    let version = from_adapter("ROCKSDB_VERSION");
    let version = Vec::from_iter(version.split('.').map_while(|part| part.parse::<u32>().ok()));
    for (name, first) in [
        ("10", [10, 0]),
        ("10_4", [10, 4]),
        ("11", [11, 0]),
        ("11_8", [11, 8]),
        ("11_12", [11, 12]),
    ] {
        println!("cargo:rustc-check-cfg=cfg(rocksdb_before_{name})");
        if !version.is_empty() && version[..] < first[..] {
            println!("cargo:rustc-cfg=rocksdb_before_{name}");
        }
    }
    // From 0.45, which has RocksDB 10.9, rust-rocksdb borrows a write batch. Every other binding takes it.
    if from_adapter("FORK") == "true" && version[..] >= [10, 9][..] {
        println!("cargo:rustc-cfg=rocksdb_borrows_batches");
    }
    // The -sys crates choose a shared library by these variables. Some tests need one.
    let is_set = |name: &str| {
        println!("cargo:rerun-if-env-changed={name}");
        std::env::var_os(name).is_some()
    };
    if is_set("ROCKSDB_LIB_DIR") && !is_set("ROCKSDB_STATIC") && !is_set("ROCKSDB_COMPILE") {
        println!("cargo:rustc-cfg=rocksdb_shared");
    }
}
