//! `--runner sort` and `--runner hadoop`.

use std::io::{self, IsTerminal};

use indicatif::{ProgressBar, ProgressStyle};
use mrjoin_mapreduce::strategy::{self, Choice, Method};
use mrjoin_mapreduce::{Finished, Goal, Options, Progress};
use mrjoin_plan::report::Report;
use mrjoin_rows::Result;
use mrjoin_rows::side::Side;
use mrjoin_store::{Location, OutputDir, codec_of_parts};

use super::flags::{Io, JoinFlags, RunFlags, Runner, Strategy};
use super::outputs::Outputs;
use super::settled::Settled;
use crate::cli::exit::usage_error;
use crate::cli::stdio::note;

/// `None` for the local runner.
pub fn options(flags: &RunFlags) -> Result<Option<Options>> {
    let runner = match flags.runner {
        Runner::Sort => mrjoin_mapreduce::Runner::Sort,
        Runner::Hadoop => mrjoin_mapreduce::Runner::Hadoop,
        Runner::Local if flags.definitions.is_empty() && flags.io == Io::Auto => return Ok(None),
        Runner::Local => {
            return Err(usage_error("-D and --io need --runner hadoop or --runner sort"));
        }
    };
    let options =
        Options::new(runner, &flags.definitions, flags.resources(), flags.resources.memory);
    let mut options = options.map_err(|error| usage_error(format!("{error}")))?;
    options.reducers = flags.reducers.map(|count| count as usize).or(options.reducers);
    options.io = match flags.io {
        Io::Auto => None,
        Io::Streaming => Some(mrjoin_mapreduce::Io::Streaming),
        Io::Direct => Some(mrjoin_mapreduce::Io::Direct),
    };
    Ok(Some(options))
}

/// Chooses the strategy, and completes `options` for this output.
pub fn choose(
    flags: &JoinFlags,
    settled: &Settled,
    options: &mut Options,
    output: Option<&Location>,
) -> Result<Choice> {
    let wanted = match flags.strategy {
        Strategy::Auto => None,
        Strategy::Reduce => Some(strategy::Strategy::Reduce),
        Strategy::Broadcast => Some(strategy::Strategy::Broadcast),
        Strategy::Merge => Some(strategy::Strategy::Merge),
    };
    let choice = strategy::choose(&settled.job, &settled.data, wanted, options, output)?;
    match output {
        Some(output) => options.compress(codec_of_parts(output)),
        None if settled.job.sorted => options.reducers = Some(1),
        None => {}
    }
    Ok(choice)
}

pub fn join(
    flags: &JoinFlags,
    settled: Settled,
    mut options: Options,
    output: Option<&OutputDir>,
) -> Result<(Report, Finished)> {
    let destination = output.map(OutputDir::destination);
    let Choice { method, .. } = choose(flags, &settled, &mut options, destination)?;
    let Settled { job, data, sources, spools: _spools, .. } = settled;
    drop(sources);
    let finished = run(&Goal::Join { job: &job, data: &data, method }, &options, output)?;
    let mut report = Report::new(finished.counters, method.name());
    if let Method::Broadcast { held } | Method::Alone { held, .. } = method {
        report.copied_side = matches!(method, Method::Broadcast { .. }).then_some(held);
        report.knows_duplicate_keys = held == Side::Left;
    }
    Ok((report, finished))
}

pub fn deliver(finished: Finished, outputs: &mut Outputs) -> Result<()> {
    let (rows, mut rejects) = outputs.writers()?;
    finished.deliver(rows.sink(), &mut rejects)
}

/// Runs the jobs, with a bar on a terminal and a line for each job's id.
pub fn run(goal: &Goal, options: &Options, output: Option<&OutputDir>) -> Result<Finished> {
    let shows_bar =
        io::stderr().is_terminal() && options.runner == mrjoin_mapreduce::Runner::Hadoop;
    let bar = if shows_bar { ProgressBar::new(200) } else { ProgressBar::hidden() };
    bar.set_style(
        ProgressStyle::with_template("{prefix} {wide_bar} {msg}, {elapsed}")
            .expect("the template is valid"),
    );
    let say = |line: String| bar.suspend(|| note(line));
    let show = |progress: Progress| match progress {
        Progress::Starting { title, number, count } => {
            bar.set_prefix(format!("{number}/{count} {title}"));
            bar.set_position(0);
        }
        Progress::Submitted(id) => say(format!("Running {id} ({})", bar.prefix())),
        Progress::Advanced { map, reduce } => {
            let phases = format!("map {map}% reduce {reduce}%");
            if !shows_bar {
                note(format!("  {phases}"));
            }
            bar.set_message(phases);
            bar.set_position(u64::from(map) + u64::from(reduce));
        }
        Progress::Retrying(reason) => say(format!("note: starting again: {reason}")),
    };
    let finished = mrjoin_mapreduce::run(goal, options, output, &show);
    bar.finish_and_clear();
    finished
}
