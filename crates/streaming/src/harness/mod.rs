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
mod options;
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

use mrjoin_rows::Result;

use crate::args::StreamingJob;

pub use crate::counters::HadoopCounters;
pub use options::Options;

/// Runs the job that `args`, the arguments after `hadoop jar hadoop-streaming.jar`, describe.
pub fn run(args: &[OsString], options: &Options) -> Result<HadoopCounters> {
    let job = job::JobConfig::new(StreamingJob::parse(args)?)?;
    schedule::run(&job, options)
}

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Config::default() }
}
