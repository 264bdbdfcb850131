//! Typed formats and partitioned directories.

mod other_tools;
mod partitions;
mod typed;

/// Ways to run one join, each of which leaves a directory of parts.
const RUNS: [&str; 6] = [
    "--reducers 1",
    "--reducers 3 --sorted --memory 1M",
    "--reducers 1 --strategy reduce --memory 1K",
    "--reducers 2 --strategy merge",
    "--runner sort",
    "--runner sort --strategy reduce --reducers 2",
];

/// For a script, the command that writes and checks files with other libraries.
pub const TOOLS: &str = "$PROJECT/tests/warehouse/tools/other_tools.py";
