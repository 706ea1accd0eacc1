//! What RocksDB calls.

mod policy;
pub(super) mod shim;
