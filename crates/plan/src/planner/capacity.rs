//! What the planner is told of a runner, and what it decides for a join.

use mrjoin_rows::side::Sides;

use crate::plan::Method;

/// A task with more than this makes a retry too dear.
const GREATEST_SHARE: u64 = 2 << 30;

/// What a runner has to offer.
pub struct Capacity {
    /// For the one process, or for each task.
    pub memory: usize,
    /// The number of parts that the user has asked for.
    pub parts: Option<usize>,
    /// Whether the result is a directory, and not the parts one after another.
    pub writes_directory: bool,
    /// Absent if one process does all the work.
    pub cluster: Option<Cluster>,
}

/// How a runner's tasks are best used.
#[derive(Clone, Copy)]
pub struct Cluster {
    /// How many tasks run at once.
    pub slots: u64,
    /// Fewer bytes than this are not worth another task.
    pub least_share: u64,
    /// Up to this many bytes, one task is done sooner than several. Absent if none can work alone.
    pub one_task_bytes: Option<u64>,
    /// Up to this many bytes, one reducer is done sooner than several.
    pub one_reducer_bytes: Option<u64>,
}

impl Cluster {
    /// How many tasks should share `bytes`.
    pub fn tasks_for(&self, bytes: u64) -> u64 {
        let wanted = bytes.div_ceil(self.least_share).min(self.slots);
        wanted.max(bytes.div_ceil(GREATEST_SHARE)).max(1)
    }

    /// How many reducers should share a shuffle of `bytes`.
    pub fn reducers_for(&self, bytes: u64) -> usize {
        let reducers = self.tasks_for(bytes / 2) as usize;
        // The partitioner multiplies by 31, so with 31 reducers only the last byte of a key would count.
        if Some(bytes) <= self.one_reducer_bytes {
            1
        } else {
            reducers + usize::from(reducers.is_multiple_of(31))
        }
    }
}

pub(super) struct Choice {
    pub method: Method,
    pub reason: String,
    /// The sides that a merge must first partition and sort.
    pub needs_preparing: Sides<bool>,
}

impl Choice {
    pub fn new(method: Method, reason: impl Into<String>) -> Self {
        Self { method, reason: reason.into(), needs_preparing: Sides::default() }
    }

    pub fn merges_into(&self, parts: usize) -> bool {
        matches!(self.method, Method::Merge { partitions, .. } if partitions == parts)
    }
}
