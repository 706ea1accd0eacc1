//! A preloaded program has one setting, and its operator sees only standard error and a file.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fmt::{self, Write as _};
use std::io::Write as _;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, Mutex, Once, OnceLock};

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

use skipstone_core::Error;
use skipstone_core::settings::Settings;
use skipstone_engine::installation::Installation;
use skipstone_engine::sync::{catch_panic, lock};
use skipstone_engine::workers::metrics_file;
use skipstone_engine::workers::setting_file::SettingFile;
use skipstone_engine::workers::threads::atexit;

/// After so many different lines, the rest are only in the statistics.
const MOST_LINES: usize = 1000;

pub(super) fn start() {
    extern "C" fn at_exit() {
        catch_panic((), || metrics_file::refresh(true));
    }
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        // The library has a `tracing` to itself, which a Rust host cannot see.
        _ = tracing::subscriber::set_global_default(EachLineOnce::default());
        atexit(at_exit);
    });
}

/// The file that `SKIPSTONE=@FILE` names, with the id of the process that opened it. A forked child opens it
/// again, since a thread that it lacks may hold the lock of its parent's.
static SETTING_FILE: Mutex<Option<(u32, Arc<SettingFile>)>> = Mutex::new(None);

fn setting_file() -> Option<Arc<SettingFile>> {
    let (process, file) = lock(&SETTING_FILE).clone()?;
    (process == std::process::id()).then_some(file)
}

/// It is kept, so that all databases share a memory limit.
pub(super) fn settings(setting: &[u8]) -> Result<Settings, Error> {
    static KEPT: OnceLock<(String, Settings)> = OnceLock::new();
    if let Some(path) = setting.strip_prefix(b"@") {
        let mut slot = lock(&SETTING_FILE);
        let file = match &*slot {
            Some((process, file)) if *process == std::process::id() => file.clone(),
            _ => Arc::new(SettingFile::open(OsStr::from_bytes(path).as_ref())?),
        };
        *slot = Some((std::process::id(), file.clone()));
        drop(slot);
        return Ok(file.settings());
    }
    let setting = String::from_utf8_lossy(setting);
    let parsed: Settings = setting.parse()?;
    let (first, kept) = KEPT.get_or_init(|| (setting.to_string(), parsed.clone()));
    Ok(if *first == setting { kept.clone() } else { parsed })
}

/// `%p` stands for the process's id, so that processes which share the variable need not share a file.
fn metrics_file_name() -> OsString {
    let name = std::env::var_os("SKIPSTONE_METRICS").unwrap_or_default();
    let with_id = name.to_str().map(|name| name.replace("%p", &std::process::id().to_string()));
    with_id.map_or(name, OsString::from)
}

pub(super) fn opened(installation: &Installation) {
    setting_file().into_iter().for_each(|file| installation.db_state.follow(file));
    // An empty name is an error here, and means no file.
    if let Ok(file) = std::path::absolute(metrics_file_name()) {
        let path = installation.catalog().database.get().map(|path| path.to_string_lossy());
        metrics_file::add(file, &path.unwrap_or_default(), &installation.db_state);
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
