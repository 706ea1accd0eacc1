//! Reports on the filters on disk. A [`target`] leads to a [`store`] of tables, and the report, [`verify`] and
//! [`probe`] work over any store. Nothing here writes to a database or takes its lock.

pub mod advice;
pub mod any_filter;
pub mod html;
mod measure;
pub mod model;
pub mod probe;
pub mod report;
mod rocks;
mod stock_advice;
pub mod store;
pub mod table_findings;
pub mod target;
pub mod text;
mod tree_findings;
pub mod verify;
pub mod ways_in;
