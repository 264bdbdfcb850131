//! How a budget of memory is divided. Every fraction of it is decided here.
//!
//! Where a join spills decides the order of its rows. So no limit on a hash table, and no number of
//! partitions, may depend on the number of threads.

use mrjoin_rows::batch::Row;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::stored::LONG_HEADER;
use serde::{Deserialize, Serialize};

use crate::hash_table::HashTable;

/// What a thread needs for its block and its rows, and the most output that it holds back.
const THREAD_BYTES: usize = 8 << 20;
/// Sorting a run of the shortest rows takes this many times its size, with its index and output.
const RUN_GROWTH: usize = 4;
const MAX_RUN_BYTES: usize = 32 << 20;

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

    /// A process that reads and writes all the files itself keeps an eighth for their buffers.
    pub fn beside_files(memory: usize, sorts: bool) -> Self {
        Self::new(memory / 8 * 7, sorts)
    }
}

/// The memory that a hash table takes for `rows` rows of text, of `bytes` bytes in all.
pub fn table_size(bytes: u64, rows: u64) -> u64 {
    // A stored row gains a header of four bytes, and loses its line end.
    HashTable::size_of((bytes + rows * 3) as usize, rows as usize) as u64
}

/// No less than what `rows` would add to a hash table. Their orders must be empty.
pub fn table_size_bound(rows: &[Row]) -> usize {
    let stored = |row: &Row| LONG_HEADER + row.key.len() + row.label.len() + row.value.len();
    HashTable::size_of(rows.iter().map(stored).sum(), rows.len())
}

/// The largest [`table_size`] that a join on many threads holds without partitioning. The rest of
/// its memory is for the threads' blocks and output.
pub fn table_limit(memory: usize) -> usize {
    memory / 4 * 3
}

/// The size at which a caller that can finish keys early should do so, if its table spills at
/// `table_limit`. The margin takes one more block, so that only a single heavy key ever spills.
pub fn early_finish_limit(table_limit: usize) -> usize {
    table_limit / 5 * 4
}

/// Whether the rows that an early finish had to keep take so much of `early_finish_limit` that the
/// next one would come soon, and mostly copy them again.
pub fn is_heavy_remainder(table_size: usize, early_finish_limit: usize) -> bool {
    table_size > early_finish_limit / 2
}

/// For bytes that are set aside and read back once, in order, which a file does nearly as well.
pub fn spool(memory: usize) -> usize {
    memory / 64
}

/// For rows that wait in a mapper's buckets until they fill a line. The rest is for its blocks.
pub fn packing(resources: &Resources) -> usize {
    (resources.memory / 2).max(resources.block_size)
}

/// What a row of an as-of or interval look-up takes beside its hash table's share, at worst: its
/// positions, its entry, and the group of a key that it alone has.
pub const RANGE_BYTES_PER_ROW: usize = 128;

/// For each sorter of an enrichment whose look-up tables take `held` bytes. Two are at work at a
/// time, and a third share is for the rows that wait between them.
pub(crate) fn enrich_sorter(memory: usize, held: usize) -> usize {
    memory.saturating_sub(held) / 5 * 2
}

/// The memory of a join that may spill.
#[derive(Clone, Copy)]
pub(crate) struct JoinBudget {
    /// A larger hash table spills.
    pub table: usize,
    /// For the partitions of both sides. What they hold beyond it goes to a temporary file.
    partitions: usize,
    /// For each thread that joins partitions, while they are still in memory.
    partition_join: usize,
}

impl JoinBudget {
    /// After a spill, the partitions take half, and the threads that join them the other half. Each
    /// has a quarter, however many there are; see [`Self::partition_threads`].
    pub fn parallel(memory: usize) -> Self {
        Self { table: table_limit(memory), partitions: memory / 2, partition_join: memory / 4 }
    }

    /// For a join on one thread. The table has only half, since its caller holds blocks of both
    /// sides, and since the table is still there while its rows move to the partitions.
    pub fn serial(memory: usize) -> Self {
        Self { table: memory / 2, partitions: memory / 4, partition_join: memory / 4 * 3 }
    }

    /// For the join of one of this join's partitions, which have been divided `depth` times.
    ///
    /// Half is for its table, but no less than a block: finer work would save nothing and take far
    /// longer. The partitions of each deeper level have half as much as the last, so that all levels
    /// together fit in the other half.
    pub fn for_partition(self, depth: u64, block_size: usize) -> Self {
        let memory = self.partition_join;
        let (table, partitions) = ((memory / 2).max(block_size), memory >> (depth + 1).min(16));
        Self { table, partitions, partition_join: memory }
    }

    /// For the partitions of one side.
    pub fn partitions_per_side(self) -> usize {
        self.partitions / 2
    }

    /// How many threads can join partitions at once, if the largest has this many bytes of build
    /// rows. With its index, a table of the shortest rows takes up to eight times their size.
    pub fn partition_threads(self, largest: usize, resources: &Resources) -> usize {
        let each = self.partition_join.min(largest * 8);
        ((resources.memory - self.partitions) / each.max(1)).clamp(1, resources.threads)
    }
}

/// The most partitions of a join that leave each side of each a page of 32 KB to write at once.
pub(crate) fn most_partitions(memory: usize) -> usize {
    memory >> 17
}

/// How many threads a join can afford.
pub(crate) fn join_threads(resources: &Resources) -> usize {
    resources.threads_holding(THREAD_BYTES)
}

/// How much output a thread of a join holds while it waits for its turn: a sixteenth of the memory
/// for all of them, since the table may have most of the rest.
pub(crate) fn join_output(resources: &Resources) -> usize {
    (resources.memory / resources.threads / 16).clamp(resources.block_size, THREAD_BYTES)
}

/// The memory of a sorter: half holds the rows in their buckets, and half sorts them.
#[derive(Clone, Copy)]
pub(crate) struct SortBudget {
    pub buckets: usize,
    sorting: usize,
    block_size: usize,
}

impl SortBudget {
    pub fn new(resources: &Resources) -> Self {
        let half = resources.memory / 2;
        Self { buckets: half, sorting: half, block_size: resources.block_size }
    }

    /// The most buckets that leave each a page of 32 KB to write at once.
    pub fn most_buckets(self) -> usize {
        self.buckets >> 15
    }

    /// The largest bucket that is sorted in one run. Two threads can each sort one of this size.
    pub fn run_limit(self) -> usize {
        (self.sorting / (2 * RUN_GROWTH)).max(self.block_size).min(MAX_RUN_BYTES)
    }

    /// How many of `threads` can each sort a run of `run_bytes`, and hold `extra` bytes beside it.
    pub fn threads(self, threads: usize, run_bytes: usize, extra: usize) -> usize {
        (self.sorting / (run_bytes * RUN_GROWTH + extra).max(1)).clamp(1, threads)
    }

    /// How much output a thread holds: enough for a whole run's to be ready by its turn.
    pub fn output(self, run_bytes: usize) -> usize {
        (2 * run_bytes).min(self.run_limit()).max(self.block_size)
    }

    /// For one of `threads` to divide a bucket that has been divided `depth` times since it was
    /// filled. All threads have a quarter at the first level, and half as much at each deeper one,
    /// so that the sum is bounded.
    pub fn division(self, threads: usize, depth: u32) -> usize {
        (self.sorting / (4 * threads)).unbounded_shr(depth)
    }
}
