//! The one reader of key files: a key a line, and perhaps a tab and a value.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::text::{escaped, shown};

const LONGEST_LINE: usize = 64 << 20;

pub(super) struct KeyFile {
    name: String,
    reader: BufReader<Box<dyn Read>>,
    hex: bool,
    line: Vec<u8>,
    line_number: u64,
    decoded: Vec<u8>,
}

impl KeyFile {
    /// The path `-` is standard input.
    pub(super) fn open(path: &Path, hex: bool) -> Result<Self> {
        let (name, source): (String, Box<dyn Read>) = if path == Path::new("-") {
            ("standard input".to_owned(), Box::new(io::stdin()))
        } else {
            (
                shown(path),
                Box::new(File::open(path).with_context(|| format!("cannot open {}", shown(path)))?),
            )
        };
        let text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        let reader = BufReader::with_capacity(1 << 16, Box::new(text) as Box<dyn Read>);
        Ok(Self { name, reader, hex, line: Vec::new(), line_number: 0, decoded: Vec::new() })
    }

    /// The next key, with its value or else nothing.
    pub(super) fn next_entry(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        loop {
            if !self.read_line()? {
                return Ok(None);
            }
            // A spreadsheet saves an empty row as its tabs.
            if self.line.iter().any(|&byte| byte != b'\t' && !(self.hex && byte == b' ')) {
                break;
            }
        }
        let mut fields = self.line.splitn(2, |&byte| byte == b'\t');
        let (key, value) = (fields.next().unwrap_or_default(), fields.next().unwrap_or_default());
        if !self.hex {
            return Ok(Some((key, value)));
        }
        self.decoded =
            from_hex(key).with_context(|| format!("{}, line {}", self.name, self.line_number))?;
        Ok(Some((&self.decoded, value)))
    }

    fn read_line(&mut self) -> Result<bool> {
        self.line.clear();
        self.line_number += 1;
        let mut limited = self.reader.by_ref().take(LONGEST_LINE as u64 + 2);
        if limited
            .read_until(b'\n', &mut self.line)
            .with_context(|| format!("cannot read {}", self.name))?
            == 0
        {
            return Ok(false);
        }
        let ended = self.line.pop_if(|byte| *byte == b'\n').is_some();
        self.line.pop_if(|byte| *byte == b'\r');
        if !ended && self.line_number == 1 && self.line.contains(&b'\r') {
            bail!(
                "{} ends its lines with CR alone; save it with LF or CRLF, or give the key with --hex",
                self.name
            );
        }
        if self.line.len() > LONGEST_LINE {
            bail!("{}, line {}: longer than the limit of 64 MiB", self.name, self.line_number);
        }
        Ok(true)
    }

    pub(super) fn for_each_key(mut self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        while let Some((key, _)) = self.next_entry()? {
            visit(key)?;
        }
        Ok(())
    }
}

fn from_hex(text: &[u8]) -> Result<Vec<u8>> {
    let text = text.trim_ascii();
    let digits = text.strip_prefix(b"0x").or_else(|| text.strip_prefix(b"0X")).unwrap_or(text);
    hex::decode(digits).map_err(|_| {
        anyhow!("\"{}\" is not an even number of hex digits", escaped(&text[..text.len().min(40)]))
    })
}

/// The keys that a command is asked about.
#[derive(clap::Args)]
pub(super) struct Keys {
    /// Keys to ask about
    #[arg(value_name = "KEY", required_unless_present = "file")]
    named: Vec<OsString>,

    /// Read keys from this file, one a line (- for standard input)
    #[arg(long = "keys", value_name = "FILE")]
    file: Option<PathBuf>,

    /// Keys are hex, with or without 0x
    #[arg(long)]
    hex: bool,

    /// Show the answer for each key of the file too, not only the totals
    #[arg(long)]
    list: bool,
}

impl Keys {
    /// Visits each key, saying whether the user wants to see its own answer.
    pub(super) fn for_each(&self, mut visit: impl FnMut(&[u8], bool) -> Result<()>) -> Result<()> {
        let file = self.file.as_ref().map(|path| KeyFile::open(path, self.hex)).transpose()?;
        for key in &self.named {
            visit(
                &if self.hex { from_hex(key.as_bytes())? } else { key.as_bytes().to_vec() },
                true,
            )?;
        }
        file.map_or(Ok(()), |file| file.for_each_key(|key| visit(key, self.list)))
    }

    /// A key in the form that it was given in.
    pub(super) fn show(&self, key: &[u8]) -> String {
        if self.hex { format!("0x{}", hex::encode_upper(key)) } else { escaped(key) }
    }
}
