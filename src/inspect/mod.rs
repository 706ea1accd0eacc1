//! Reports on the filters on disk: `target` finds a `store` of tables, and `report`, `verify` and
//! `probe` work over any store. It may use `rocks` and `slate` to read, but never `cli`, and it
//! neither writes to a database nor takes its lock.

pub(crate) mod advice;
mod any_filter;
pub(crate) mod html;
mod measure;
pub(crate) mod model;
pub(crate) mod probe;
mod report;
mod rocks;
#[cfg(feature = "slatedb")]
mod slate;
mod stock_advice;
mod store;
mod table_findings;
pub(crate) mod target;
mod tree_findings;
pub(crate) mod verify;
