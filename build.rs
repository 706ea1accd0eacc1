//! Compiles the C++ adapter against the headers inside `librocksdb-sys`.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    #[cfg(feature = "rocksdb")]
    compile_adapter().expect("cannot prepare the C++ adapter's sources");
}

#[cfg(feature = "rocksdb")]
fn compile_adapter() -> Result<(), Box<dyn std::error::Error>> {
    use std::path::{Path, PathBuf};
    use std::{env, fs};

    const ADAPTER: &str = "src/rocks/sys";
    println!("cargo:rerun-if-changed={ADAPTER}");
    println!("cargo:rerun-if-env-changed=SKIPSTONE_DENY_WARNINGS");

    // Nearly all of the compile time goes to RocksDB's headers, so read them once for all files.
    let mut includes = Vec::new();
    for entry in fs::read_dir(ADAPTER)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if name.ends_with(".cc") {
            includes.push(format!("#include \"{name}\"\n"));
        }
    }
    includes.sort();
    let unit = PathBuf::from(env::var("OUT_DIR")?).join("adapter.cc");
    fs::write(&unit, includes.concat())?;

    let rocksdb = Path::new(&env::var("DEP_ROCKSDB_CARGO_MANIFEST_DIR")?).join("rocksdb");
    let os = match env::var("CARGO_CFG_TARGET_OS")?.as_str() {
        "linux" => "OS_LINUX",
        "macos" => "OS_MACOSX",
        "freebsd" => "OS_FREEBSD",
        other => return Err(format!("the RocksDB adapter does not support {other}").into()),
    };
    let mut build = cc::Build::new();
    // These must match how RocksDB was built, since they change the layout of its classes.
    for define in ["NDEBUG", "ROCKSDB_PLATFORM_POSIX", "ROCKSDB_LIB_IO_POSIX", os] {
        build.define(define, None);
    }
    // As system headers, RocksDB's own raise no warnings.
    for folder in [rocksdb.join("include"), rocksdb] {
        build.flag("-isystem").flag(folder);
    }
    build
        .cpp(true)
        .std("c++20")
        .flag("-fno-rtti")
        .flag("-Wshadow")
        .warnings_into_errors(env::var_os("SKIPSTONE_DENY_WARNINGS").is_some())
        .include(ADAPTER)
        .file(unit)
        .compile("skipstone_adapter");
    Ok(())
}
