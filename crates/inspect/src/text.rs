//! Numbers as people read them, and users' bytes kept as text.

use std::fmt::{Display, Write as _};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Serialize, Serializer};

/// Shows bytes so that they cannot steer a terminal: control characters, marks that reorder text,
/// and bytes that are not UTF-8 become `\xNN`.
pub fn escaped(bytes: impl AsRef<[u8]>) -> String {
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

pub fn shown(path: &Path) -> String {
    escaped(path.as_os_str().as_bytes())
}

/// A count with its thousands set apart.
pub fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().iec().to_string()
}

/// Three significant digits, with no exponent.
pub fn significant(value: f64) -> String {
    let decimals = if value > 0.0 { (2.0 - value.log10().floor()).clamp(0.0, 10.0) } else { 0.0 };
    // An empty sum is a negative zero, and this addition makes it positive.
    format!("{:.*}", decimals as usize, value + 0.0)
}

pub fn percent(fraction: f64) -> String {
    significant(fraction * 100.0) + "%"
}

/// JSON has no place for a path that is not UTF-8.
pub fn lossy_path<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}

pub fn optional_text<S: Serializer>(
    value: &Option<impl Display>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    value.as_ref().map(ToString::to_string).serialize(serializer)
}
