//! What RocksDB calls, through the adapter. Each hook only hands over to the folders beneath, and lets
//! no panic out. Uses all of `rocks` but `binding`.

mod events;
mod memtable;
mod new_sidecars;
mod policy;
mod properties;
mod reads;
mod shim;
mod sizing;
