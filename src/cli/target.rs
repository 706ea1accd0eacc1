//! The path that a reporting command looks at.

use std::num::NonZero;
use std::path::PathBuf;

use super::progress;
use crate::Error;
use crate::inspect::target::InspectTarget;
use crate::rocks::offline::live_tables::LiveTableScan;

#[derive(clap::Args)]
pub(super) struct Target {
    /// A database's directory, an SST file or a filter file
    pub(super) path: PathBuf,

    /// The file is one that Guava's BloomFilter.writeTo wrote
    #[arg(long)]
    guava: bool,

    #[command(flatten)]
    scope: Scope,
}

impl Target {
    pub(super) fn open(&self) -> Result<InspectTarget, Error> {
        if self.guava { InspectTarget::guava(&self.path) } else { InspectTarget::at(&self.path) }
    }

    pub(super) fn scan<T>(&self, task: &str, work: impl FnOnce(LiveTableScan<'_>) -> T) -> T {
        self.scope.scan(&self.path, task, work)
    }
}

#[derive(clap::Args)]
pub(super) struct Scope {
    /// Only this column family [default: all]
    #[arg(long, value_name = "NAME")]
    cf: Option<String>,

    /// How many tables to work on at once [default: one a core, up to 4]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
}

impl Scope {
    /// Runs `work` under a progress bar.
    pub(super) fn scan<T>(
        &self,
        folder: &std::path::Path,
        task: &str,
        work: impl FnOnce(LiveTableScan<'_>) -> T,
    ) -> T {
        let bar = progress::bar(task, Some(1));
        let progress = |done: usize, all: usize| {
            bar.set_length(all as u64);
            bar.set_position(done as u64);
        };
        let threads = self.threads.unwrap_or_else(LiveTableScan::usual_threads);
        work(LiveTableScan { folder, family: self.cf.as_deref(), threads, progress: &progress })
    }
}
