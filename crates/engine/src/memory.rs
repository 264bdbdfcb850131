//! How a budget of memory is divided. Every fraction of it is decided here.

use serde::{Deserialize, Serialize};

use crate::hash_table::HashTable;

/// What one stage may use.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemoryGrant {
    pub join: usize,
    pub sort: usize,
}

impl MemoryGrant {
    /// A stage that sorts its rows, or divides them into parts, leaves half to the sorter.
    pub fn new(memory: usize, sorts: bool) -> Self {
        let sort = if sorts { memory / 2 } else { 0 };
        Self { join: memory - sort, sort }
    }
}

/// The memory that a look-up table takes for `rows` rows of `bytes` bytes in all.
pub fn table_size(bytes: u64, rows: u64) -> u64 {
    HashTable::size_of((bytes + rows * 3) as usize, rows as usize) as u64
}

/// The largest [`table_size`] that an engine with this much memory holds without partitioning.
pub fn table_limit(memory: usize) -> usize {
    memory / 4 * 3
}
