//! Giving a new table its filters, while a flush, a compaction or `SstFileWriter` writes it.

pub mod extra_filters;
pub mod filter_block;
pub mod sizing;
