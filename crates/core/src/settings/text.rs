//! Parses and prints the text form of the settings.

use std::fmt;
use std::str::FromStr;

use super::{Policy, Settings, deepest};
use crate::error::Error;
use crate::filter::layout::Layout;
use crate::filter::range::BITS_PER_KEY;

const BYTEWISE: &str = "bytewise";
const LONGEST_QUOTED: usize = 300;

impl FromStr for Settings {
    type Err = Error;

    fn from_str(setting: &str) -> Result<Self, Error> {
        parse(setting.trim()).map_err(|reason| Error::Setting {
            setting: shortened(setting),
            reason: shortened(&reason),
        })
    }
}

/// Keeps an error about a huge setting short.
fn shortened(text: &str) -> String {
    match text.char_indices().nth(LONGEST_QUOTED) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

pub(super) fn parse_size(text: &str) -> Result<u64, String> {
    let size = text.trim().parse::<bytesize::ByteSize>();
    size.map(|size| size.0).map_err(|_| format!("{text:?} is not a size such as 64MiB"))
}

pub(super) fn parse_count(text: &str) -> Result<u32, String> {
    text.trim().parse().map_err(|_| format!("{text:?} is not a count"))
}

fn parse(setting: &str) -> Result<Settings, String> {
    let mut parts = setting.split_terminator(';').peekable();
    let mut settings = match parts.next_if(|first| !first.contains('=')) {
        Some(first) => parse_family(first, true)?,
        None if setting.is_empty() => return Err("it is empty".to_owned()),
        None => Settings::default(),
    };
    for part in parts {
        let (name, own) = part.rsplit_once('=').ok_or_else(|| {
            format!("{:?} needs a column family before it, as in utxo=compact:16", part.trim())
        })?;
        match name.trim() {
            "" => return Err("a column family's name is empty".to_owned()),
            name if settings.families.contains_key(name) => {
                return Err(format!("it names the column family {name:?} twice"));
            }
            name => settings.set_column_family(name.to_owned(), parse_family(own, false)?),
        }
    }
    Ok(settings)
}

/// Parses the part of a setting between two semicolons. Only the `first` part may have options that
/// apply to the whole database.
fn parse_family(setting: &str, first: bool) -> Result<Settings, String> {
    let (mut filter, mut words) = (setting, Vec::new());
    // A number may have a plus sign too.
    while let Some((rest, word)) = filter.rsplit_once('+')
        && word.trim().starts_with(char::is_alphabetic)
    {
        filter = rest;
        words.push(word.trim());
    }
    let add = |settings, word| with_option(settings, word, first);
    words.into_iter().rev().try_fold(parse_filter(filter.trim())?, add)
}

/// `word` is what follows a plus sign.
fn with_option(settings: Settings, word: &str, first: bool) -> Result<Settings, String> {
    match word.split_once(':') {
        None | Some(("ranges", _)) if settings.is_off() => {
            Err(format!("off runs as stock RocksDB, so it takes no +{word}"))
        }
        None if word == BYTEWISE => Ok(Settings { bytewise_equality: true, ..settings }),
        None if word == "stock" && settings.policy == Policy::Stock => {
            Err("+stock goes with one of Skipstone's own filters, as in auto:10+stock".to_owned())
        }
        None if word == "stock" => Ok(Settings { keeps_stock: true, ..settings }),
        Some(("ranges", bits)) => match bits.trim().parse() {
            Ok(bits) if BITS_PER_KEY.contains(&bits) => {
                Ok(Settings { range_bits: Some(bits), ..settings })
            }
            _ => {
                let (least, most) = BITS_PER_KEY.into_inner();
                Err(format!("+ranges takes bits a key, from {least} to {most}"))
            }
        },
        Some((name @ ("audit" | "memory" | "backfill"), _)) if !first => {
            Err(format!("+{name} is for the whole database, and goes before any column family"))
        }
        Some(("audit", one_in)) => Ok(Settings { audit_one_in: parse_count(one_in)?, ..settings }),
        Some(("memory", bytes)) => {
            let bytes = parse_size(bytes)?.try_into().unwrap_or(usize::MAX);
            Ok(Settings { memory_limit: Some(super::MemoryLimit::new(bytes)), ..settings })
        }
        Some(("backfill", rate)) => Ok(Settings { backfill_rate: parse_size(rate)?, ..settings }),
        _ => Err(format!(
            "there is no +{word}, only +ranges:N, +stock, +{BYTEWISE}, +audit:N, +memory:SIZE and +backfill:SIZE"
        )),
    }
}

fn parse_filter(setting: &str) -> Result<Settings, String> {
    if setting == "off" {
        return Ok(Settings { policy: Policy::Off, ..Settings::default() });
    }
    if setting != "none" && !setting.contains(',') {
        return parse_one(setting);
    }
    let parse_level = |entry: &str| match entry.trim() {
        "none" => Ok(None),
        entry => match parse_one(entry)? {
            Settings { policy: Policy::Uniform(layout), bits_per_key, .. } => {
                Ok(Some((layout, bits_per_key)))
            }
            _ => Err("each level takes bloom, compact or none".to_owned()),
        },
    };
    let levels: Vec<_> = setting.split(',').map(parse_level).collect::<Result<_, _>>()?;
    Ok(Settings {
        bits_per_key: deepest(&levels).1,
        policy: Policy::ByLevel(levels),
        ..Settings::default()
    })
}

fn parse_one(setting: &str) -> Result<Settings, String> {
    let (name, size) = setting.split_once(':').ok_or("it needs a kind, a colon and a size")?;
    let policy = match name {
        "bloom" => Policy::Uniform(Layout::Bloom),
        "compact" => Policy::Uniform(Layout::Compact),
        "auto" if size.ends_with('%') => return Err("auto takes bits a key, not a rate".to_owned()),
        "auto" => Policy::Auto,
        "stock" => Policy::Stock,
        _ => return Err(format!("there is no kind of filter called {name:?}")),
    };
    let settings = Settings { policy, ..Settings::default() };
    let number =
        |text: &str| text.trim().parse::<f64>().map_err(|_| format!("{text:?} is not a number"));
    let layout = settings.layout();
    if let Some(percent) = size.strip_suffix('%') {
        let rate = number(percent)? / 100.0;
        return Ok(Settings { bits_per_key: layout.bits_for_rate(rate)?, ..settings });
    }
    let (bits_per_key, least, most) =
        (number(size)?, Layout::MIN_BITS_PER_KEY, layout.max_bits_per_key());
    if !(least..=most).contains(&bits_per_key) {
        return Err(format!("bits per key must be from {least} to {most}"));
    }
    Ok(Settings { bits_per_key, ..settings })
}

impl fmt::Display for Settings {
    /// The filter setting, in the form that [`FromStr`] reads. `{:#}` adds the audit, the memory limit and
    /// backfill.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.policy {
            Policy::Off => f.write_str("off"),
            Policy::Auto => write!(f, "auto:{}", self.bits_per_key),
            Policy::ByLevel(levels) => {
                let entry = |level: &Option<(Layout, f64)>| {
                    level.map_or_else(
                        || "none".to_owned(),
                        |(layout, bits)| format!("{layout}:{bits}"),
                    )
                };
                f.write_str(&levels.iter().map(entry).collect::<Vec<_>>().join(","))
            }
            Policy::Uniform(layout) => write!(f, "{layout}:{}", self.bits_per_key),
            Policy::Stock => write!(f, "stock:{}", self.bits_per_key),
        }?;
        self.range_bits.iter().try_for_each(|bits| write!(f, "+ranges:{bits}"))?;
        if self.keeps_stock {
            f.write_str("+stock")?;
        }
        if self.bytewise_equality && !self.is_off() {
            write!(f, "+{BYTEWISE}")?;
        }
        if f.alternate() {
            let on = |value: u64| (value > 0).then_some(value);
            let memory = self.memory_limit.as_ref().map(|limit| limit.bytes() as u64);
            let options = [
                ("audit", on(self.audit_one_in.into())),
                ("memory", memory),
                ("backfill", on(self.backfill_rate)),
            ];
            for (name, value) in options {
                value.iter().try_for_each(|value| write!(f, "+{name}:{value}"))?;
            }
        }
        self.families.iter().try_for_each(|(name, own)| write!(f, ";{name}={own}"))
    }
}
