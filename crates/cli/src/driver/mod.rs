//! `mrjoin`, the driver.

mod enrich;
mod flags;
mod manuals;
mod progress;
mod streaming;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{CommandFactory, Parser, Subcommand};

use self::enrich::{EnrichFlags, starts_lookup};
use self::flags::{JobFlags, JoinFlags, PrepareFlags};
use self::progress::ProgressView;
use super::flags::RejectFlags;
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
    /// Add columns from look-up tables to each row of one table, by key, as-of or period
    #[command(before_help = enrich::EXAMPLES, override_usage = enrich::USAGE)]
    Enrich(enrich::Piece),
    /// Show what `join` would do with the same flags, and why; with --with, what `enrich` would
    #[command(
        before_help = "Examples:\n  mrjoin explain stations.csv records.csv --reducers 8\n  mrjoin explain flights.csv --with airports.csv --on dest=faa"
    )]
    Explain(JoinFlags),
    /// Print the job file, which carries the flags and both layouts to mappers and reducers
    #[command(
        before_help = "Examples:\n  mrjoin job stations.csv records.csv --key id --format csv > job.json\n  mrjoin job flights.csv --with weather.csv --on origin --asof time_hour > job.json"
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
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    if let [name, words @ ..] = &words[..]
        && let Some(name @ ("enrich" | "explain" | "job")) = name.to_str()
        && words.iter().any(starts_lookup)
    {
        return run_enrichment(name, words).map(|()| Vec::new());
    }
    let command = Mrjoin::try_parse().unwrap_or_else(|usage| exit::with_usage(usage)).command;
    signals::install()?;
    match command {
        Command::Join(flags) => {
            let output = flags
                .run
                .output(flags.output.as_deref().unwrap_or("-".as_ref()), &flags.job.rejects);
            run_query(&flags.query(), output, flags.options(), flags.run.quiet)
        }
        Command::Enrich(_) => Err(Error::new(ErrorKind::Usage, "name a look-up table with --with")),
        Command::Prepare(flags) => run_query(
            &flags.query(),
            flags.run.output(&flags.output, &flags.rejects),
            flags.run.options(),
            flags.run.quiet,
        ),
        Command::Explain(flags) => print(
            crate::explain(&flags.query(), flags.output.as_deref(), &flags.options())?.to_string(),
        ),
        Command::Job(flags) => print_job(&flags.query(Checks::default()), &flags.rejects),
        Command::Task => crate::streaming::run_task(),
        Command::Streaming { args } => streaming::run(&args),
        Command::Completions { shell } => manuals::completions(commands(), shell),
        Command::Man { directory } => manuals::pages(commands(), &directory),
    }?;
    Ok(Vec::new())
}

/// Runs the subcommand `name` on the `words` of an enrichment.
fn run_enrichment(name: &str, words: &[OsString]) -> Result<()> {
    let flags = EnrichFlags::parse(words).unwrap_or_else(|usage| exit::with_usage(usage));
    signals::install()?;
    let (whole, query) = (&flags.whole, flags.query());
    match name {
        "explain" => {
            print(crate::explain(&query, whole.output.as_deref(), &flags.options())?.to_string())
        }
        "job" if whole.output.is_some() => {
            Err(Error::new(ErrorKind::Usage, "the job file goes to stdout; drop -o"))
        }
        "job" => print_job(&query, &whole.rejects),
        _ => {
            let output =
                whole.run.output(whole.output.as_deref().unwrap_or("-".as_ref()), &whole.rejects);
            run_query(&query, output, flags.options(), whole.run.quiet)
        }
    }
}

fn print_job(query: &Query, rejects: &RejectFlags) -> Result<()> {
    if rejects.rejects.is_some() {
        return Err(Error::new(
            ErrorKind::Usage,
            "a job file cannot carry --rejects; give that flag to each mapper",
        ));
    }
    print(crate::job_file(query)?)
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
