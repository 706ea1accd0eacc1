//! Results on stdout, and complaints on stderr.

use std::fmt::Display;
use std::io::{self, BufWriter, StdoutLock, Write};
use std::process::ExitCode;

use anyhow::Result;

use crate::text::escaped;

pub(super) struct Output {
    pub(super) json: bool,
    pub(super) found_damage: bool,
    stdout: BufWriter<StdoutLock<'static>>,
}

impl Output {
    pub(super) fn new(json: bool) -> Self {
        Self { json, found_damage: false, stdout: BufWriter::new(io::stdout().lock()) }
    }

    pub(super) fn line(&mut self, text: impl Display) -> Result<()> {
        Ok(writeln!(self.stdout, "{text}")?)
    }

    pub(super) fn object(&mut self, object: &impl serde::Serialize) -> Result<()> {
        self.line(serde_json::to_string(object)?)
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
        Ok(self.stdout.flush()?)
    }

    pub(super) fn exit_code(&self) -> ExitCode {
        ExitCode::from(u8::from(self.found_damage))
    }
}

/// Writes one line to stderr.
pub(super) fn complain(severity: &str, message: impl Display) {
    // With stderr closed there is nobody left to tell.
    let _ = writeln!(io::stderr(), "skipstone: {severity}: {}", escaped(message.to_string()));
}
