//! Results on stdout, complaints on stderr, and users' bytes kept as text in both.

use std::fmt::{Display, Write as _};
use std::io::{self, BufWriter, StdoutLock, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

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

/// Shows bytes so that they cannot steer a terminal: control characters, marks that reorder text,
/// and bytes that are not UTF-8 become `\xNN`.
pub(super) fn escaped(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::new();
    let push_hex = |text: &mut String, bytes: &[u8]| {
        bytes.iter().for_each(|byte| _ = write!(text, "\\x{byte:02x}"))
    };
    for chunk in bytes.as_ref().utf8_chunks() {
        for character in chunk.valid().chars() {
            if character.is_control()
                || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
            {
                push_hex(&mut text, character.encode_utf8(&mut [0; 4]).as_bytes());
            } else {
                text.push(character);
            }
        }
        push_hex(&mut text, chunk.invalid());
    }
    text
}

pub(super) fn shown(path: &Path) -> String {
    escaped(path.as_os_str().as_bytes())
}

/// A count with its thousands set apart.
pub(super) fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

pub(super) fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string()
}

/// A fraction as a percentage, to three significant digits.
pub(super) fn percent(fraction: f64) -> String {
    let percent = fraction * 100.0;
    let decimals =
        if percent > 0.0 { (2.0 - percent.log10().floor()).clamp(0.0, 10.0) } else { 0.0 };
    format!("{percent:.*}%", decimals as usize)
}
