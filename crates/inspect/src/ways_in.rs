//! How a program that wrote a given database can adopt Skipstone, if it can.

use std::path::Path;

use serde::Serialize;
use skipstone_adapter::versions::accepted_versions;

/// What to paste. A way that cannot work for the database's RocksDB is `None`.
#[derive(Default, Serialize)]
pub struct Lines {
    pub rust: Option<String>,
    pub c: Option<String>,
    pub preload: Option<String>,
    /// The command that builds the library for the last two.
    pub build: Option<String>,
    /// What the lines need, or why there are none.
    pub note: String,
}

impl Lines {
    /// `version` is that of the RocksDB which last wrote to the database in `folder`, if its files say.
    pub fn of(setting: &str, folder: &Path, version: Option<&str>) -> Self {
        let all = Vec::from_iter(accepted_versions().map(|it| it.version)).join(", ");
        let none = |note| Self { note, ..Self::default() };
        let Some(version) = version else {
            return none(format!(
                "No OPTIONS file says which RocksDB wrote this database. Skipstone runs in {all}."
            ));
        };
        if folder.join("rocksdict-config.json").exists() {
            return none("This database is rocksdict's, whose RocksDB is linked statically, so Skipstone cannot run in it.".to_owned());
        }
        let Some(accepted) = accepted_versions().find(|it| it.version == version) else {
            return none(format!(
                "RocksDB {version} wrote this database, and Skipstone runs only in {all}. Upgrade first."
            ));
        };
        let crates = accepted.crates.join(" or ").replace('@', " ");
        let for_rust =
            if crates.is_empty() { String::new() } else { format!("Rust needs {crates}. ") };
        Self {
            rust: (!crates.is_empty())
                .then(|| format!("skipstone::Db::open(&options, path, &{setting:?}.parse()?)?")),
            c: Some(format!("skipstone_open({setting:?}, options, path, &error)")),
            preload: Some(format!(
                "LD_PRELOAD=PREFIX/lib/libskipstone_preload.so SKIPSTONE={setting} PROGRAM"
            )),
            build: Some(format!("./dev c-library PREFIX --rocksdb {version}")),
            note: format!(
                "{for_rust}Preloading needs a RocksDB that is linked dynamically. For Java, build with --rocksdbjni."
            ),
        }
    }
}
