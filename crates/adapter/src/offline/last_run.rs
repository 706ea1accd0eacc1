//! How a database last ran, from the text of its OPTIONS file and its LOG. RocksDB's own loader will not
//! do: it drops the application's objects, and the filter policy that its C API records.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use skipstone_engine::workers::log_report::SETTING_LINE;

/// RocksDB starts a LOG with the options of ten column families at most, which take far less.
const LOG_HEAD: u64 = 2 << 20;
const LONGEST_OPTIONS: u64 = 256 << 20;

#[derive(Default)]
pub struct LastRun {
    families: HashMap<String, FamilyRun>,
    wal_dir: Option<PathBuf>,
    /// That of the RocksDB which last wrote to it.
    pub rocksdb_version: Option<String>,
    /// Skipstone's setting, if it ran with one and the LOG gives it.
    pub setting: Option<String>,
    /// Its `allow_2pc`, which every `TransactionDB` has.
    pub allows_two_phase_commit: bool,
    /// Its `db_paths`, or else its own directory as it was then.
    pub table_folders: Vec<PathBuf>,
    /// Its `cf_paths`. Only a database that ran with the gate records them.
    pub family_folders: Vec<PathBuf>,
}

/// The defaults are for a column family of which nothing was saved.
#[derive(Clone, Default)]
pub struct FamilyRun {
    /// Whether it ran with Skipstone. `None` where there is no LOG to tell, as in a checkpoint.
    pub skipstone: Option<bool>,
    /// Whether the saved filter policy is one that an earlier release made up, and not the user's.
    pub made_up_policy: bool,
    pub no_filter_policy: bool,
    pub no_whole_keys: bool,
    pub filters_for_hits: bool,
    pub caches_filters: bool,
    pub not_levelled: bool,
    pub merge_operator: Option<String>,
    pub cache: Option<BlockCache>,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct BlockCache {
    address: String,
    pub capacity: u64,
    pub shard_bits: u32,
}

/// A file that cannot be read tells nothing.
fn head_of(path: &Path, most: u64) -> String {
    let mut bytes = Vec::new();
    _ = File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}

pub fn newest_options(folder: &Path) -> Option<PathBuf> {
    let numbered = folder.read_dir().ok()?.flatten().filter_map(|entry| {
        let number: u64 = entry.file_name().to_str()?.strip_prefix("OPTIONS-")?.parse().ok()?;
        Some((number, entry.path()))
    });
    Some(numbered.max()?.1)
}

/// The files of the write-ahead log in a folder.
pub fn logs_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_log = |name: &str| name.strip_suffix(".log").is_some_and(|it| it.parse::<u64>().is_ok());
    let files = folder.read_dir().into_iter().flatten().flatten();
    files.filter(move |file| file.file_name().to_str().is_some_and(is_log)).map(|file| file.path())
}

fn has_log(folder: &Path) -> bool {
    logs_in(folder).next().is_some()
}

fn unescaped(text: &str) -> String {
    let mut characters = text.chars();
    let mut next = || match characters.next()? {
        '\\' => characters.next().map(|it| {
            [('n', '\n'), ('r', '\r')].iter().find(|pair| pair.0 == it).map_or(it, |pair| pair.1)
        }),
        plain => Some(plain),
    };
    std::iter::from_fn(&mut next).collect()
}

impl LastRun {
    pub fn of(folder: &Path) -> Self {
        let mut run = Self::default();
        if let Some(newest) = newest_options(folder) {
            run.read_options(&head_of(&newest, LONGEST_OPTIONS));
        }
        run.read_log(&head_of(&folder.join("LOG"), LOG_HEAD));
        run
    }

    pub fn family(&self, name: &str) -> FamilyRun {
        self.families.get(name).cloned().unwrap_or_default()
    }

    /// Whether the saved `wal_dir` is not this folder's, as in a copy or a backup.
    pub fn log_moved(&self, folder: &Path) -> bool {
        self.wal_dir.as_ref().is_some_and(|old| !old.is_dir() || has_log(folder))
    }

    /// The folder that has the write-ahead log.
    pub fn log_folder<'a>(&'a self, folder: &'a Path) -> &'a Path {
        self.wal_dir.as_deref().filter(|_| !self.log_moved(folder)).unwrap_or(folder)
    }

