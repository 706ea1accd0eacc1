//! The filters themselves: hashing, sizing, layouts and vector code. `format` frames them for
//! storage.

pub mod aligned;
pub mod bloom;
pub mod compact;
pub mod hash;
pub mod hash_list;
pub mod kernel;
pub mod layout;
pub mod range;
mod shrink;
pub mod word;
