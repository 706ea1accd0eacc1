//! Key files, as every command opens them.

use std::path::Path;

use super::output::complain;
use crate::Error;
use skipstone_adapter::binding::trace::is_trace;
use skipstone_inspect::text::shown;
use skipstone_keys::file::KeyFile;

pub(super) fn open(path: &Path, hex: bool) -> Result<KeyFile, Error> {
    if is_trace(path) {
        let cause = "it is a RocksDB trace, and not a file of keys. `advise` and `bench` take one with --trace";
        return Err(Error::unreadable(path, cause));
    }
    let mut file = KeyFile::open(path, hex)?;
    file.on_padding = Some(|name, line| {
        let advice = "spaces are part of a key, so trim the file if they were not meant";
        complain(
            "warning",
            format_args!(
                "{}: line {line} has a key that starts or ends with a space; {advice}",
                shown(name)
            ),
        );
    });
    Ok(file)
}
