//! The hash join and the sorter, which spill to disk rather than outgrow their memory.
//!
//! The engine takes batches of keyed bytes from scanners, and writes finished rows. It knows
//! nothing of where they come from or what format they have.

mod arena;
pub mod buckets;
pub mod counters;
pub mod hash_join;
pub mod hash_table;
mod index;
pub mod joiner;
mod late;
pub mod matcher;
pub mod memory;
pub mod outlet;
pub mod partitions;
pub mod sort;
mod template;
