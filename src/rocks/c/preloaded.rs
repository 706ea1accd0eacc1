//! A preloaded program has one setting, and its operator sees only standard error and a file.

use std::collections::BTreeSet;
use std::fmt::{self, Write as _};
use std::io::Write as _;
use std::sync::{Mutex, Once, OnceLock};

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use crate::config::Config;
use crate::error::Error;
use crate::rocks::installation::Installation;
use crate::rocks::maintenance::metrics;
use crate::rocks::maintenance::workers::atexit;
use crate::rocks::sys::{lock, shield};

/// After so many different lines, the rest are only in the statistics.
const MOST_LINES: usize = 1000;

pub(super) fn start() {
    extern "C" fn at_exit() {
        shield((), || metrics::refresh(true));
    }
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        // The library has a `tracing` to itself, which a Rust host cannot see.
        _ = tracing::subscriber::set_global_default(EachLineOnce::default());
        atexit(at_exit);
    });
}

/// It is kept, so that all databases share a memory limit.
pub(super) fn config(setting: &str) -> Result<Config, Error> {
    static KEPT: OnceLock<(String, Config)> = OnceLock::new();
    let parsed: Config = setting.parse()?;
    let (first, kept) = KEPT.get_or_init(|| (setting.to_owned(), parsed.clone()));
    Ok(if first == setting { kept.clone() } else { parsed })
}

pub(super) fn opened(installation: &Installation, path: &str) {
    // An empty name is an error here, and means no file.
    if let Some(Ok(file)) = std::env::var_os("SKIPSTONE_METRICS").map(std::path::absolute) {
        metrics::add(file, path, &installation.upkeep);
    }
}

#[derive(Default)]
struct EachLineOnce(Mutex<BTreeSet<String>>);

impl Subscriber for EachLineOnce {
    fn event(&self, event: &Event<'_>) {
        let mut line = "skipstone:".to_owned();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            _ = match field.name() {
                "message" => write!(line, " {value:?}"),
                name => write!(line, ", {name}: {value:?}"),
            };
        });
        line.push('\n');
        let mut said = lock(&self.0);
        if said.len() < MOST_LINES && said.insert(line.clone()) {
            drop(said);
            _ = std::io::stderr().write_all(line.as_bytes());
        }
    }

    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event()
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
