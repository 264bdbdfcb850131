//! What the driver tells its tasks. Driver and tasks are always the same build.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use mrjoin_plan::plan::{Method, Plan, Stage};
use mrjoin_rows::side::Side;
use serde::{Deserialize, Serialize};

/// The name that a [`TaskSpec`] has in a task's directory.
pub(crate) const SPEC_FILE: &str = "task.json";
/// What each task's file of malformed rows is called, before its number.
pub(crate) const REJECTS_PREFIX: &str = "_rejects-";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct TaskSpec {
    pub plan: Plan,
    /// The stage of the plan that this job runs.
    pub stage: usize,
    /// The files of each input of that stage.
    pub files: BTreeMap<usize, Vec<FileRef>>,
    /// Whether tasks read and write the files themselves.
    pub is_direct: bool,
    pub output: String,
    /// Where a task that fails leaves its error.
    pub last_words: Option<String>,
    /// What the names of direct tasks' parts end in.
    pub extension: String,
    /// The file systems that the driver could reach only through `hadoop fs`.
    pub through_shell: BTreeSet<String>,
    pub memory: usize,
    pub threads: usize,
    /// About how many map tasks there are.
    pub maps: u64,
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

/// One line of a direct job's input: what one map task reads of the [`shared_inputs`].
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub task: usize,
    /// Each is an input, the index of one of its files, and a range of that file's bytes.
    pub ranges: Vec<(usize, usize, Range<u64>)>,
}

/// The inputs that the map tasks of a stage divide among them. Of any other input a task reads
/// everything, or in a merge the parts that go with its own.
pub(crate) fn shared_inputs(stage: &Stage) -> Vec<(Side, usize)> {
    let mut inputs = stage.inputs();
    // A merge's left parts go with its right ones.
    let is_merge = matches!(stage.method(), Some(Method::Merge { .. }));
    inputs.retain(|&input| !(stage.copies(input) || (is_merge && input.0 == Side::Left)));
    inputs
}
