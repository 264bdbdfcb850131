//! A whole job: its map tasks, then its reduce tasks, a few at a time.

use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use mrjoin_rows::pipeline::lock;
use mrjoin_rows::strings::printable;
use mrjoin_rows::{Result, ensure};
use mrjoin_store::Location;
use rustix::process::{Resource, getrlimit};

use super::attempt::JobContext;
use super::job::JobConfig;
use super::options::Options;
use super::process::Processes;
use super::splits;
use crate::counters::HadoopCounters;
use crate::report::write_to_stderr;

/// The most descriptors that one task holds at once, with its `sort` and while it starts a program.
const DESCRIPTORS_PER_TASK: u64 = 16;

/// How often a running job looks whether it has been cancelled.
const CANCEL_INTERVAL: Duration = Duration::from_millis(50);

pub fn run(job: &JobConfig, options: &Options) -> Result<HadoopCounters> {
    let processes = &Processes::default();
    let outcome = thread::scope(|scope| {
        // Dropping the sender at the end of the job ends the thread that watches for a cancel.
        let (_running, finished) = mpsc::channel::<()>();
        scope.spawn(move || {
            while finished.recv_timeout(CANCEL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                if options.cancel.check().is_err() {
                    return processes.stop();
                }
            }
        });
        run_phases(job, options, processes)
    });
    if outcome.is_err() {
        // Cancelling makes the tasks fail, and their errors would hide the cause.
        options.cancel.check()?;
    }
    outcome
}

fn run_phases(job: &JobConfig, options: &Options, processes: &Processes) -> Result<HadoopCounters> {
    let settings = &job.args.settings;
    if !options.quiet {
        for warning in &job.args.warnings {
            write_to_stderr(&format!("warning: {}\n", printable(warning)));
        }
    }
    let destination = Location::local(&job.output);
    ensure!(destination.stat()?.is_none(), "the output {destination} already exists");
    let splits = splits::plan(&job.args, job.input_format.lines_per_map)?;

    let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    let affordable = usize::try_from(descriptors / DESCRIPTORS_PER_TASK).unwrap_or(usize::MAX);
    let parallel = settings.number("mrjoin.parallel.tasks")?.unwrap_or(options.parallel_tasks);
    let parallel = parallel.min(affordable.saturating_sub(1)).max(1);
    let megabytes = settings.number::<u32>("mrjoin.memory.mb")?;
    let memory = megabytes.map_or(options.memory, |megabytes| (megabytes as usize) << 20);

    let context = JobContext::new(job, options, processes, splits.len())?;
    let share = |tasks: usize| memory / parallel.min(tasks).max(1);
    let map = |number| context.map(number, &splits[number], share(splits.len()));
    let reduce = |number| context.reduce(number, share(job.reducers));
    let mut counters = run_all(&context, splits.len(), parallel, map)?;
    counters.merge(&run_all(&context, job.reducers, parallel, reduce)?);
    job.program_rules.log.check_limits(&counters)?;
    // A job that ignores exit codes takes its killed programs for finished ones.
    options.cancel.check()?;
    context.output.commit()?;
    Ok(counters)
}

/// Runs tasks `0..count` and adds up their counters. The first failure stops the others.
fn run_all(
    context: &JobContext,
    count: usize,
    parallel: usize,
    task: impl Fn(usize) -> Result<HadoopCounters> + Sync,
) -> Result<HadoopCounters> {
    let waiting = Mutex::new(0..count);
    let outcome = Mutex::new(Ok(HadoopCounters::default()));
    let next = || if lock(&outcome).is_ok() { lock(&waiting).next() } else { None };
    let work = || {
        while let Some(number) = next() {
            let result = context.options.cancel.check().and_then(|()| task(number));
            let mut outcome = lock(&outcome);
            match (&mut *outcome, result) {
                (Ok(totals), Ok(counters)) => totals.merge(&counters),
                (Ok(_), Err(error)) => {
                    *outcome = Err(error);
                    context.processes.stop();
                }
                (Err(_), _) => {}
            }
        }
    };
    thread::scope(|scope| {
        for _ in 1..parallel.min(count) {
            scope.spawn(work);
        }
        work();
    });
    std::mem::replace(&mut lock(&outcome), Ok(HadoopCounters::default()))
}
