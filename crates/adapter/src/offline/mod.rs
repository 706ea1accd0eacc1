//! A database's files, read without opening it. The database may be open in another process meanwhile.

pub mod backfill;
pub mod key_space;
pub mod last_run;
pub mod live_tables;
pub mod logged_traffic;
pub mod manifest;
pub mod other_formats;
pub mod places;
