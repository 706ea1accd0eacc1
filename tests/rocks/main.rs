//! Skipstone on the real RocksDB.

mod adoption;
mod damage;
mod fixture;
mod gate;
mod gate_threads;
mod memory;
mod oracle;
mod refusals;
mod shim;
