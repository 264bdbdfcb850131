//! Which side to hold in memory, and whether to partition.

use mrjoin_engine::memory::{table_limit, table_size};
use mrjoin_rows::side::{Side, Sides};
use mrjoin_rows::units::size;

use crate::job::Job;
use crate::shim::Holding;
use crate::source::Estimate;

/// Stations this small are held whatever the records' size: nothing is gained by swapping.
const SMALL_TABLE_BYTES: u64 = 8 << 20;
/// Records this small are held rather than stations of unknown size.
const MODEST_TABLE_BYTES: u64 = 64 << 20;

/// Beyond this size, missing the cache on every look-up costs more than partitioning does.
const SLOW_TABLE_BYTES: u64 = 128 << 20;

pub struct Plan {
    pub holding: Holding,
    pub reason: String,
    /// The memory for the join; the rest is for sorting and for buffers.
    pub join_memory: usize,
    pub sort_memory: usize,
    /// A guess at the size of the output.
    pub output_bytes: u64,
}

impl Plan {
    /// `partitioned` is the user's choice, if any. `is_arranged` if the rows are sorted or in parts.
    pub fn new(
        job: &Job,
        estimates: Sides<Option<Estimate>>,
        partitioned: Option<bool>,
        is_arranged: bool,
        memory: usize,
    ) -> Self {
        let (join_memory, sort_memory) =
            if is_arranged { (memory / 8 * 3, memory / 2) } else { (memory / 8 * 7, 0) };
        let tables = Sides::new(|side| estimates[side].map(|it| table_size(it.bytes, it.rows)));
        let side = match (tables.left, tables.right) {
            // Only the streamed side keeps its --order-by column.
            _ if job.key_options.order_by.is_some() => Side::Left,
            (Some(left), Some(right)) if left > right.max(SMALL_TABLE_BYTES) => Side::Right,
            (None, Some(right)) if right < MODEST_TABLE_BYTES => Side::Right,
            _ => Side::Left,
        };
        let limit = table_limit(join_memory) as u64;
        let fits = tables[side].is_none_or(|bytes| bytes <= limit);
        let need = tables[side].map(|bytes| {
            format!(
                "the {side} need about {} of the {} that a look-up table may take",
                size(bytes),
                size(limit)
            )
        });
        let need = need.unwrap_or_else(|| {
            format!(
                "the size of the {side} is unknown; both sides are partitioned if they outgrow {}",
                size(limit)
            )
        });
        let both_fit =
            Side::BOTH.iter().all(|&side| tables[side].is_some_and(|bytes| bytes <= limit / 3));
        let is_slow = both_fit && tables[side].is_some_and(|bytes| bytes > SLOW_TABLE_BYTES);
        let reason = match partitioned {
            Some(_) => format!("--strategy asks for it; {need}"),
            None if is_slow => format!(
                "{need}, but both sides fit in memory, and partitions small enough for the cache are faster"
            ),
            None => need,
        };
        let output_bytes = Side::BOTH
            .iter()
            .map(|&side| estimates[side].map_or(1 << 28, |it| it.bytes))
            .sum::<u64>()
            / 2
            * 3;
        let holding = Holding {
            side,
            expected_bytes: tables[side],
            partitioned: partitioned.unwrap_or(!fits || is_slow),
        };
        Self { holding, reason, join_memory, sort_memory, output_bytes }
    }
}

pub fn strategy_name(partitioned: bool) -> &'static str {
    if partitioned { "reduce" } else { "broadcast" }
}
