//! The versions of RocksDB that the adapter supports, and the check that the linked library is the one
//! that it was compiled for.

use std::sync::LazyLock;

use skipstone_core::Error;

use crate::ffi::Text;

unsafe extern "C" {
    safe fn sk_library_version(version: &mut Text);
    /// Leaves nothing if the library's classes are laid out as the headers say. The library must have the
    /// headers' version.
    fn sk_layout_problem(problem: &mut Text);
}

/// A version of RocksDB that Skipstone can be built for.
pub struct AcceptedVersion {
    pub version: &'static str,
    /// The Rust crates that bring it, such as `rocksdb@0.25.0`.
    pub crates: Vec<&'static str>,
}

/// The oldest comes first.
pub fn accepted_versions() -> impl Iterator<Item = AcceptedVersion> {
    include_str!("versions.txt").lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let mut columns = line.split_whitespace();
        let (version, crates) = (columns.next()?, columns.next_back()?);
        Some(AcceptedVersion {
            version,
            crates: crates.split(',').filter(|it| *it != "-").collect(),
        })
    })
}

/// The version of the RocksDB that is linked.
pub fn library_version() -> String {
    Text::from(|version| sk_library_version(version)).bytes().text()
}

/// Must pass before the adapter touches any of RocksDB's objects. A library of another version or build has
/// other classes, and the adapter would misread them.
pub fn check_library() -> Result<(), Error> {
    static LAYOUT_PROBLEM: LazyLock<String> = LazyLock::new(|| {
        // SAFETY: this is reached only after the versions have been found equal.
        Text::from(|problem| unsafe { sk_layout_problem(problem) }).bytes().text()
    });
    let (expected, found) = (env!("SKIPSTONE_BUILT_ROCKSDB_VERSION"), library_version());
    if expected != found {
        Err(Error::RocksDbVersion { expected: expected.to_owned(), found })
    } else if !LAYOUT_PROBLEM.is_empty() {
        Err(Error::RocksDbLayout { flaw: LAYOUT_PROBLEM.clone() })
    } else {
        Ok(())
    }
}
