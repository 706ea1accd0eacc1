//! Reads key files. Each line has a key, optionally followed by a tab and a value.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use skipstone_core::Error;

const LONGEST_LINE: usize = 64 << 20;
const READ_BYTES: usize = 128 << 10;

pub struct KeyFile {
    name: PathBuf,
    reader: Box<dyn Read>,
    hex: bool,
    buffer: Vec<u8>,
    /// The part of `buffer` that has been read and not yet split into lines.
    unread: Range<usize>,
    line_number: u64,
    decoded: Vec<u8>,
    /// Called with the file's name and the line number, for the first key that has a space at
    /// either end.
    pub on_padding: Option<fn(&Path, u64)>,
}

/// A key and its value, which is empty if the line has none.
pub type Entry<'a> = (&'a [u8], &'a [u8]);

/// Where a key and its value lie in the buffer.
type Fields = (Range<usize>, Range<usize>);

impl KeyFile {
    /// The path `-` is standard input.
    pub fn open(path: &Path, hex: bool) -> Result<Self, Error> {
        if path == Path::new("-") {
            return Ok(Self::new("standard input".into(), io::stdin(), hex));
        }
        let file = File::open(path).map_err(|cause| Error::io("open", path, cause))?;
        Ok(Self::new(path.to_owned(), file, hex))
    }

    pub fn new(name: PathBuf, source: impl Read + 'static, hex: bool) -> Self {
        let text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
        Self {
            name,
            reader: Box::new(text),
            hex,
            buffer: Vec::new(),
            unread: 0..0,
            line_number: 0,
            decoded: Vec::new(),
            on_padding: None,
        }
    }

    /// An error that names the line last read.
    #[cold]
    pub fn refuse(&self, cause: impl std::fmt::Display) -> Error {
        Error::unreadable(&self.name, format!("line {}: {cause}", self.line_number))
    }

    #[inline(always)]
    pub fn next_entry(&mut self) -> Result<Option<Entry<'_>>, Error> {
        loop {
            self.line_number += 1;
            let start = self.unread.start;
            let (key, value) =
                match memchr::memchr2(b'\n', b'\t', &self.buffer[self.unread.clone()]) {
                    Some(len) if self.buffer[start + len] == b'\n' => {
                        self.unread.start += len + 1;
                        let len =
                            len - usize::from(len > 0 && self.buffer[start + len - 1] == b'\r');
                        (start..start + len, 0..0)
                    }
                    _ => match self.split_slowly()? {
                        Some(fields) => fields,
                        None => return Ok(None),
                    },
                };
            // A spreadsheet saves an empty row as its tabs.
            let is_blank = |field: &Range<usize>| {
                self.buffer[field.clone()]
                    .iter()
                    .all(|&byte| byte == b'\t' || (self.hex && byte == b' '))
            };
            if is_blank(&key) && is_blank(&value) {
                continue;
            }
            if !self.hex {
                if let [b' ', ..] | [.., b' '] = self.buffer[key.clone()]
                    && let Some(tell) = self.on_padding.take()
                {
                    tell(&self.name, self.line_number);
                }
                return Ok(Some((&self.buffer[key], &self.buffer[value])));
            }
            self.decoded = from_hex(&self.buffer[key]).map_err(|cause| self.refuse(cause))?;
            return Ok(Some((&self.decoded, &self.buffer[value])));
        }
    }

    /// For a line that has a value, or that is not yet all in the buffer.
    #[inline(never)]
    fn split_slowly(&mut self) -> Result<Option<Fields>, Error> {
        let mut searched = 0;
        let (len, ended) = loop {
            let unread = &self.buffer[self.unread.clone()];
            if let Some(at) = memchr::memchr(b'\n', &unread[searched..]) {
                break (searched + at, true);
            }
            searched = unread.len();
            if searched > LONGEST_LINE + 1 || !self.refill()? {
                break (searched, false);
            }
        };
        if len == 0 && !ended {
            return Ok(None);
        }
        let start = self.unread.start;
        self.unread.start += len + usize::from(ended);
        let line = &self.buffer[start..start + len];
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if !ended && self.line_number == 1 && line.contains(&b'\r') {
            let cause =
                "it ends its lines with CR alone; save it with LF or CRLF, or give the key in hex";
            return Err(Error::unreadable(&self.name, cause));
        }
        if line.len() > LONGEST_LINE {
            return Err(self.refuse("it is longer than the limit of 64 MiB"));
        }
        let (end, tab) = (start + line.len(), memchr::memchr(b'\t', line).map(|tab| start + tab));
        Ok(Some(tab.map_or((start..end, 0..0), |tab| (start..tab, tab + 1..end))))
    }

    /// False at the end of the file.
    fn refill(&mut self) -> Result<bool, Error> {
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        let end = self.unread.end;
        self.buffer.resize(self.buffer.len().max(end + READ_BYTES), 0);
        let read = self.reader.read(&mut self.buffer[end..end + READ_BYTES]);
        self.unread.end += read.map_err(|cause| Error::io("read", &self.name, cause))?;
        Ok(self.unread.end > end)
    }
}

pub fn from_hex(text: &[u8]) -> Result<Vec<u8>, String> {
    let text = text.trim_ascii();
    let digits = text.strip_prefix(b"0x").or_else(|| text.strip_prefix(b"0X")).unwrap_or(text);
    hex::decode(digits).map_err(|_| format!("{} is not an even number of hex digits", quoted(text)))
}

/// The start of a line, safe to show in a message.
pub fn quoted(text: &[u8]) -> String {
    format!("\"{}\"", text[..text.len().min(40)].escape_ascii())
}
