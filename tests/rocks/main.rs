//! Skipstone on the real RocksDB.

mod adoption;
mod auto;
mod backfill;
mod boundary;
mod crashes;
mod damage;
mod faults;
mod fixture;
mod gate;
mod gate_threads;
mod golden;
mod limit;
mod memory;
mod monitoring;
mod old_releases;
mod oracle;
mod refusals;
mod shim;
mod sidecars;
mod trial;
