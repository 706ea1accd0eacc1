//! Settings, key files, integers and the names of prefix extractors.

use std::io::Cursor;

use skipstone::{Config, FilterBuilder};
use skipstone_engine::host::Extractor;
use skipstone_keys::file::KeyFile;
use skipstone_keys::integers;

/// The bytes as each kind of text.
pub fn text(bytes: &[u8]) -> bool {
    let line = String::from_utf8_lossy(bytes);
    std::hint::black_box(
        Extractor::named(&line).map(|extractor| extractor.prefix_of(bytes).is_some()),
    );
    let setting = line.parse::<Config>().map(|config| {
        let again: Config = config.to_string().parse().expect("a setting reads what it prints");
        assert_eq!(again.bits_per_key(), config.bits_per_key());
        let mut builder = FilterBuilder::new(&config);
        builder.add(bytes);
        assert!(builder.finish().may_contain(bytes));
    });
    read_keys(bytes, false);
    read_keys(bytes, true) || setting.is_ok()
}

/// Says whether the whole file was read.
fn read_keys(bytes: &[u8], hex: bool) -> bool {
    let mut file = KeyFile::new("keys".into(), Cursor::new(bytes.to_vec()), hex);
    loop {
        let (key, value) = match file.next_entry() {
            Ok(Some(entry)) => entry,
            end => return end.is_ok(),
        };
        assert!(
            !value.contains(&b'\n') && (hex || !(key.contains(&b'\n') || key.contains(&b'\t')))
        );
        let digits = str::from_utf8(key.trim_ascii()).ok().filter(|text| !text.starts_with('+'));
        assert_eq!(integers::parse(key).ok().flatten(), digits.and_then(|text| text.parse().ok()));
    }
}
