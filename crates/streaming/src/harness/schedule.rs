//! A whole job: its map tasks, then its reduce tasks, a few at a time.

use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use mrjoin_rows::cancel::Cancel;
use mrjoin_rows::pipeline::lock;
use mrjoin_rows::strings::printable;
use mrjoin_rows::{Context, Result, ensure};
use mrjoin_store::{Location, OutputDir, ScratchDir};
use rustix::process::{Resource, getrlimit};

use super::attempt::JobContext;
use super::job::JobConfig;
use super::options::Options;
use super::process::Processes;
use super::shipping::ShippedFiles;
use super::spills::Spills;
use super::splits;
use super::tasks::Tasks;
use crate::counters::Counters;
use crate::report::write_to_stderr;

/// The most descriptors that one task holds at once, with its `sort` and while it starts a program.
const DESCRIPTORS_PER_TASK: u64 = 16;

/// How often a running job looks whether it has been cancelled.
const CANCEL_INTERVAL: Duration = Duration::from_millis(50);

pub fn run(job: &JobConfig, options: &Options) -> Result<Counters> {
    let processes = &Processes::default();
    let outcome = thread::scope(|scope| {
        let (_running, finished) = mpsc::channel();
        scope.spawn(move || stop_on_cancel(&options.cancel, processes, &finished));
        run_phases(job, options, processes)
    });
    if outcome.is_err() {
        // Cancelling makes the tasks fail, and their errors would hide the cause.
        options.cancel.check()?;
    }
    outcome
}

/// Kills the job's children if it is cancelled before the sender of `finished` is dropped.
fn stop_on_cancel(cancel: &Cancel, processes: &Processes, finished: &Receiver<()>) {
    while finished.recv_timeout(CANCEL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
        if cancel.check().is_err() {
            return processes.stop();
        }
    }
}

fn run_phases(job: &JobConfig, options: &Options, processes: &Processes) -> Result<Counters> {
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

    let temp_dir = std::path::absolute(&options.temp_dir).context("bad temporary directory")?;
    let scratch = ScratchDir::create(&Location::local(temp_dir))?;
    let scratch = &scratch.location().path;
    let shipped = &ShippedFiles::gather(&job.args, scratch, options.links_programs, processes)?;
    let program = |option, command: &Option<String>| {
        command.as_ref().map(|command| shipped.program(option, command)).transpose()
    };
    let mapper = program("-mapper", &job.args.mapper)?.context("-mapper is required")?;
    let combiner = program("-combiner", &job.args.combiner)?;
    let reducer = program("-reducer", &job.args.reducer)?;
    let output = OutputDir::create(&destination, false)?;

    let tasks = Tasks {
        job,
        job_context: JobContext::new(
            job,
            splits.len(),
            scratch,
            shipped,
            &output,
            processes,
            options.quiet,
        )?,
        spills: Spills::create(scratch)?,
        mapper,
        combiner,
        reducer,
    };
    let share = |tasks: usize| memory / parallel.min(tasks).max(1);
    let mut counters = run_all(splits.len(), parallel, processes, |number| {
        options.cancel.check()?;
        tasks.map(number, &splits[number], share(splits.len()))
    })?;
    counters.merge(&run_all(job.reducers, parallel, processes, |number| {
        options.cancel.check()?;
        tasks.reduce(number, share(job.reducers))
    })?);
    drop(tasks);
    job.program_rules.log.check_limits(&counters)?;
    // A job that ignores exit codes takes its killed programs for finished ones.
    options.cancel.check()?;
    output.commit()?;
    Ok(counters)
}

/// Runs tasks `0..count` and adds up their counters. The first failure stops the others.
fn run_all(
    count: usize,
    parallel: usize,
    processes: &Processes,
    task: impl Fn(usize) -> Result<Counters> + Sync,
) -> Result<Counters> {
    let waiting = Mutex::new(0..count);
    let outcome = Mutex::new(Ok(Counters::default()));
    let next = || if lock(&outcome).is_ok() { lock(&waiting).next() } else { None };
    let work = || {
        while let Some(number) = next() {
            let result = task(number);
            let mut outcome = lock(&outcome);
            match (&mut *outcome, result) {
                (Ok(totals), Ok(counters)) => totals.merge(&counters),
                (Ok(_), Err(error)) => {
                    *outcome = Err(error);
                    processes.stop();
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
    std::mem::replace(&mut lock(&outcome), Ok(Counters::default()))
}
