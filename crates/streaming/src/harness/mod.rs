//! Runs a Hadoop Streaming job on one machine, from the jar's own arguments, with the system's
//! `sort` as the shuffle.
//!
//! ```text
//! split -> mapper -> Collector -> Spills -> sort -> reducer -> part-NNNNN
//! ```

mod attempt;
mod collector;
mod input;
mod job;
mod lines;
mod order;
mod output;
mod paths;
mod process;
mod program;
mod records;
mod refusals;
mod schedule;
mod shipping;
mod sort;
mod spills;
mod splits;
mod task_log;
mod tasks;

use std::ffi::OsString;
use std::path::PathBuf;
use std::{env, thread};

use mrjoin_rows::Result;

use crate::args::StreamingJob;

pub use crate::counters::Counters;

/// How much of the machine a job may use. None of this changes a correct job's result.
#[derive(Clone, Debug)]
pub struct Options {
    pub parallel_tasks: usize,
    /// Bytes for the shuffle, shared by the running tasks. Their programs use their own.
    pub memory: usize,
    pub temp_dir: PathBuf,
    /// Whether to keep warnings and the stderr of successful tasks to ourselves.
    pub quiet: bool,
    /// Whether shipped programs are known not to be written to, and so need not be copied.
    pub links_programs: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            parallel_tasks: thread::available_parallelism().map_or(1, usize::from),
            memory: 1 << 30,
            temp_dir: env::temp_dir(),
            quiet: false,
            links_programs: false,
        }
    }
}

/// Runs the job that `args`, the arguments after `hadoop jar hadoop-streaming.jar`, describe.
pub fn run(args: &[OsString], options: &Options) -> Result<Counters> {
    let job = job::Job::new(StreamingJob::parse(args)?)?;
    schedule::run(&job, options)
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() }
}
