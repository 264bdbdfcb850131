//! What a stage is given, and what it gives back.

use std::collections::BTreeMap;

use mrjoin_engine::counters::{Counters, JoinStats};
use mrjoin_engine::sort::{Partitioner, SortSpec};
use mrjoin_formats::format::ScanContext;
use mrjoin_formats::split::Split;
use mrjoin_rows::partition::partition_of;
use mrjoin_rows::resources::Resources;
use mrjoin_rows::sink::Sink;

use crate::plan::{Join, Plan};

/// The part of a stage that one process runs.
pub struct Share {
    /// What to read, under the numbers of the plan's inputs. A merge has one split for each part.
    pub splits: BTreeMap<usize, Vec<Split>>,
    /// The number of the first part that a merge is given.
    pub first_partition: usize,
    /// Whether this share accounts for the rows that every task of a broadcast reads.
    pub is_first: bool,
    /// Bytes that sort the shares of an input as its rows come.
    pub place: Vec<u8>,
    /// How many shares the stage has.
    pub tasks: u64,
    /// Some of the keys to come. They help a sorter to divide its work evenly.
    pub sample: Vec<Vec<u8>>,
}

impl Default for Share {
    fn default() -> Self {
        Self {
            splits: BTreeMap::new(),
            first_partition: 0,
            is_first: true,
            place: Vec::new(),
            tasks: 1,
            sample: Vec::new(),
        }
    }
}

/// The [`Share::place`] of what starts at byte `start` of the file, or in the task, with this number.
pub fn place(number: usize, start: u64) -> Vec<u8> {
    [&(number as u32).to_be_bytes()[..], &start.to_be_bytes()].concat()
}

/// What a stage found.
#[derive(Default)]
pub struct StageStats {
    pub join: JoinStats,
    /// Whether a hash join had to partition its sides, which the plan may not have foreseen.
    pub was_partitioned: bool,
}

impl From<Counters> for StageStats {
    fn from(counters: Counters) -> Self {
        Self { join: JoinStats { counters, ..JoinStats::default() }, was_partitioned: false }
    }
}

/// A guess at the size of a join's result.
pub(super) fn output_bytes(plan: &Plan, join: &Join) -> u64 {
    (plan.inputs[join.inputs.left].bytes() + plan.inputs[join.inputs.right].bytes()) / 2 * 3
}

/// How rows must be arranged on their way to `sink`. None if they can go there as they come.
pub(super) fn sort_spec(sorted: bool, sink: &dyn Sink, expected_bytes: u64) -> Option<SortSpec> {
    let parts = sink
        .parts()
        .map(|count| (count, Box::new(move |key: &[u8]| partition_of(key, count)) as Partitioner));
    (sorted || parts.is_some()).then_some(SortSpec {
        parts,
        sorted,
        sample: Vec::new(),
        expected_bytes,
    })
}

pub(super) fn with_memory(context: &ScanContext, memory: usize) -> Resources {
    Resources { memory, ..context.resources.clone() }
}
