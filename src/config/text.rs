//! Settings as text.

use std::fmt;
use std::str::FromStr;

use super::{Config, Policy, deepest};
use crate::error::Error;
use crate::filter::layout::Layout;

const BYTEWISE: &str = "bytewise";

impl FromStr for Config {
    type Err = Error;

    fn from_str(setting: &str) -> Result<Self, Error> {
        parse(setting.trim())
            .map_err(|reason| Error::Setting { setting: setting.to_owned(), reason })
    }
}

fn parse(setting: &str) -> Result<Config, String> {
    let mut parts = setting.split_terminator(';').peekable();
    let mut config = match parts.next_if(|first| !first.contains('=')) {
        Some(first) => parse_family(first)?,
        None if setting.is_empty() => return Err("it is empty".to_owned()),
        None => Config::default(),
    };
    for part in parts {
        let (name, own) = part.rsplit_once('=').ok_or_else(|| {
            format!("{:?} needs a column family before it, as in utxo=compact:16", part.trim())
        })?;
        match name.trim() {
            "" => return Err("a column family's name is empty".to_owned()),
            name if config.families.contains_key(name) => {
                return Err(format!("it names the column family {name:?} twice"));
            }
            name => config = config.column_family(name, parse_family(own)?),
        }
    }
    Ok(config)
}

fn parse_family(setting: &str) -> Result<Config, String> {
    // A number may have a plus sign too.
    let (filter, bytewise) = match setting.rsplit_once('+').map(|(it, word)| (it, word.trim())) {
        Some((filter, BYTEWISE)) => (filter, true),
        Some((_, word)) if word.starts_with(char::is_alphabetic) => {
            return Err(format!("there is no +{word}, only +{BYTEWISE}"));
        }
        _ => (setting, false),
    };
    Ok(parse_filter(filter.trim())?.assume_bytewise_equality(bytewise))
}

fn parse_filter(setting: &str) -> Result<Config, String> {
    if setting != "none" && !setting.contains(',') {
        return parse_one(setting);
    }
    let parse_level = |entry: &str| match entry.trim() {
        "none" => Ok(None),
        entry => match parse_one(entry)? {
            Config { policy: Policy::Uniform(layout), bits_per_key, .. } => {
                Ok(Some((layout, bits_per_key)))
            }
            _ => Err("each level takes bloom, compact or none".to_owned()),
        },
    };
    let levels: Vec<_> = setting.split(',').map(parse_level).collect::<Result<_, _>>()?;
    Ok(Config {
        bits_per_key: deepest(&levels).1,
        policy: Policy::ByLevel(levels),
        ..Config::default()
    })
}

fn parse_one(setting: &str) -> Result<Config, String> {
    let (name, size) = setting.split_once(':').ok_or("it needs a kind, a colon and a size")?;
    let policy = match name {
        "bloom" => Policy::Uniform(Layout::Bloom),
        "compact" => Policy::Uniform(Layout::Compact),
        "auto" if size.ends_with('%') => return Err("auto takes bits a key, not a rate".to_owned()),
        "auto" => Policy::Auto,
        "stock" => Policy::Stock,
        _ => return Err(format!("there is no kind of filter called {name:?}")),
    };
    let config = Config { policy, ..Config::default() };
    let number =
        |text: &str| text.trim().parse::<f64>().map_err(|_| format!("{text:?} is not a number"));
    let layout = config.layout();
    if let Some(percent) = size.strip_suffix('%') {
        let rate = number(percent)? / 100.0;
        return Ok(Config { bits_per_key: layout.bits_for_rate(rate)?, ..config });
    }
    let (bits_per_key, least, most) =
        (number(size)?, Layout::MIN_BITS_PER_KEY, layout.max_bits_per_key());
    if !(least..=most).contains(&bits_per_key) {
        return Err(format!("bits per key must be from {least} to {most}"));
    }
    Ok(Config { bits_per_key, ..config })
}

impl fmt::Display for Config {
    /// The filter setting, in the form that [`FromStr`] reads.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.policy {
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
        if self.bytewise_equality {
            write!(f, "+{BYTEWISE}")?;
        }
        self.families.iter().try_for_each(|(name, own)| write!(f, ";{name}={own}"))
    }
}
