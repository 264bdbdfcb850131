//! `mrjoin`, the driver.

mod audit;
mod cluster;
mod explain;
mod flags;
mod join;
mod manuals;
mod outputs;
mod prepare;
mod progress;
mod settled;
mod streaming;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Parser, Subcommand};
use mrjoin_rows::Result;
use mrjoin_streaming::task::Task;

use self::flags::{JobFlags, JoinFlags};
use self::settled::Settled;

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
    Prepare(prepare::PrepareFlags),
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

pub fn run() -> Result<()> {
    let command =
        Mrjoin::try_parse().unwrap_or_else(|usage| crate::cli::exit::with_usage(usage)).command;
    crate::cli::stdio::install_logger();
    crate::cli::signals::install()?;
    match command {
        Command::Join(flags) => join::run(&flags),
        Command::Explain(flags) => explain::run(&flags),
        Command::Job(flags) if flags.rejects.rejects.is_some() => {
            Err(crate::cli::exit::usage_error(
                "a job file cannot carry --rejects; give that flag to each mapper",
            ))
        }
        Command::Job(flags) => crate::cli::stdio::print(Settled::new(&flags, None)?.job.to_json()),
        Command::Prepare(flags) => prepare::run(&flags),
        Command::Task => Task::checked().and_then(|_| mrjoin_mapreduce::task::run()),
        Command::Streaming { args } => streaming::run(&args),
        Command::Completions { shell } => manuals::completions(shell),
        Command::Man { directory } => manuals::pages(&directory),
    }
}
