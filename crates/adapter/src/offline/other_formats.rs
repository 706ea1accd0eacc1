//! Recognising tables and databases that are sound, but of a format that Skipstone does not read.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use skipstone_core::format::file::read_tail;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum OtherFormat {
    Plain,
    Cuckoo,
    /// RocksDB's `format_version` 0 is the same.
    LevelDb,
    Pebble,
    /// A block-based table of a `format_version` that the linked RocksDB does not read.
    Version(u32),
}

impl OtherFormat {
    /// The format of a table that could not be opened for the reason `cause`, by the magic number that ends
    /// it. `None` if it is damaged or missing.
    pub fn of(table: &Path, cause: &str) -> Option<Self> {
        let (tail, _) = read_tail::<12>(&File::open(table).ok()?).ok()??;
        let (version, magic) = (tail.first_chunk()?, tail.last_chunk()?);
        match (u64::from_le_bytes(*magic), u32::from_le_bytes(*version)) {
            (0x8242_2296_63bf_9564 | 0x4f34_18eb_7a8f_13b8, _) => Some(Self::Plain),
            (0x9267_89d0_c5f1_7873, _) => Some(Self::Cuckoo),
            (0xdb47_7524_8b80_fb57, _) => Some(Self::LevelDb),
            (0xb3aa_9ff0_b3aa_9ff0, _) => Some(Self::Pebble),
            // Any higher number is far more likely to be a flipped bit.
            (0x88e2_41b7_85f4_cff7, version @ 1..=12)
                if cause.contains("unsupported format_version") =>
            {
                Some(Self::Version(version))
            }
            _ => None,
        }
    }

    /// Whether RocksDB itself reads such tables, though they have no filter block.
    pub fn opens_in_rocksdb(self) -> bool {
        matches!(self, Self::Plain | Self::Cuckoo)
    }
}

impl fmt::Display for OtherFormat {
    /// It follows words such as "its tables are".
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plain => {
                f.write_str("in RocksDB's plain table format, which has no filter block")
            }
            Self::Cuckoo => {
                f.write_str("in RocksDB's cuckoo table format, which has no filter block")
            }
            Self::LevelDb => f.write_str("in LevelDB's format, which Skipstone does not read"),
            Self::Pebble => f.write_str("in Pebble's format, which Skipstone does not read"),
            Self::Version(version) => write!(
                f,
                "in format_version {version}, which the RocksDB {} in this tool does not read",
                env!("SKIPSTONE_BUILT_ROCKSDB_VERSION")
            ),
        }
    }
}

/// Pebble's files are named like RocksDB's, but for its markers. Its OPTIONS file gives its version first.
pub fn is_pebble(folder: &Path) -> bool {
    let names_pebble = |options: &Path| {
        let mut head = String::new();
        _ = File::open(options).and_then(|file| file.take(100).read_to_string(&mut head));
        head.contains("pebble_version=")
    };
    folder.read_dir().into_iter().flatten().flatten().any(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        name.starts_with("marker.manifest.")
            || (name.starts_with("OPTIONS-")
                && entry.path().is_file()
                && names_pebble(&entry.path()))
    })
}
