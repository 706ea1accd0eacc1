//! Results on stdout, and complaints on stderr.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;

use anyhow::Result;

use skipstone_inspect::text::escaped;

#[derive(Debug, thiserror::Error)]
#[error("cannot write standard output: {0}")]
pub(super) struct StdoutError(pub(super) io::Error);

pub(super) struct Output {
    pub(super) json: bool,
    pub(super) found_damage: bool,
    /// Whether a part of the work could not be done.
    pub(super) failed: bool,
    /// Whether `inspect --check` has findings.
    pub(super) failed_check: bool,
    /// Not `io::Stdout`, which calls a write to a bad descriptor a success.
    pub(super) stdout: BufWriter<File>,
}

impl Output {
    pub(super) fn new() -> Result<Self> {
        let stdout = io::stdout().as_fd().try_clone_to_owned().map_err(StdoutError)?;
        Ok(Self {
            json: false,
            found_damage: false,
            failed: false,
            failed_check: false,
            stdout: BufWriter::new(stdout.into()),
        })
    }

    /// Prints the help or the version. clap does the writing, since it decides on colour.
    pub(super) fn help(&mut self, help: &clap::Error) -> Result<()> {
        help.print().and_then(|()| io::stdout().flush()).map_err(StdoutError)?;
        // That went through `io::Stdout`, so it takes an empty write to find a bad descriptor.
        Ok(self.stdout.get_mut().write(&[]).map(drop).map_err(StdoutError)?)
    }

    pub(super) fn line(&mut self, text: impl Display) -> Result<()> {
        Ok(writeln!(self.stdout, "{text}").map_err(StdoutError)?)
    }

    pub(super) fn object(&mut self, object: &impl serde::Serialize) -> Result<()> {
        self.line(serde_json::to_string(object)?)
    }

    /// Tells a script, too. Standard error gets the message either way, so a failure here is let go.
    pub(super) fn error(&mut self, message: &str) {
        if self.json {
            _ = self.object(&serde_json::json!({ "error": message })).and_then(|()| self.flush());
        }
    }

    /// Prints aligned columns. A heading that starts with `>` aligns its column to the right.
    pub(super) fn table(
        &mut self,
        headings: &[&str],
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Result<()> {
        let titles =
            headings.iter().map(|heading| heading.trim_start_matches('>').to_owned()).collect();
        let rows: Vec<Vec<String>> = std::iter::once(titles).chain(rows).collect();
        let width =
            |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..headings.len()).map(width).collect();
        for row in &rows {
            let mut line = String::new();
            for ((cell, heading), width) in row.iter().zip(headings).zip(&widths) {
                let padding = " ".repeat(width - cell.chars().count());
                line.extend(if heading.starts_with('>') {
                    [&padding, cell.as_str(), "  "]
                } else {
                    [cell, padding.as_str(), "  "]
                });
            }
            self.line(line.trim_end())?;
        }
        Ok(())
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        Ok(self.stdout.flush().map_err(StdoutError)?)
    }

    pub(super) fn exit_code(&self) -> ExitCode {
        let codes = [(self.failed, 2), (self.found_damage, 1), (self.failed_check, 3)];
        ExitCode::from(codes.iter().find(|(holds, _)| *holds).map_or(0, |&(_, code)| code))
    }
}

/// Writes one line to stderr.
pub(super) fn complain(severity: &str, message: impl Display) {
    // With stderr closed there is nobody left to tell.
    let _ = writeln!(io::stderr(), "skipstone: {severity}: {}", escaped(message.to_string()));
}
