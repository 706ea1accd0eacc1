//! A setting that is kept in a file, for a preloaded program that cannot be changed to call `SetOptions`.
//!
//! The file has a setting, and may have lines such as `skipstone.gate=false`. Changes to the gate, the memory
//! limit and the audit reach the open databases. The rest of the setting waits for a database to open.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use skipstone_core::Error;
use skipstone_core::budget::limit::MemoryLimit;
use skipstone_core::settings::Settings;
use skipstone_core::settings::controls::{Controls, PREFIX};

use crate::sync::lock;

const LONGEST_FILE: u64 = 1 << 20;

/// Each database polls once a second, and they share one read.
const LEAST_INTERVAL: Duration = Duration::from_millis(500);

pub struct SettingFile {
    path: PathBuf,
    /// The limit that all of the process's databases share, once the file has had one.
    pub limit: MemoryLimit,
    state: Mutex<State>,
}

struct State {
    /// What the last good text said. `controls` has all three values.
    settings: Settings,
    controls: Controls,
    /// Why the file's present text is refused.
    problem: Option<String>,
    last_read: Result<String, String>,
    read_at: Instant,
}

fn read(path: &Path) -> Result<String, String> {
    let metadata = path.metadata().map_err(|cause| cause.to_string())?;
    if !metadata.is_file() || metadata.len() > LONGEST_FILE {
        return Err("it is not a regular file of at most 1 MiB".to_owned());
    }
    let mut text = String::new();
    let read = File::open(path).and_then(|file| file.take(LONGEST_FILE).read_to_string(&mut text));
    read.map(|_| text).map_err(|cause| cause.to_string())
}

fn parse(text: &str) -> Result<(Settings, Controls), String> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let (options, parts): (Vec<_>, Vec<_>) = lines.partition(|line| line.starts_with(PREFIX));
    let setting = Vec::from_iter(parts.iter().map(|part| part.trim_end_matches(';'))).join(";");
    let settings: Settings = setting.parse().map_err(|error: Error| error.to_string())?;
    let mut controls = Controls::at_open(&settings);
    for option in options {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        controls.set(name.trim(), value)?;
    }
    Ok((settings, controls))
}

impl SettingFile {
    pub fn open(path: &Path) -> Result<Self, Error> {
        // The program may change its working directory.
        let path = std::path::absolute(path).map_err(|cause| Error::io("read", path, cause))?;
        let last_read = read(&path);
        let parsed = last_read.clone().and_then(|text| parse(&text));
        let (settings, controls) = parsed.map_err(|cause| Error::unreadable(&path, cause))?;
        let limit = MemoryLimit::new(controls.memory.unwrap_or(usize::MAX));
        let state = State { settings, controls, problem: None, last_read, read_at: Instant::now() };
        Ok(Self { path, limit, state: Mutex::new(state) })
    }

    /// For a database that is about to open. The file is read again, as only open databases poll it.
    pub fn settings(&self) -> Settings {
        let (parsed, mut state) =
            (read(&self.path).and_then(|text| parse(&text)), lock(&self.state));
        if let Ok(parsed) = parsed {
            (state.settings, state.controls) = parsed;
            self.limit.set_without_waiting(state.controls.memory.unwrap_or(usize::MAX));
        }
        let mut settings = state.settings.clone();
        settings.audit_one_in = state.controls.audit.unwrap_or(0);
        settings.memory_limit =
            (state.controls.memory != Some(usize::MAX)).then(|| self.limit.clone());
        settings
    }

    /// The values that are in force, and a warning if the file's present text is refused.
    pub fn poll(&self) -> (Controls, Option<String>) {
        let mut state = lock(&self.state);
        if state.read_at.elapsed() >= LEAST_INTERVAL {
            let text = read(&self.path);
            // A file that is being written may be cut short, so a text counts only once it is read twice.
            if text == state.last_read {
                match text.clone().and_then(|text| parse(&text)) {
                    Ok(parsed) => {
                        ((state.settings, state.controls), state.problem) = (parsed, None)
                    }
                    Err(cause) => state.problem = Some(cause),
                }
            }
            (state.last_read, state.read_at) = (text, Instant::now());
        }
        let warning =
            |cause| format!("{:?} is refused, and the last good setting stays: {cause}", self.path);
        (state.controls, state.problem.as_ref().map(warning))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_as_people_save_it_gives_the_clean_files_setting() {
        let described =
            |text| parse(text).map(|(settings, controls)| format!("{settings} {controls}"));
        let clean = described("auto:8+audit:5;events=off\nskipstone.gate=false");
        let expected =
            "auto:8;events=off skipstone.gate=false, skipstone.memory=unlimited, skipstone.audit=5";
        assert_eq!(clean.as_deref(), Ok(expected));
        let saved = "\u{feff}# A canary\r\n auto:8+audit:5; \r\n\r\nevents=off\r\nskipstone.gate = false\r\n";
        assert_eq!(described(saved), clean);
        assert!(described("auto:8\nskipstone.gate=maybe").unwrap_err().contains("true or false"));
        assert!(described("\n# Nothing\n").unwrap_err().contains("empty"));
    }

    #[test]
    fn a_database_that_opens_later_gets_the_last_good_setting() {
        let path = std::env::temp_dir().join(format!("skipstone-setting-{}", std::process::id()));
        std::fs::write(&path, "auto:8").unwrap();
        let file = SettingFile::open(&path).unwrap();
        for text in ["off+memory:1KiB", "auto:nine"] {
            std::fs::write(&path, text).unwrap();
            assert_eq!(format!("{:#}", file.settings()), "off+memory:1024");
        }
        std::fs::remove_file(path).unwrap();
    }
}
