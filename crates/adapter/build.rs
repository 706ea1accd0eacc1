//! Compiles the C++ against the headers inside `librocksdb-sys`, or against those of the RocksDB source that
//! `SKIPSTONE_ROCKSDB_SOURCE` names.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

const VERSIONS: &str = include_str!("src/versions/versions.txt");

fn main() {
    println!("cargo:rerun-if-changed=src");
    println!("cargo:rerun-if-env-changed=DOCS_RS");
    println!("cargo:rerun-if-env-changed=SKIPSTONE_DENY_WARNINGS");
    println!("cargo:rerun-if-env-changed=SKIPSTONE_ROCKSDB_SOURCE");
    if let Err(error) = build() {
        println!("cargo::error={error}");
    }
}

fn build() -> Result<(), Box<dyn Error>> {
    let sys_crate = env::var("DEP_ROCKSDB_CARGO_MANIFEST_DIR").ok();
    let rocksdb = (env::var_os("SKIPSTONE_ROCKSDB_SOURCE").map(PathBuf::from))
        .or_else(|| Some(Path::new(sys_crate.as_ref()?).join("rocksdb")))
        .ok_or(
            "turn on the feature `rocksdb`, or name RocksDB's source in SKIPSTONE_ROCKSDB_SOURCE",
        )?;
    let version = check_version(&rocksdb)?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let files = source_files()?;
    generate_header(&files, &out)?;
    // Documentation links nothing.
    if env::var_os("DOCS_RS").is_none() {
        compile(&files, &rocksdb, &out)?;
    }
    println!("cargo:rustc-env=SKIPSTONE_BUILT_ROCKSDB_VERSION={version}");
    // For the build script of the `skipstone` crate.
    println!("cargo:rocksdb_version={version}");
    println!("cargo:rocksdb_source={}", rocksdb.display());
    println!("cargo:generated={}", out.display());
    println!("cargo:fork={}", sys_crate.is_some_and(|it| it.contains("rust-librocksdb-sys")));
    Ok(())
}

fn check_version(rocksdb: &Path) -> Result<String, String> {
    let header = rocksdb.join("include/rocksdb/version.h");
    let text = fs::read_to_string(&header)
        .map_err(|cause| format!("cannot read {}: {cause}", header.display()))?;
    let part = |name| {
        let define = format!("#define ROCKSDB_{name} ");
        text.lines().find_map(|line| line.strip_prefix(&define)).unwrap_or("?").trim()
    };
    let version = ["MAJOR", "MINOR", "PATCH"].map(part).join(".");
    let rows = VERSIONS.lines().filter(|line| !line.starts_with('#'));
    let accepted = Vec::from_iter(rows.filter_map(|row| row.split_whitespace().next()));
    println!("cargo:rustc-env=SKIPSTONE_ACCEPTED_VERSIONS={}", accepted.join(", "));
    if !accepted.contains(&version.as_str()) {
        return Err(format!(
            "Skipstone uses RocksDB's internals, and has not been checked against {version}, which is \
             in {}. The checked versions are {}. \"./dev c-library PREFIX --rocksdb VERSION\" builds \
             for one, and docs/rust.md names the Rust crates that bring them",
            rocksdb.display(),
            accepted.join(", ")
        ));
    }
    // Only a build with folly tells where its logging library is.
    match env::var_os("DEP_ROCKSDB_FOLLY_GLOG_LIBDIR") {
        Some(_) => Err("Skipstone does not work with rust-rocksdb's coroutines feature".to_owned()),
        None => Ok(version),
    }
}

/// The files of the folders that the features call for.
fn source_files() -> std::io::Result<Vec<PathBuf>> {
    let mut folders = vec!["ffi", "versions", "options", "table", "db", "offline"];
    folders.extend(cfg!(feature = "rocksdb").then_some("binding"));
    folders.extend(cfg!(feature = "c-api").then_some("c_api"));
    let mut files = Vec::new();
    for folder in folders {
        for entry in fs::read_dir(Path::new("src").join(folder))? {
            files.push(entry?.path());
        }
    }
    files.sort();
    Ok(files)
}

fn with_extension<'a>(
    files: &'a [PathBuf],
    extension: &'a str,
) -> impl Iterator<Item = &'a PathBuf> {
    files.iter().filter(move |file| file.extension().is_some_and(|it| it == extension))
}

/// Declares for C++ what Rust declares, so that the compiler checks each side against the other.
fn generate_header(files: &[PathBuf], out: &Path) -> Result<(), Box<dyn Error>> {
    let shared_types = env::var("DEP_SKIPSTONE_ENGINE_SHARED_TYPES")?;
    println!("cargo:rerun-if-changed={shared_types}");
    let mut config = cbindgen::Config::default();
    (config.no_includes, config.usize_is_size_t, config.documentation) = (true, true, false);
    config.export.exclude = ["Box", "Option", "Owned"].map(str::to_owned).into();
    let mut builder = cbindgen::Builder::new().with_config(config).with_src(shared_types);
    // cbindgen skips a declaration that is marked `safe`, so it reads copies without that word.
    for file in with_extension(files, "rs") {
        let copy = out.join(file);
        fs::create_dir_all(copy.with_file_name(""))?;
        fs::write(&copy, fs::read_to_string(file)?.replace(" safe fn ", " fn "))?;
        if copy.ends_with("mod.rs") {
            builder = builder.with_src(copy);
        }
    }
    let mut text = Vec::new();
    builder.generate()?.write(&mut text);
    let text = String::from_utf8(text)?;
    // GCC does not widen such an argument to 32 bits, and Rust takes it to be widened.
    if text.lines().any(|line| line.starts_with("enum class") && line.contains(':')) {
        return Err("an enum that crosses to C++ must be repr(C)".into());
    }
    // cbindgen can mark only the functions that Rust defines.
    Ok(fs::write(out.join("generated.h"), text.replace(");\n", ") noexcept;\n"))?)
}

fn compile(files: &[PathBuf], rocksdb: &Path, out: &Path) -> Result<(), Box<dyn Error>> {
    // Nearly all of the compile time goes to RocksDB's headers, so one unit includes every file.
    let includes =
        with_extension(files, "cc").map(|file| format!("#include \"{}\"\n", file.display()));
    let unit = out.join("adapter.cc");
    fs::write(&unit, String::from_iter(includes))?;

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
    // c/build could not hide symbols of that kind.
    if cfg!(feature = "c-api") {
        build.flag_if_supported("-fno-gnu-unique");
    }
    // As system headers, RocksDB's own raise no warnings.
    for folder in [&rocksdb.join("include"), rocksdb] {
        build.flag("-isystem").flag(folder);
    }
    build
        .cpp(true)
        .std("c++20")
        .flag("-Wshadow")
        // A function for Rust that Rust does not declare would escape the check.
        .flag("-Werror=missing-declarations")
        .warnings_into_errors(env::var_os("SKIPSTONE_DENY_WARNINGS").is_some())
        .include(".")
        .include(out)
        .file(unit)
        .compile("skipstone_adapter");
    Ok(())
}
