//! The three things that can be changed while a database runs, under the names that `SetOptions` takes.

use std::fmt;

use super::text::{parse_count, parse_size};
use super::{MemoryLimit, Settings};

/// Every option of Skipstone's starts with this.
pub const PREFIX: &str = "skipstone.";

/// The value of `skipstone.memory` that takes the limit away.
const UNLIMITED: &str = "unlimited";

/// New values. `None` leaves one as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Controls {
    pub gate: Option<bool>,
    /// The memory limit in bytes. `usize::MAX` means none.
    pub memory: Option<usize>,
    /// One rejected lookup in this many is audited. Zero means none.
    pub audit: Option<u32>,
}

impl Controls {
    /// All three values, as a database has them when it opens with these settings.
    pub fn at_open(settings: &Settings) -> Self {
        Self {
            gate: Some(true),
            memory: Some(settings.memory_limit.as_ref().map_or(usize::MAX, MemoryLimit::bytes)),
            audit: Some(settings.audit_one_in),
        }
    }

    /// Takes one option, such as `skipstone.gate` and `false`. The error names it and says what is wrong.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let refuse = |reason: String| format!("cannot set {}: {reason}", name.escape_debug());
        match (name.strip_prefix(PREFIX), value.trim()) {
            (Some("gate"), "true" | "1") => self.gate = Some(true),
            (Some("gate"), "false" | "0") => self.gate = Some(false),
            (Some("gate"), _) => return Err(refuse(format!("{value:?} is not true or false"))),
            (Some("memory"), UNLIMITED) => self.memory = Some(usize::MAX),
            (Some("memory"), _) => {
                let bytes = parse_size(value).map_err(refuse)?;
                self.memory = Some(bytes.try_into().unwrap_or(usize::MAX));
            }
            (Some("audit"), _) => self.audit = Some(parse_count(value).map_err(refuse)?),
            _ => {
                let names = "skipstone.gate, skipstone.memory and skipstone.audit";
                return Err(refuse(format!("only {names} can be changed while a database runs")));
            }
        }
        Ok(())
    }

    /// Those of these values that differ from `earlier`.
    pub fn changed_since(self, earlier: Self) -> Self {
        Self {
            gate: self.gate.filter(|_| self.gate != earlier.gate),
            memory: self.memory.filter(|_| self.memory != earlier.memory),
            audit: self.audit.filter(|_| self.audit != earlier.audit),
        }
    }
}

impl fmt::Display for Controls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size =
            |bytes| if bytes == usize::MAX { UNLIMITED.to_owned() } else { format!("{bytes}") };
        let options = [
            self.gate.map(|enabled| format!("{PREFIX}gate={enabled}")),
            self.memory.map(|bytes| format!("{PREFIX}memory={}", size(bytes))),
            self.audit.map(|one_in| format!("{PREFIX}audit={one_in}")),
        ];
        f.write_str(&Vec::from_iter(options.into_iter().flatten()).join(", "))
    }
}
