//! What the user should know of, for as long as its cause lasts.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::sync::lock;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Reopening,
    Threads,
    FactoryDropped,
    FactoryBypassed,
    Audit,
    DeadSidecars,
    UnwrittenSidecar,
    KeyOrder,
    SmallerFilter,
    Unserved,
    PolicyBypassed,
    UnmatchedName,
    SettingFile,
}

/// At most one on each topic for the database, and for each column family.
#[derive(Default)]
pub struct Warnings(Mutex<BTreeMap<(Option<String>, Topic), String>>);

impl Warnings {
    /// `None` clears the warning. A new one is logged.
    pub fn set(&self, topic: Topic, warning: Option<impl Into<String>>) {
        self.replace((None, topic), warning.map(Into::into));
    }

    /// The same for a column family, which is the subject of `predicate`.
    pub fn set_for(&self, family: &str, topic: Topic, predicate: Option<impl AsRef<str>>) {
        let warning = predicate.map(|it| format!("column family {family:?} {}", it.as_ref()));
        self.replace((Some(family.to_owned()), topic), warning);
    }

    fn replace(&self, key: (Option<String>, Topic), warning: Option<String>) {
        let Some(warning) = warning else { return drop(lock(&self.0).remove(&key)) };
        let before = lock(&self.0).insert(key, warning.clone());
        if before.as_ref() != Some(&warning) {
            tracing::warn!("{warning}");
        }
    }

    pub fn has(&self, family: &str, topic: Topic) -> bool {
        lock(&self.0).contains_key(&(Some(family.to_owned()), topic))
    }

    pub(super) fn forget_family(&self, name: &str) {
        lock(&self.0).retain(|(family, _), _| family.as_deref() != Some(name));
    }

    pub(super) fn list(&self) -> Vec<String> {
        lock(&self.0).values().cloned().collect()
    }
}
