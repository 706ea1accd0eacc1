//! The path that a reporting command looks at.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use super::progress;
use crate::Error;
use skipstone_adapter::offline::live_tables::LiveTableScan;
use skipstone_inspect::target::InspectTarget;

#[derive(clap::Args)]
pub(super) struct Target {
    /// A database's directory, an SST file or a filter file. For inspect and verify, also a folder of databases or backups
    pub(super) path: PathBuf,

    /// The file is one that Guava's BloomFilter.writeTo wrote
    #[arg(long)]
    guava: bool,

    #[command(flatten)]
    pub(super) scope: Scope,
}

impl Target {
    /// `path` is this target's, or that of a database in it.
    pub(super) fn open(&self, path: &Path) -> Result<InspectTarget, Error> {
        if self.guava { super::identify::guava(path) } else { super::identify::identify(path) }
    }
}

#[derive(clap::Args)]
pub(super) struct Scope {
    /// Only this column family [default: all]
    #[arg(long, value_name = "NAME")]
    pub(super) cf: Option<String>,

    /// Another folder that has tables of the database, as with cf_paths
    #[arg(long, value_name = "FOLDER")]
    pub(super) table_dir: Vec<PathBuf>,

    /// How many tables to work on at once [default: one a core, up to 4]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
}

impl Scope {
    pub(super) fn covers(&self, family: &str) -> bool {
        self.cf.as_ref().is_none_or(|name| name == family)
    }

    /// Runs `work` under a progress bar.
    pub(super) fn scan<T>(
        &self,
        folder: &Path,
        task: &str,
        work: impl FnOnce(LiveTableScan<'_>) -> T,
    ) -> T {
        let bar = progress::bar(task, Some(1));
        let progress = |done: usize, all: usize| {
            bar.set_length(all as u64);
            bar.set_position(done as u64);
        };
        let threads = self.threads.unwrap_or_else(LiveTableScan::usual_threads);
        work(LiveTableScan {
            folder,
            elsewhere: &self.table_dir,
            family: self.cf.as_deref(),
            threads,
            progress: &progress,
        })
    }
}
