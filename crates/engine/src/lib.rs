//! The hash join, the look-ups and the sorter, which spill to disk rather than outgrow their memory.
//!
//! The engine takes batches of keyed bytes, and writes finished rows. It knows nothing of where
//! they come from or what format they have.
//!
//! [`spilling_join`] is the join itself, and [`hash_join`] feeds it from scanners on many threads.
//! Their rows go through an [`outlet`], to a stream or to the sorter in [`sort`].
//! [`enrich`] adds the columns of any number of look-up tables to one table.

mod arena;
pub mod buckets;
pub mod counters;
mod deferred_probe;
pub mod enrich;
pub mod hash_join;
mod hash_table;
mod heavy_key;
mod index;
mod matcher;
pub mod memory;
pub mod outlet;
pub mod partitions;
mod row_ref;
pub mod scatter;
pub mod sort;
pub mod spilling_join;
mod template;
