//! How memory is divided among filters: by level when a table is written, and under a memory limit
//! afterwards. There is no I/O here.

pub mod fit;
pub mod limit;
pub mod tree;
