//! What the caller of the harness decides, beside the job's own arguments.

use std::path::PathBuf;
use std::{env, thread};

use mrjoin_rows::cancel::Cancel;

/// How much of the machine a job may use. None of this changes a correct job's result.
#[derive(Clone, Debug)]
pub struct Options {
    pub parallel_tasks: usize,
    /// Bytes for the shuffle, shared by the running tasks. Their programs use their own.
    pub memory: usize,
    pub temp_dir: PathBuf,
    /// Keeps warnings and the logs of successful tasks off stderr, so that nothing is printed.
    pub quiet: bool,
    /// Whether shipped programs are known not to be written to, and so need not be copied.
    pub links_programs: bool,
    /// Kills the running tasks and fails the job, which then leaves no files behind.
    pub cancel: Cancel,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            parallel_tasks: thread::available_parallelism().map_or(1, usize::from),
            memory: 1 << 30,
            temp_dir: env::temp_dir(),
            quiet: false,
            links_programs: false,
            cancel: Cancel::default(),
        }
    }
}
