//! An open database: the interceptor that sends its reads through the gate, its events, and its column
//! families and memtables as the engine sees them.

pub(crate) mod destroy;
mod events;
mod controls;
mod info_log;
pub mod family;
mod memtable;
mod properties;
pub mod reads;
pub(crate) mod setup;
