//! Keys from the command line and from a file.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Result;

use super::key_file;
use skipstone_inspect::text::escaped;
use skipstone_keys::file::from_hex;

/// A visitor's refusal of a key, to which the key's file and line are added.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct BadKey(pub(super) String);

/// The keys that a command is asked about.
#[derive(clap::Args)]
pub(super) struct AskedKeys {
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

impl AskedKeys {
    /// Visits each key, saying whether the user wants to see its own answer.
    pub(super) fn for_each(&self, mut visit: impl FnMut(&[u8], bool) -> Result<()>) -> Result<()> {
        let mut file = self.file.as_ref().map(|path| key_file::open(path, self.hex)).transpose()?;
        for key in &self.named {
            visit(&self.decode(key)?, true)?;
        }
        let Some(file) = &mut file else { return Ok(()) };
        while let Some((key, _)) = file.next_entry()? {
            if let Err(error) = visit(key, self.list) {
                return Err(error
                    .downcast()
                    .map_or_else(|other| other, |bad: BadKey| file.refuse(bad).into()));
            }
        }
        Ok(())
    }

    pub(super) fn decode(&self, key: &OsStr) -> Result<Vec<u8>, BadKey> {
        if self.hex {
            from_hex(key.as_bytes()).map_err(BadKey)
        } else {
            Ok(key.as_bytes().to_vec())
        }
    }

    /// A key in the form that it was given in.
    pub(super) fn show(&self, key: &[u8]) -> String {
        if self.hex { format!("0x{}", hex::encode_upper(key)) } else { escaped(key) }
    }
}
