//! Reports on the filters on disk. Nothing here writes to a database, or takes its lock.

pub(crate) mod advice;
mod findings;
pub(crate) mod html;
mod measure;
pub(crate) mod probe;
pub(crate) mod report;
pub(crate) mod subject;
pub(crate) mod verify;
