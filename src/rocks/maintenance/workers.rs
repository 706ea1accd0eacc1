//! One thread for the whole process, which takes up new sidecars and keeps memory limits balanced.
//! It ends when the last installation goes.

use std::sync::Mutex;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use crate::rocks::sys::{lock, shield};
use crate::rocks::tables::catalog::Registry;

const SIDECAR_INTERVAL: Duration = Duration::from_secs(1);

/// Lets the tables of one compaction arrive together.
const GATHERING: Duration = Duration::from_millis(20);

static TENDER: Mutex<Option<Thread>> = Mutex::new(None);

pub(crate) fn start() -> std::io::Result<()> {
    let mut tender = lock(&TENDER);
    if tender.is_none() {
        let thread = thread::Builder::new().name("skipstone".to_owned()).spawn(tend)?;
        *tender = Some(thread.thread().clone());
    }
    Ok(())
}

pub(crate) fn wake() {
    lock(&TENDER).as_ref().inspect(|thread| thread.unpark());
}

fn tend() {
    let mut watched = Instant::now();
    loop {
        thread::park_timeout(SIDECAR_INTERVAL.saturating_sub(watched.elapsed()));
        thread::sleep(GATHERING);
        let mut tender = lock(&TENDER);
        let registries = Registry::all();
        if registries.is_empty() {
            *tender = None;
            return;
        }
        drop(tender);
        let due = watched.elapsed() >= SIDECAR_INTERVAL;
        if due {
            watched = Instant::now();
        }
        for registry in registries {
            shield((), || {
                if due {
                    registry.watch.look(&registry);
                }
                registry.config.memory_limit.as_ref().inspect(|limit| limit.balance_if_disturbed());
            });
        }
    }
}
