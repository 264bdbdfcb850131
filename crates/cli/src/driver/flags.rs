//! The flags of `mrjoin join`, `explain`, `job` and `prepare`.

use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};

use crate::cli::flags::layout::LayoutFlags;
use crate::cli::flags::{KeyFlags, OutputFlags, RejectFlags, ResourceFlags, choice, text};
use crate::{
    Checks, Compression, Condition, DEFAULT_PARTITIONS, Input, Io, JoinOptions, Options, Output,
    Query, RowLimit, Runner, Selection, Side, Sides, Strategy, Text,
};

const RUNNERS: [(Runner, &str); 3] = [
    (Runner::Local, "This process, on all cores"),
    (Runner::Sort, "Streaming jobs on this machine, with sort as the shuffle"),
    (Runner::Hadoop, "Streaming jobs on Hadoop"),
];

const STRATEGIES: [(Strategy, &str); 4] = [
    (Strategy::Auto, "Chosen from the sides' sizes"),
    (Strategy::Reduce, "Partition both sides by key"),
    (Strategy::Broadcast, "Hold one side in memory"),
    (Strategy::Merge, "Pair the sorted parts of both sides, preparing them first if need be"),
];

const COMPRESSIONS: [(Compression, &str); 6] = [
    (Compression::Snappy, "Fast, and read by everything"),
    (Compression::Zstd, "Smaller, and nearly as fast"),
    (Compression::Gzip, "Small and slow"),
    (Compression::Lz4, "LZ4_RAW, which older readers lack"),
    (Compression::Brotli, "Small and slow; Spark needs a library for it"),
    (Compression::None, "Not at all"),
];

const IO_MODES: [(Io, &str); 3] = [
    (Io::Auto, "Direct on Hadoop, wherever the native client can reach the files"),
    (Io::Streaming, "Java does, on any file system that Hadoop has"),
    (Io::Direct, "The tasks do, which is faster"),
];

pub fn strategy() -> impl TypedValueParser<Value = Strategy> {
    choice(&STRATEGIES)
}

pub fn condition() -> impl TypedValueParser<Value = Condition> {
    OsStringValueParser::new().try_map(|flag| Condition::parse(flag.as_encoded_bytes()))
}

// What decides a join's rows. A doc comment would replace the subcommand's summary in its help.
#[derive(Args)]
pub struct JobFlags {
    /// The left side: a file, directory, glob, hdfs:// path or -; plain, gzip, bzip2 or zstd
    pub stations: OsString,
    /// The right side, likewise
    pub records: OsString,
    #[command(flatten)]
    pub output_options: OutputFlags,
    /// Keep only an input's rows with COL =, !=, <, <=, > or >= VALUE; left.COL or right.COL where both have it; may be repeated
    #[arg(long = "where", value_name = "'COL OP VALUE'", help_heading = "Join")]
    #[arg(value_parser = condition())]
    pub conditions: Vec<Condition>,
    /// The output's columns, in order, as in 'flight,right.name as dest_name,dep_*'
    #[arg(long, value_name = "LIST", value_parser = text(), help_heading = "Join")]
    pub select: Option<Text>,
    /// Columns to leave out of the output
    #[arg(long, value_name = "LIST", value_parser = text(), help_heading = "Join")]
    pub drop: Option<Text>,
    /// Add a last column, matched: both, left or right
    #[arg(long, help_heading = "Join")]
    pub indicator: bool,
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
    #[command(flatten)]
    checks: CheckFlags,
    /// A file, compressed by its extension; a directory of parts with --reducers or another runner [default: stdout]
    #[arg(short, long, value_name = "PATH", help_heading = "Run")]
    pub output: Option<OsString>,
    /// How the sides are brought together
    #[arg(long, value_parser = strategy(), default_value_t, help_heading = "Run")]
    pub strategy: Strategy,
    #[command(flatten)]
    pub run: RunFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Checks")]
struct CheckFlags {
    /// Fail if a key is repeated on a side with a 1; stations come first
    #[arg(long, value_name = "SIDES", value_parser = ["1:1", "1:m", "m:1", "m:m"], ignore_case = true)]
    validate: Option<String>,
    /// Fail if more rows of either side have no match: a number, or a share such as 2.5%
    #[arg(long, value_name = "N|P%")]
    max_unmatched: Option<RowLimit>,
    /// --max-unmatched, for the stations alone
    #[arg(long, value_name = "N|P%", alias = "left-max-unmatched")]
    station_max_unmatched: Option<RowLimit>,
    /// --max-unmatched, for the records alone
    #[arg(long, value_name = "N|P%", alias = "right-max-unmatched")]
    record_max_unmatched: Option<RowLimit>,
}

// What decides where and how it runs.
#[derive(Args)]
#[command(next_help_heading = "Run")]
pub struct RunFlags {
    /// Replace an earlier output, once the new one is complete
    #[arg(long)]
    pub overwrite: bool,
    /// What does the work
    #[arg(long, value_parser = choice(&RUNNERS), default_value_t)]
    pub runner: Runner,
    /// The number of output parts
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=99_999))]
    pub reducers: Option<u32>,
    /// How the columns of a Parquet output are compressed; those that are copied stay as they are [default: snappy]
    #[arg(long, value_name = "CODEC", value_parser = choice(&COMPRESSIONS), ignore_case = true)]
    compression: Option<Compression>,
    /// Who reads and writes the files of a Streaming job
    #[arg(long, value_name = "MODE", value_parser = choice(&IO_MODES), default_value_t)]
    pub io: Io,
    /// A setting for the Streaming jobs; may be repeated
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    pub definitions: Vec<String>,
    /// Write the counters to this file as JSON
    #[arg(long, value_name = "PATH")]
    pub stats: Option<PathBuf>,
    /// Print no summary or progress
    #[arg(short, long)]
    pub quiet: bool,
    #[command(flatten)]
    pub resources: ResourceFlags,
}

