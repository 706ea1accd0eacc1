//! A folder of databases or backups, with a row for each.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::output::{Output, complain};
use skipstone_inspect::text::shown;

/// One that cannot be read hides no other, and makes the command fail in the end.
pub(super) fn report<T: Serialize>(
    out: &mut Output,
    databases: &[PathBuf],
    (headings, cells): (&[&str], impl Fn(&T) -> Vec<String>),
    work: impl Fn(&Path, &mut Output) -> Result<T>,
) -> Result<()> {
    let (mut objects, mut rows) = (Vec::new(), Vec::new());
    for path in databases {
        let (mut object, row) = match work(path, out) {
            Ok(result) if out.json => (serde_json::to_value(&result)?, Vec::new()),
            Ok(result) => (Value::Null, cells(&result)),
            Err(error) => {
                complain("error", format_args!("{error:#}"));
                out.failed = true;
                (json!({ "error": format!("{error:#}") }), vec!["?".to_owned(); headings.len()])
            }
        };
        object["path"] = path.to_string_lossy().into();
        objects.push(object);
        rows.push([vec![shown(path)], row].concat());
    }
    if out.json {
        return out.object(&json!({ "databases": objects }));
    }
    out.table(&[&["database"], headings].concat(), rows)
}
