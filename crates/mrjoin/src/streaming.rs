//! Hadoop Streaming apart from any query: the harness, and the tasks of the jobs that a run submits.

use std::ffi::OsString;

use mrjoin_rows::strings::printable;
use mrjoin_rows::{ErrorKind, Result};
use mrjoin_streaming::args::StreamingJob;
use mrjoin_streaming::harness;

use crate::machine;

/// Runs any Streaming job on this machine, with `sort` as the shuffle. `args` are what would follow
/// `hadoop jar hadoop-streaming.jar`. The tasks' stderr is passed on, as Hadoop's local mode does.
///
/// Returns the job's counters and its output directory, as text.
pub fn run_job(args: &[OsString]) -> Result<String> {
    let job = StreamingJob::parse(args).map_err(|error| error.with_kind(ErrorKind::Usage))?;
    let defaults = harness::Options::default();
    let options = harness::Options { memory: defaults.memory.min(machine::memory()), ..defaults };
    let counters = harness::run(args, &options)?;
    Ok(format!("{counters}\nOutput directory: {}", printable(&job.output)))
}

/// Runs this process as the mapper or the reducer of a job that [`run`](crate::run) has submitted.
pub fn run_task() -> Result<()> {
    mrjoin_mapreduce::task::run()
}