impl JobFlags {
    pub fn query(&self, checks: Checks) -> Query {
        let input =
            |path: &OsString, side| Input { path: path.clone(), layout: self.layout.options(side) };
        let options = JoinOptions {
            selection: Selection {
                select: self.select.clone(),
                drop: self.drop.clone(),
                indicator: self.indicator,
            },
            checks,
            sorted: self.sorted,
            conditions: self.conditions.clone(),
            ..self.output_options.options()
        };
        Query {
            key_options: self.key_options.options(),
            max_bad_rows: self.rejects.max_bad_rows.unwrap_or(0),
            ..Query::join(
                input(&self.stations, Side::Left),
                input(&self.records, Side::Right),
                options,
            )
        }
    }
}

impl JoinFlags {
    pub fn query(&self) -> Query {
        let CheckFlags { validate, max_unmatched, station_max_unmatched, record_max_unmatched } =
            &self.checks;
        let validate = validate.as_deref().unwrap_or("m:m");
        self.job.query(Checks {
            unique: Sides { left: validate.starts_with('1'), right: validate.ends_with('1') },
            max_unmatched: Sides {
                left: station_max_unmatched.or(*max_unmatched),
                right: record_max_unmatched.or(*max_unmatched),
            },
        })
    }

    pub fn options(&self) -> Options {
        Options { strategy: self.strategy, ..self.run.options() }
    }
}

#[derive(Args)]
#[command(mut_arg("order_by", |flag| flag.hide(true)))]
#[command(mut_arg("nulls_equal", |flag| flag.hide(true)))]
#[command(mut_arg("reducers", |flag| flag.visible_alias("partitions").help(format!(
    "The number of parts, which both sides of a merge must share [default: {DEFAULT_PARTITIONS}]"
))))]
pub struct PrepareFlags {
    /// Either side: a file, directory, glob, hdfs:// path or -; plain, gzip, bzip2 or zstd
    input: OsString,
    /// The directory for the parts and their manifest
    #[arg(short, long, value_name = "DIR")]
    pub output: OsString,
    #[command(flatten)]
    layout: LayoutFlags<false>,
    #[command(flatten)]
    key_options: KeyFlags,
    #[command(flatten)]
    pub rejects: RejectFlags,
    #[command(flatten)]
    pub run: RunFlags,
}

impl PrepareFlags {
    pub fn query(&self) -> Query {
        Query {
            key_options: self.key_options.options(),
            max_bad_rows: self.rejects.max_bad_rows.unwrap_or(0),
            ..Query::prepare(Input {
                path: self.input.clone(),
                layout: self.layout.options(Side::Right),
            })
        }
    }
}

impl RunFlags {
    pub fn options(&self) -> Options {
        Options {
            runner: self.runner,
            reducers: self.reducers.and_then(|count| NonZeroUsize::new(count as usize)),
            compression: self.compression,
            io: self.io,
            settings: self.definitions.clone(),
            program: std::env::current_exe().ok(),
            limits: self.resources.limits(),
            ..Options::default()
        }
    }

    pub fn output(&self, path: &OsStr, rejects: &RejectFlags) -> Output<'static> {
        Output {
            overwrite: self.overwrite,
            rejects: rejects.rejects.clone(),
            stats: self.stats.clone(),
            ..Output::path(path)
        }
    }
}
