//! Compiles the C++ adapter against the headers inside `librocksdb-sys`, or those of the RocksDB source
//! that `SKIPSTONE_ROCKSDB_SOURCE` names.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    println!("cargo:rustc-check-cfg=cfg(rocksdb_10, rocksdb_fork, neon)");
    let target = |what| std::env::var(format!("CARGO_CFG_TARGET_{what}")).unwrap_or_default();
    if target("ARCH") == "aarch64"
        && target("ENDIAN") == "little"
        && target("FEATURE").contains("neon")
    {
        println!("cargo:rustc-cfg=neon");
    }
    #[cfg(feature = "_adapter")]
    if let Err(error) = compile_adapter() {
        println!("cargo::error={error}");
    }
}

/// `docs/architecture.md` says how a version is checked.
#[cfg(feature = "_adapter")]
const CHECKED: [&str; 3] = ["10.4.2", "11.8.1", "11.12.0"];

#[cfg(feature = "_adapter")]
fn check_version(rocksdb: &std::path::Path) -> Result<(), String> {
    let header = rocksdb.join("include/rocksdb/version.h");
    let text = std::fs::read_to_string(&header)
        .map_err(|cause| format!("cannot read {}: {cause}", header.display()))?;
    let part = |name| {
        let define = format!("#define ROCKSDB_{name} ");
        text.lines().find_map(|line| line.strip_prefix(&define)).unwrap_or("?").trim()
    };
    let version = ["MAJOR", "MINOR", "PATCH"].map(part).join(".");
    // For the tests. The crate that has this version lacks some calls.
    println!("cargo:rustc-env=SKIPSTONE_ROCKSDB_VERSION={version}");
    if version.starts_with("10.") {
        println!("cargo:rustc-cfg=rocksdb_10");
    }
    if !CHECKED.contains(&version.as_str()) {
        return Err(format!(
            "Skipstone uses RocksDB's internals, and has not been checked against {version}, which is \
             in {}. The checked versions are {}",
            rocksdb.display(),
            CHECKED.join(", ")
        ));
    }
    // Only a build with folly tells where its logging library is.
    match std::env::var_os("DEP_ROCKSDB_FOLLY_GLOG_LIBDIR") {
        Some(_) => Err("Skipstone does not work with rust-rocksdb's coroutines feature".to_owned()),
        None => Ok(()),
    }
}

#[cfg(feature = "_adapter")]
fn compile_adapter() -> Result<(), Box<dyn std::error::Error>> {
    use std::path::{Path, PathBuf};
    use std::{env, fs};

    let mut folders = vec!["src/rocks/sys"];
    if cfg!(feature = "_c") {
        folders.push("src/rocks/c");
        println!("cargo:rerun-if-changed=c/plugin/skipstone.h");
    }
    folders.iter().for_each(|folder| println!("cargo:rerun-if-changed={folder}"));
    let out = PathBuf::from(env::var("OUT_DIR")?);
    generate_header(&out.join("generated.h"))?;
    println!("cargo:rerun-if-env-changed=SKIPSTONE_DENY_WARNINGS");

    // Nearly all of the compile time goes to RocksDB's headers, so read them once for all files.
    let mut includes = Vec::new();
    for folder in &folders {
        for entry in fs::read_dir(folder)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            if name.ends_with(".cc") {
                includes.push(format!("#include \"{name}\"\n"));
            }
        }
    }
    includes.sort();
    let unit = out.join("adapter.cc");
    fs::write(&unit, includes.concat())?;

    println!("cargo:rerun-if-env-changed=SKIPSTONE_ROCKSDB_SOURCE");
    let rocksdb = match env::var_os("SKIPSTONE_ROCKSDB_SOURCE") {
        Some(source) => PathBuf::from(source),
        None => Path::new(&env::var("DEP_ROCKSDB_CARGO_MANIFEST_DIR")?).join("rocksdb"),
    };
    check_version(&rocksdb)?;
    // For the tool and the tests. That crate borrows a batch, where `rocksdb` takes it.
    if env::var("DEP_ROCKSDB_CARGO_MANIFEST_DIR").is_ok_and(|it| it.contains("rust-librocksdb-sys"))
    {
        println!("cargo:rustc-cfg=rocksdb_fork");
    }
    // For the tests that compile C++ of their own.
    println!("cargo:rustc-env=SKIPSTONE_ROCKSDB_TREE={}", rocksdb.display());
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
    // c/build could not hide such symbols.
    if cfg!(feature = "_c") {
        build.flag_if_supported("-fno-gnu-unique");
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
        // A function for Rust that Rust does not declare would escape the check.
        .flag("-Werror=missing-declarations")
        .warnings_into_errors(env::var_os("SKIPSTONE_DENY_WARNINGS").is_some())
        .includes(folders)
        .include("c/plugin")
        .include(out)
        .file(unit)
        .compile("skipstone_adapter");
    Ok(())
}

/// Declares for C++ what Rust declares, so that the compiler checks the adapter against it.
#[cfg(feature = "_adapter")]
fn generate_header(header: &std::path::Path) -> Result<(), Box<dyn std::error::Error>> {
    const HOOKS: &str = "src/rocks/hooks";
    println!("cargo:rerun-if-changed={HOOKS}");
    let mut config = cbindgen::Config::default();
    (config.no_includes, config.usize_is_size_t, config.documentation) = (true, true, false);
    config.export.exclude = vec!["Box".to_owned(), "Option".to_owned(), "atexit".to_owned()];
    let mut text = Vec::new();
    let mut builder = cbindgen::Builder::new();
    if cfg!(feature = "_c") {
        builder = builder.with_src("src/rocks/c/mod.rs");
    }
    builder
        .with_config(config)
        .with_src("src/rocks/sys/mod.rs")
        .with_src("src/rocks/sys/peer.rs")
        .with_src(format!("{HOOKS}/mod.rs"))
        .generate()?
        .write(&mut text);
    let text = String::from_utf8(text)?;
    // GCC does not widen such an argument to 32 bits, and Rust takes it to be widened.
    if text.lines().any(|line| line.starts_with("enum class") && line.contains(':')) {
        return Err("an enum that crosses to C++ must be repr(C)".into());
    }
    // cbindgen can mark only the functions that Rust defines.
    Ok(std::fs::write(header, text.replace(");\n", ") noexcept;\n"))?)
}
