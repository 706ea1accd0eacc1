//! Compiles the C++ against the headers inside `librocksdb-sys`.

fn main() {
    println!("cargo:rerun-if-changed=peer.cc");
    println!("cargo:rerun-if-changed=programs.cc");
    let rocksdb = std::env::var("DEP_ROCKSDB_CARGO_MANIFEST_DIR").expect("librocksdb-sys sets it")
        + "/rocksdb";
    let mut build = cc::Build::new();
    build.cpp(true).std("c++20").define("NDEBUG", None).define("ROCKSDB_PLATFORM_POSIX", None);
    build.files(["peer.cc", "programs.cc"]);
    build
        .flags(["-isystem", &rocksdb, "-isystem", &format!("{rocksdb}/include")])
        .compile("skipstone_bench_peer");
}
