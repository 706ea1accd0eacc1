//! Reports on the filters on disk. Nothing here writes to a database, or takes its lock.

pub(crate) mod advice;
mod any_filter;
mod findings;
pub(crate) mod html;
mod measure;
pub(crate) mod model;
pub(crate) mod probe;
mod report;
#[cfg(feature = "slatedb")]
mod slate;
pub(crate) mod target;
pub(crate) mod verify;
