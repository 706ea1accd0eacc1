//! Skipstone on the real RocksDB.

mod adoption;
mod auto;
mod backfill;
mod damage;
mod fixture;
mod gate;
mod gate_threads;
mod limit;
mod memory;
mod oracle;
mod refusals;
mod shim;
mod sidecars;
