//! The gate: answers absent keys and prefixes before RocksDB looks for them. `docs/gate.md` says why
//! it is right. Uses `tables`, `sst` and `sys`.

mod family;
mod index;
mod lookup;
pub(super) mod memtable;
pub(super) mod passage;
mod probe;
mod protocol;
mod publisher;
mod ranges;
mod seek;
pub(super) mod state;
mod sync;
mod tally;
mod version;
