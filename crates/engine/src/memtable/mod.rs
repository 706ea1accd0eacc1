//! The Bloom filter that Skipstone keeps for each memtable of a gated column family.

mod atomics;
mod filter;

pub use self::filter::MemtableFilter;
