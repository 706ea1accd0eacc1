//! `skipstone verify`.

use anyhow::Result;

use super::output::Output;
use super::target::Target;
use crate::inspect::verify::{Remark, verify};
use crate::text::{count, escaped, shown};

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
    pub(super) fn run(self, out: &mut Output) -> Result<()> {
        let target = self.target.open()?;
        let verdict = self.target.scan("verifying", |scan| verify(&target, scan, self.deep))?;
        out.found_damage = !verdict.problems.is_empty();
        if out.json {
            return out.object(&verdict);
        }
        for (label, remarks) in [("problem", &verdict.problems), ("note", &verdict.notes)] {
            for Remark { file, message } in remarks {
                out.line(format_args!("{label}: {}: {}", shown(file), escaped(message)))?;
            }
        }
        let problems = verdict.problems.len() as u64;
        let counts =
            [verdict.tables_checked, verdict.blocks_checked, verdict.keys_probed, problems];
        out.table(
            &[">tables", ">filter blocks", ">keys probed", ">problems"],
            [counts.map(count).to_vec()],
        )
    }
}
