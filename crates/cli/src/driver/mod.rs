//! `mrjoin`, the driver.

mod flags;
mod manuals;
mod progress;
mod streaming;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{CommandFactory, Parser, Subcommand};

use self::flags::{JobFlags, JoinFlags, PrepareFlags};
use self::progress::ProgressView;
use super::reducer::JoinReducer;
use super::stdio::{note, print};
use super::{exit, mappers, signals};
use crate::{Checks, Error, ErrorKind, Options, Output, Query, Result, Target};

/// Joins two datasets on a key: on this machine, or on Hadoop.
#[derive(Parser)]
#[command(name = "mrjoin", version, before_help = JOIN_EXAMPLES, after_help = crate::cli::exit::CODES)]
struct Mrjoin {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
// Building the flags of every subcommand would take a tenth of a small join's time.
#[command(defer = true)]
enum Command {
    /// Join stations (the left side, or look-up table) with records
    #[command(before_help = JOIN_EXAMPLES)]
    Join(JoinFlags),
    /// Show what `join` would do with the same flags, and why
    #[command(before_help = "Example:\n  mrjoin explain stations.csv records.csv --reducers 8")]
    Explain(JoinFlags),
    /// Print the job file, which carries the flags and both layouts to mappers and reducers
    #[command(
        before_help = "Example:\n  mrjoin job stations.csv records.csv --key id --format csv > job.json"
    )]
    Job(JobFlags),
    /// Partition, sort and compress one side, so that joins can merge it with no shuffle
    #[command(
        before_help = "Example:\n  mrjoin prepare records.csv -o records.prepared --reducers 8"
    )]
    Prepare(PrepareFlags),
    /// The mapper and the reducer of the jobs that `join` submits
    #[command(hide = true)]
    Task,
    /// Run any Hadoop Streaming job on this machine, from the jar's own arguments
    #[command(disable_help_flag = true)]
    Streaming {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        args: Vec<OsString>,
    },
    /// Print a shell's completions for all four commands
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a directory
    Man { directory: PathBuf },
}

const JOIN_EXAMPLES: &str = "\
Examples:
  mrjoin join stations.csv records.csv
  mrjoin join movies.csv 'ratings/*.csv.gz' --key movieId --how left --format csv -o joined.csv
  mrjoin join hdfs:///stations hdfs:///records -o hdfs:///joined --runner hadoop";

pub fn run() -> Result<Vec<String>> {
    let command = Mrjoin::try_parse().unwrap_or_else(|usage| exit::with_usage(usage)).command;
    signals::install()?;
    match command {
        Command::Join(flags) => {
            let output = flags
                .run
                .output(flags.output.as_deref().unwrap_or("-".as_ref()), &flags.job.rejects);
            run_query(&flags.query(), output, flags.options(), flags.run.quiet)
        }
        Command::Prepare(flags) => run_query(
            &flags.query(),
            flags.run.output(&flags.output, &flags.rejects),
            flags.run.options(),
            flags.run.quiet,
        ),
        Command::Explain(flags) => print(
            crate::explain(&flags.query(), flags.output.as_deref(), &flags.options())?.to_string(),
        ),
        Command::Job(flags) if flags.rejects.rejects.is_some() => Err(Error::new(
            ErrorKind::Usage,
            "a job file cannot carry --rejects; give that flag to each mapper",
        )),
        Command::Job(flags) => print(crate::job_file(&flags.query(Checks::default()))?),
        Command::Task => crate::streaming::run_task(),
        Command::Streaming { args } => streaming::run(&args),
        Command::Completions { shell } => manuals::completions(commands(), shell),
        Command::Man { directory } => manuals::pages(commands(), &directory),
    }?;
    Ok(Vec::new())
}

fn run_query(query: &Query, output: Output, mut options: Options, is_quiet: bool) -> Result<()> {
    if is_quiet {
        return crate::run(query, output, &options).map(drop);
    }
    let writes_stdout = matches!(&output.rows, Target::Path(path) if path == "-");
    let view = ProgressView::new(options.runner, writes_stdout);
    options.on_progress = Some(Arc::new(move |progress| view.show(progress)));
    let report = crate::run(query, output, &options);
    // The bar goes before the summary or the error comes.
    drop(options);
    note(report?);
    Ok(())
}

fn commands() -> Vec<clap::Command> {
    let [stations, records] = mappers::commands();
    vec![Mrjoin::command(), stations, records, JoinReducer::command()]
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_flags_of_every_command_are_consistent() {
        super::commands().into_iter().for_each(clap::Command::debug_assert);
    }
}
