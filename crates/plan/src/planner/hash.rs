//! For a join in one process: which side to build the hash table from, and whether to partition.

use mrjoin_engine::memory::{MemoryGrant, table_limit};
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::units::size;

use crate::job::Job;
use crate::plan::{Build, Strategy};

/// A left side this small is the build side whatever the other's size: swapping would gain nothing.
const SMALL_TABLE_BYTES: u64 = 8 << 20;
/// A right side this small is a better build side than a left side of unknown size.
const MODEST_TABLE_BYTES: u64 = 64 << 20;
/// Beyond this size, missing the cache on every look-up costs more than partitioning does.
const SLOW_TABLE_BYTES: u64 = 128 << 20;

/// `tables` are the sizes that each side would have as a hash table. Also returns the reason.
pub fn choose_build(
    job: &Job,
    tables: Sides<Option<u64>>,
    strategy: Strategy,
    memory: MemoryGrant,
) -> (Build, String) {
    let side = match (tables.left, tables.right) {
        // Only the probe side keeps its --order-by column.
        _ if job.key_options.order_by.is_some() => Side::Left,
        (Some(left), Some(right)) if left > right.max(SMALL_TABLE_BYTES) => Side::Right,
        (None, Some(right)) if right < MODEST_TABLE_BYTES => Side::Right,
        _ => Side::Left,
    };
    let limit = table_limit(memory.join) as u64;
    let need = match tables[side] {
        Some(bytes) => format!(
            "the {side} need about {} of the {} that a look-up table may take",
            size(bytes),
            size(limit)
        ),
        None => format!(
            "the size of the {side} is unknown; both sides are partitioned if they outgrow {}",
            size(limit)
        ),
    };
    let both_fit =
        Side::BOTH.iter().all(|&side| tables[side].is_some_and(|bytes| bytes <= limit / 3));
    let (partitioned, reason) = if strategy != Strategy::Auto {
        (strategy == Strategy::Reduce, format!("--strategy asks for it; {need}"))
    } else if both_fit && tables[side] > Some(SLOW_TABLE_BYTES) {
        (
            true,
            format!(
                "{need}, but both sides fit in memory, and partitions small enough for the cache are faster"
            ),
        )
    } else {
        (tables[side] > Some(limit), need)
    };
    (Build { side, expected_bytes: tables[side], partitioned }, reason)
}
