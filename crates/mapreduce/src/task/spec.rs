//! What the driver tells its tasks. Driver and tasks are always the same build.

use std::ops::Range;

use mrjoin_plan::source::Estimate;
use mrjoin_rows::side::{Side, Sides};
use serde::{Deserialize, Serialize};

use crate::prepared::KeyHash;

/// The names that the shipped files have in a task's directory.
pub(crate) const JOB_FILE: &str = "job.json";
pub(crate) const SPEC_FILE: &str = "task.json";

/// What each task's file of malformed rows is called, before its number.
pub(crate) const REJECTS_PREFIX: &str = "_rejects-";

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Work {
    /// Map both sides to packed lines, and reduce those.
    Shuffle { buckets: usize },
    /// Join the whole of both sides, as the local runner would.
    Alone { sizes: Sides<Estimate> },
    /// Load all of one side, and join a share of the other with it.
    Broadcast { held: Side },
    /// Join each record part with the station part of the same number.
    Merge { hash: KeyHash },
    /// Map the records to prepared lines.
    Prepare,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FileRef {
    /// A URL, or the name of a file from the distributed cache.
    pub url: String,
    /// What messages call it.
    pub name: String,
    /// Unknown for a file that an earlier job of the same plan writes.
    pub size: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Spec {
    pub work: Work,
    pub files: Sides<Vec<FileRef>>,
    pub is_prepared: Sides<bool>,
    /// Whether tasks read and write the files themselves.
    pub is_direct: bool,
    pub output: String,
    /// Where a task that fails leaves its message: many clusters keep no logs that a client can fetch.
    pub last_words: Option<String>,
    /// What the names of direct tasks' parts end in.
    pub extension: String,
    /// The file systems that the driver could reach only through `hadoop fs`.
    pub through_shell: Vec<String>,
    pub memory: usize,
    /// About how much each map task reads.
    pub bytes_per_task: u64,
    pub threads: usize,
}

/// One line of a direct job's input: all that one map task reads.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub task: usize,
    /// Indexes into [`Spec::files`], each with a range of bytes.
    pub ranges: Sides<Vec<(usize, Range<u64>)>>,
}
