//! The flags of `mrjoin join`, `explain` and `job`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use mrjoin_rows::resources::Resources;

use crate::cli::flags::layout::LayoutFlags;
use crate::cli::flags::{KeyFlags, OutputFlags, RejectFlags, ResourceFlags};
use crate::cli::machine;

// What decides a join's rows. A doc comment would replace the subcommand's summary in its help.
#[derive(Args)]
pub struct JobFlags {
    /// The left side: a file, directory, glob, hdfs:// path or -; plain, gzip, bzip2 or zstd
    pub stations: OsString,
    /// The right side, likewise
    pub records: OsString,
    #[command(flatten)]
    pub output_options: OutputFlags,
    /// Write rows in byte order of the key, within each part where there are parts
    #[arg(long, help_heading = "Join")]
    pub sorted: bool,
    #[command(flatten)]
    pub layout: LayoutFlags<true>,
    #[command(flatten)]
    pub key_options: KeyFlags,
    #[command(flatten)]
    pub rejects: RejectFlags,
}

#[derive(Args)]
pub struct JoinFlags {
    #[command(flatten)]
    pub job: JobFlags,
    /// A file, compressed by its extension; a directory of parts with --reducers or another runner [default: stdout]
    #[arg(short, long, value_name = "PATH", help_heading = "Run")]
    pub output: Option<OsString>,
    /// How the sides are brought together
    #[arg(long, value_enum, default_value_t, help_heading = "Run")]
    pub strategy: Strategy,
    #[command(flatten)]
    pub run: RunFlags,
}

// What decides where and how it runs.
#[derive(Args)]
#[command(next_help_heading = "Run")]
pub struct RunFlags {
    /// Replace an earlier output, once the new one is complete
    #[arg(long)]
    pub overwrite: bool,
    /// What does the work
    #[arg(long, value_enum, default_value_t)]
    pub runner: Runner,
    /// The number of output parts
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=99_999))]
    pub reducers: Option<u32>,
    /// Who reads and writes the files of a Streaming job
    #[arg(long, value_name = "MODE", value_enum, default_value_t)]
    pub io: Io,
    /// A setting for the Streaming jobs; may be repeated
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    pub definitions: Vec<String>,
    /// Write the counters to this file as JSON
    #[arg(long, value_name = "PATH")]
    pub stats: Option<PathBuf>,
    #[command(flatten)]
    pub resources: ResourceFlags,
}

impl RunFlags {
    pub fn resources(&self) -> Resources {
        self.resources.or(Resources::new(machine::memory(), machine::threads()))
    }
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Runner {
    /// This process, on all cores
    #[default]
    Local,
    /// Streaming jobs on this machine, with sort as the shuffle
    Sort,
    /// Streaming jobs on Hadoop
    Hadoop,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Strategy {
    /// Chosen from the sides' sizes
    #[default]
    Auto,
    /// Partition both sides by key
    Reduce,
    /// Hold one side in memory
    Broadcast,
    /// Pair the sorted parts of both sides, preparing them first if need be
    Merge,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Io {
    /// Direct on Hadoop, wherever the native client can reach the files
    #[default]
    Auto,
    /// Java does, on any file system that Hadoop has
    Streaming,
    /// The tasks do, which is faster
    Direct,
}
