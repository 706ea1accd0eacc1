//! `skipstone verify`.

use std::path::Path;

use anyhow::Result;

use super::many;
use super::output::Output;
use super::target::Target;
use skipstone_adapter::offline::places::databases_in;
use skipstone_inspect::text::{count, escaped, shown};
use skipstone_inspect::verify::{Remark, Verdict, verify};

/// Check every filter block, and exit with 1 if any is damaged
#[derive(clap::Args)]
#[command(after_help = "Examples:
  skipstone verify seen.db
  skipstone verify seen.db --deep --json")]
pub(super) struct Verify {
    #[command(flatten)]
    target: Target,

    /// Also read every stored key, tombstones too, and check that its table's filter passes it
    #[arg(long)]
    deep: bool,
}

impl Verify {
    fn verify(&self, path: &Path, out: &mut Output) -> Result<Verdict> {
        let target = self.target.open(path)?;
        let verdict =
            self.target.scope.scan(path, "verifying", |scan| verify(&target, scan, self.deep))?;
        out.found_damage |= !verdict.problems.is_empty();
        Ok(verdict)
    }

    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let databases = databases_in(&self.target.path);
        if !databases.is_empty() {
            return many::report(out, &databases, (&HEADINGS, cells), |path, out| {
                self.verify(path, out)
            });
        }
        let verdict = self.verify(&self.target.path, out)?;
        if out.json {
            return out.object(&verdict);
        }
        for (label, remarks) in [("problem", &verdict.problems), ("note", &verdict.notes)] {
            for Remark { file, message } in remarks {
                out.line(format_args!("{label}: {}: {}", shown(file), escaped(message)))?;
            }
        }
        out.table(&HEADINGS, [cells(&verdict)])
    }
}

const HEADINGS: [&str; 4] = [">tables", ">filter blocks", ">keys probed", ">problems"];

fn cells(verdict: &Verdict) -> Vec<String> {
    let problems = verdict.problems.len() as u64;
    [verdict.tables_checked, verdict.blocks_checked, verdict.keys_probed, problems]
        .map(count)
        .to_vec()
}
