//! An open database: the interceptor that sends its reads through the gate, its events, and its column
//! families and memtables as the engine sees them.

mod controls;
pub(crate) mod destroy;
mod events;
pub mod family;
mod info_log;
mod memtable;
mod properties;
pub mod reads;
pub(crate) mod setup;