    /// The saved `wal_dir`, if the write-ahead log is neither there nor in the folder.
    pub fn lost_log(&self, folder: &Path) -> Option<&Path> {
        self.wal_dir.as_deref().filter(|old| !old.is_dir() && !has_log(folder))
    }

    /// Whether every column family is known to have run without Skipstone.
    pub fn was_stock(&self) -> bool {
        self.families.values().all(|family| family.skipstone == Some(false))
    }

    fn read_options(&mut self, text: &str) {
        let mut family = None;
        for line in text.lines().map(str::trim) {
            if let Some(section) = line.strip_prefix('[') {
                let name = section.split_once('"').and_then(|(_, rest)| rest.strip_suffix("\"]"));
                family = name.map(|name| self.families.entry(unescaped(name)).or_default());
                continue;
            }
            match (line.split_once('='), &mut family) {
                (Some(("wal_dir", folder)), None) if !folder.is_empty() => {
                    self.wal_dir = Some(unescaped(folder).into());
                }
                (Some(("allow_2pc", value)), None) => {
                    self.allows_two_phase_commit = value == "true"
                }
                (Some(("rocksdb_version", version)), None) => {
                    self.rocksdb_version = Some(version.to_owned());
                }
                (Some((name, value)), Some(family)) => family.read_option(name, value),
                _ => {}
            }
        }
    }

    fn read_log(&mut self, text: &str) {
        let mut family = None;
        for line in text.lines() {
            let between =
                |start: &str, end: &str| Some(line.split_once(start)?.1.rsplit_once(end)?.0);
            let new = line.split_once(" db_paths/cf_paths does not yet exist: ").map(|it| it.1);
            let folder = between(" SST files in ", " dir, Total Num").or(new);
            self.table_folders.extend(folder.map(PathBuf::from));
            self.family_folders
                .extend(line.split_once("Skipstone: tables in cf_paths: ").map(|it| it.1.into()));
            if let Some((_, setting)) = line.split_once(SETTING_LINE) {
                self.setting = Some(setting.to_owned());
            } else if let Some(name) = between("- Options for column family [", "]:") {
                family = self.families.get_mut(name);
            } else if let Some((family, (name, value))) = family.as_mut().zip(line.split_once(": "))
            {
                family.read_logged(name.trim(), value.trim());
            }
        }
        // The LOG leaves out later column families, which are taken to be like the rest.
        let any = self.families.values().filter_map(|family| family.skipstone).max();
        self.families.values_mut().for_each(|family| family.skipstone = family.skipstone.or(any));
    }
}

impl FamilyRun {
    fn read_option(&mut self, name: &str, value: &str) {
        let is_null = matches!(value, "" | "nullptr");
        match name {
            "filter_policy" => {
                let decimals = value.split(['.', ':']).nth(2).filter(|_| value.contains('.'));
                // RocksDB itself never writes a fourth decimal.
                self.made_up_policy =
                    value.starts_with("bloomfilter:") && decimals.is_some_and(|it| it.len() == 4);
                self.skipstone = self.made_up_policy.then_some(true);
                self.no_filter_policy = is_null;
            }
            "whole_key_filtering" => self.no_whole_keys = value == "false",
            "optimize_filters_for_hits" => self.filters_for_hits = value == "true",
            "cache_index_and_filter_blocks" => self.caches_filters = value == "true",
            "compaction_style" => self.not_levelled = value != "kCompactionStyleLevel",
            "merge_operator" => self.merge_operator = (!is_null).then(|| value.to_owned()),
            _ => {}
        }
    }

    fn read_logged(&mut self, name: &str, value: &str) {
        match (name, &mut self.cache) {
            ("filter_policy", _) => _ = self.skipstone.get_or_insert(false),
            ("skipstone", _) => self.skipstone = Some(true),
            ("block_cache", _) => {
                self.cache = Some(BlockCache { address: value.to_owned(), ..BlockCache::default() })
            }
            // A compressed cache's figures may follow.
            ("capacity", Some(cache)) if cache.capacity == 0 => {
                cache.capacity = value.parse().unwrap_or(0)
            }
            ("num_shard_bits", Some(cache)) if cache.shard_bits == 0 => {
                cache.shard_bits = value.parse().unwrap_or(0)
            }
            _ => {}
        }
    }
}
