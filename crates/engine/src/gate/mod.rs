//! The gate, which answers reads of absent keys, prefixes and ranges before RocksDB searches any
//! memtable or table. `docs/gate.md` explains why its answers are right.
//!
//! Readers (`lookup`, `seek`) probe a snapshot of one SuperVersion's filters (`snapshot`, `probe`),
//! and take no lock. The `publisher` builds a new snapshot for each new SuperVersion (`family`,
//! `index`), and readers find it in `views`.

mod answers;
mod check;
mod counters;
mod family;
mod index;
mod lookup;
mod probe;
mod publisher;
mod ranges;
mod seek;
mod snapshot;
mod state;
mod views;

pub use self::answers::GateAnswers;
pub use self::probe::SearchMemtables;
pub use self::publisher::Changed;
pub use self::state::Gate;
